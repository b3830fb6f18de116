/**
 * Codex's configuration, as far as a job must know it. Codex merges an override into what its files
 * say, so a server can be turned off only by name, and ours needs a name that none of them uses.
 *
 * @module
 */

import { parse } from "smol-toml";
import { type Env, variable } from "../../lib/env.ts";
import { messageOf, UserError } from "../../lib/errors.ts";
import { readText } from "../../lib/files.ts";
import { isRecord } from "../../lib/json.ts";
import { join } from "../../lib/paths.ts";
import { userHome } from "../../lib/platform.ts";
import type { McpServerEntry } from "../runner/runner.ts";

export const JOB_SERVER = "papaya-job";

export function codexHome(env: Env): string {
  return variable(env, "CODEX_HOME") ?? join(userHome(env), ".codex");
}

/** The MCP servers that the `config.toml` in `folder` names. */
export function serversIn(folder: string): [name: string, entry: unknown][] {
  const path = join(folder, "config.toml");
  const refuse = (problem: string, hint: string): UserError =>
    new UserError(`${path} ${problem}.`, { hint, code: "cannot_start" });
  let servers: unknown;
  try {
    servers = parse(readText(path) ?? "", { integersAsBigInt: "asNeeded" }).mcp_servers;
  } catch (error) {
    throw refuse(`cannot be read (${messageOf(error).split("\n")[0]})`, "Correct that file.");
  }
  if (!isRecord(servers)) return [];
  if (JOB_SERVER in servers) {
    throw refuse(`has an MCP server named ${JOB_SERVER}, which jobs need`, "Rename that server.");
  }
  return Object.entries(servers);
}

/** Variables that Codex has anyway are forwarded by name: a proxy's address may hold a password. */
export function jobServer({ command, args, env }: McpServerEntry, codexEnv: Env): unknown {
  const inherited = Object.keys(env).filter((name) => codexEnv[name] === env[name]);
  return {
    command,
    args,
    env: Object.fromEntries(Object.entries(env).filter(([name]) => !inherited.includes(name))),
    env_vars: inherited,
    required: true,
    default_tools_approval_mode: "approve",
  };
}

/** A value on one line, as `--config` takes it. */
export function inlineToml(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inlineToml).join(", ")}]`;
  if (typeof value === "string") {
    return JSON.stringify(value.toWellFormed()).replaceAll("\x7f", "\\u007f");
  }
  if (!isRecord(value)) return String(value);
  const pairs = Object.entries(value).map(([key, member]) =>
    `${/^[\w-]+$/.test(key) ? key : inlineToml(key)} = ${inlineToml(member)}`
  );
  return `{${pairs.join(", ")}}`;
}

export function each<T>(keys: readonly string[], value: T): Record<string, T> {
  return Object.fromEntries(keys.map((key) => [key, value]));
}
