/**
 * A job's confinement, as Claude Code's settings.
 *
 * @module
 */

import { join } from "pathe";
import { type Env, variable } from "../../lib/env.ts";
import { usageError } from "../../lib/errors.ts";
import { findProgram, isWindows } from "../../lib/platform.ts";
import type { HostSetting, Runner } from "../runner/runner.ts";
import { type Access, accessFor, sandboxUnavailable, trySandbox } from "../runner/sandbox.ts";
import { configFolder } from "./install.ts";
import { ignorePlaceholders, literalPattern } from "./runner_placeholders.ts";

const MODE_VARIABLE = "PAPAYA_CLAUDE_PERMISSION_MODE";
const WORKING_MODES = ["acceptEdits", "auto", "bypassPermissions"];
/** In these, the shell runs only what the user's own settings allow. */
const STRICT_MODES = ["default", "manual", "dontAsk", "plan"];

function permissionMode(env: Env): string {
  const mode = variable(env, MODE_VARIABLE) ?? "acceptEdits";
  const modes = [...WORKING_MODES, ...STRICT_MODES];
  if (modes.includes(mode)) return mode;
  throw usageError(`${MODE_VARIABLE} cannot be "${mode}".`, `Choose from ${modes.join(", ")}.`);
}

/** In a rule, `//` starts an absolute path, and the rest is a gitignore pattern. */
function rule(tool: string, path: string): string {
  const posix = path.replace(/^(\w):/, (_, drive: string) => `/${drive.toLowerCase()}`);
  return `${tool}(/${literalPattern(posix)}/**)`;
}

function settingsFor(
  { scratch, confinement }: HostSetting,
  { writable, readOnly, hidden }: Access,
  { mode, confined }: { mode: string; confined: boolean },
): unknown {
  const shell = WORKING_MODES.includes(mode);
  const sandbox = {
    enabled: true,
    failIfUnavailable: true,
    allowUnsandboxedCommands: false,
    autoAllowBashIfSandboxed: shell,
    filesystem: { allowWrite: writable, denyWrite: readOnly, denyRead: hidden },
    network: { allowedDomains: confinement.allowedHosts },
  };
  return {
    disableAllHooks: true,
    permissions: {
      allow: ["mcp__papaya", rule("Read", scratch), ...shell ? ["Bash"] : []],
      // The person's own sessions are not confined, so a job may not send them messages.
      deny: [...hidden.map((path) => rule("Read", path)), "SendMessage", "ListAgents"],
    },
    sandbox: confined ? sandbox : { enabled: false },
  };
}

export const checkClaudeSandbox: Runner["check"] = async (setting) => {
  const { env, directory, confinement } = setting;
  const bypass = permissionMode(env) === "bypassPermissions";
  if (bypass && Deno.uid() === 0 && env.IS_SANDBOX !== "1") {
    throw usageError(
      "Claude Code refuses bypassPermissions as root.",
      `Listen as another user, or unset ${MODE_VARIABLE} and pass --no-sandbox.`,
    );
  }
  if (bypass || !confinement.sandbox) return;
  if (isWindows) throw sandboxUnavailable("Claude Code has no sandbox on Windows", "Use WSL 2");
  if (Deno.build.os !== "linux") return;
  const missing = ["bwrap", "socat"].filter((name) => !findProgram(name, env, directory));
  if (missing.length) {
    throw sandboxUnavailable(
      `Claude Code needs ${missing.join(" and ")} on PATH`,
      "Install the bubblewrap and socat packages",
    );
  }
  const isolation = [
    "--unshare-user",
    "--unshare-net",
    "--unshare-pid",
    "--ro-bind",
    "/",
    "/",
    "--proc",
    "/proc",
  ];
  await trySandbox(["bwrap", ...isolation, "/bin/sh", "-c", ":"], setting);
};

export async function claudeSandbox(
  request: HostSetting,
): Promise<{ mode: string; settings: unknown; env: Env }> {
  const { env } = request;
  const mode = permissionMode(env);
  const confined = request.confinement.sandbox && mode !== "bypassPermissions";
  const access = accessFor(request, [join(configFolder(env), ".credentials.json")]);
  return {
    mode,
    settings: settingsFor(request, access, { mode, confined }),
    env: confined ? { ...access.env, ...await ignorePlaceholders(request) } : {},
  };
}
