/**
 * Codex's configuration, as far as a job must know it. Codex merges an override into what its files
 * say, so a server can be turned off only by name, and ours needs a name that none of them uses.
 *
 * @module
 */

import { type Env, variable } from "../../lib/env.ts";
import { UserError } from "../../lib/errors.ts";
import { foldersDownTo } from "../../lib/git.ts";
import { isRecord, valueAt } from "../../lib/json.ts";
import { join } from "../../lib/paths.ts";
import { userHome } from "../../lib/platform.ts";
import type { McpServerEntry, ScriptRequest } from "../runner/runner.ts";
import { readToml } from "../setup/toml_file.ts";

export const JOB_SERVER = "papaya-job";

export function codexHome(env: Env): string {
  return variable(env, "CODEX_HOME") ?? join(userHome(env), ".codex");
}

/** The MCP servers that the `config.toml` in `folder` names. */
export function serversIn(folder: string): [name: string, entry: unknown][] {
  const path = join(folder, "config.toml");
  const servers = valueAt(readToml(path), "mcp_servers");
  if (!isRecord(servers)) return [];
  if (!(JOB_SERVER in servers)) return Object.entries(servers);
  throw new UserError(`${path} has an MCP server named ${JOB_SERVER}, which jobs need.`, {
    hint: "Rename that server.",
    code: "cannot_start",
  });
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

/** One `-c` value a line. */
export function scriptSettings({ env, directory, relay, keeps }: ScriptRequest): string[] {
  const home = codexHome(env);
  const users = new Map(serversIn(home));
  const unwanted = new Map<string, Record<string, unknown>>();
  for (const [name, entry] of users) if (!keeps?.(entry)) unwanted.set(name, { enabled: false });
  const folders = foldersDownTo(directory).map((folder) => join(folder, ".codex"));
  for (const [name, entry] of folders.filter((f) => f !== home).flatMap(serversIn)) {
    // Codex skips the file of a project that it does not trust, and refuses a server that has
    // neither a command nor an address, even a disabled one.
    const filler = valueAt(entry, "url") ? { url: "http://localhost" } : { command: "false" };
    unwanted.set(name, { enabled: false, ...!users.has(name) && filler });
  }

  // A dotted key cannot spell every name, and the table that can must come before the others.
  const plain = [...unwanted].filter(([name]) => /^[\w-]+$/.test(name));
  const odd = [...unwanted].filter(([name]) => !/^[\w-]+$/.test(name));
  return [
    ...odd.length ? [`mcp_servers=${inlineToml(Object.fromEntries(odd))}`] : [],
    ...plain.flatMap(([name, settings]) =>
      Object.entries(settings)
        .map(([key, value]) => `mcp_servers.${name}.${key}=${inlineToml(value)}`)
    ),
    `mcp_servers.${JOB_SERVER}=${inlineToml(jobServer(relay, env))}`,
  ];
}
