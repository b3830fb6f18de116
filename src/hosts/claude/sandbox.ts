/**
 * A job's confinement, as Claude Code's settings.
 *
 * @module
 */

import { type Env, variable } from "../../lib/env.ts";
import { usageError } from "../../lib/errors.ts";
import { makePrivateDirectory, writeAtomic } from "../../lib/files.ts";
import { join, realPath } from "../../lib/paths.ts";
import { findProgram, isWindows, userHome } from "../../lib/platform.ts";
import { sandboxUnavailable, trySandbox } from "../runner/check.ts";
import { literalPattern, protecting } from "../runner/protected_files.ts";
import type { HostSetting, Runner } from "../runner/runner.ts";
import { hiding, hostFolder, type SandboxPolicy, startupScript } from "../runner/sandbox.ts";
import { credentialFiles, ownServers, ownSettings } from "./own_settings.ts";

const MODE_VARIABLE = "PAPAYA_CLAUDE_PERMISSION_MODE";
const WORKING_MODES = ["acceptEdits", "auto", "bypassPermissions"];
/** In these, the shell runs only what the user's own settings allow. */
const STRICT_MODES = ["default", "manual", "dontAsk", "plan"];

/** Its sandbox does not hold PowerShell, which on Windows may be its only shell. */
const SHELL_TOOLS = isWindows ? ["Bash", "PowerShell"] : ["Bash"];

/** What Claude Code lets no shell write, in the folder that it starts in. */
const PROTECTED = [
  ...[".bash_profile", ".bashrc", ".profile", ".zprofile", ".zshrc", ".ripgreprc"],
  ...[".gitconfig", ".gitmodules", ".idea", ".vscode", ".mcp.json"],
  ...[".cc-writes", "agents", "commands", "hooks", "launch.json", "loop.md", "output-styles"]
    .concat("routines", "scheduled_tasks.json", "settings.json", "settings.local.json")
    .concat("skills", "workflows").map((name) => `.claude/${name}`),
];
const PROTECTED_ABOVE = PROTECTED.filter((name) => /^\.(mcp|claude)/.test(name));
/** These reach the web from outside the sandbox, and some sites without asking. */
const WEB_TOOLS = ["WebFetch", "WebSearch"];
/** The sandbox gives these values of its own. */
const SET_BY_SANDBOX = /^((HTTPS?|ALL|NO)_PROXY|TMPDIR)$/i;

function permissionMode(env: Env): string {
  const mode = variable(env, MODE_VARIABLE) ?? "acceptEdits";
  const modes = [...WORKING_MODES, ...STRICT_MODES];
  if (modes.includes(mode)) return mode;
  throw usageError(`${MODE_VARIABLE} cannot be "${mode}".`, `Choose from ${modes.join(", ")}.`);
}

/** In a rule, `//` starts an absolute path, and the rest is a gitignore pattern. */
function rules(tool: string, paths: readonly string[]): string[] {
  return paths.map((path) => path.replace(/^(\w):/, (_, drive) => `/${drive.toLowerCase()}`))
    .map((posix) => `${tool}(/${literalPattern(posix.replace(/\/$/, ""))}/**)`);
}

export function skipsPermissions(env: Env): boolean {
  return permissionMode(env) === "bypassPermissions";
}

/** The rules that hold with or without a sandbox. */
function basicRules(
  { confinement }: HostSetting,
  mode: string,
): { allow: string[]; deny: string[] } {
  const servers = ["papaya", ...confinement.servers]
    .map((name) => `mcp__${name.replace(/[^\w-]/g, "_")}`);
  return {
    allow: [...servers, ...WORKING_MODES.includes(mode) ? SHELL_TOOLS : []],
    // The person's own sessions are not confined, so a job may not send them messages.
    deny: ["SendMessage", "ListAgents"],
  };
}

function openSettings(setting: HostSetting, mode: string): unknown {
  const { home, scratch, env } = setting;
  const { allow, deny } = basicRules(setting, mode);
  const secrets = [home, hostFolder(scratch), ...credentialFiles(env)].map(realPath);
  return {
    disableAllHooks: true,
    permissions: {
      allow: [...allow, ...rules("Read", [scratch])],
      deny: [...deny, ...rules("Read", secrets)],
    },
    sandbox: { enabled: false },
  };
}

function confinedSettings(setting: HostSetting, policy: SandboxPolicy, mode: string): unknown {
  const { readable, writable, readOnly, hidden } = policy;
  const own = ownSettings(setting.env);
  const { allow, deny } = basicRules(setting, mode);
  const isWorking = WORKING_MODES.includes(mode);
  const withheld = [...Object.keys(setting.env), ...own.variables, "CLAUDE_CODE_MESSAGING_TOKEN"]
    .filter((name) => /^[A-Za-z_]\w*$/.test(name) && !SET_BY_SANDBOX.test(name))
    .filter((name) => !policy.inherited.includes(name));
  const isLinux = Deno.build.os === "linux";
  const closed = isLinux ? ["/"] : [userHome(setting.env), "/Users", "/Volumes"];
  return {
    ...own.general,
    disableAllHooks: true,
    // What a job remembers would be loaded into the person's own sessions in that folder.
    autoMemoryEnabled: false,
    permissions: {
      // The file tools ask about any other path, and we refuse. In `auto` a model would answer.
      blockReadsOutsideWorkingDirectories: mode === "auto",
      allow: [...allow, ...own.allowedCommands, ...rules("Read", [...readable, ...writable])]
        .concat(isWorking ? rules("Edit", writable) : []),
      deny: [...deny, ...WEB_TOOLS, ...own.deniedTools]
        .concat(rules("Read", hidden), rules("Edit", readOnly)),
    },
    sandbox: {
      enabled: true,
      failIfUnavailable: true,
      allowUnsandboxedCommands: false,
      autoAllowBashIfSandboxed: isWorking,
      filesystem: {
        denyRead: [...readable.includes("/") ? [] : closed, ...hidden, ...own.unreadable],
        allowRead: readable,
        allowWrite: writable,
        denyWrite: readOnly,
      },
      network: {
        allowedDomains: policy.hosts,
        allowLocalBinding: true,
        allowAllUnixSockets: policy.unixSockets,
        allowUnixSockets: [policy.temporary],
      },
      credentials: { envVars: [...new Set(withheld)].map((name) => ({ name, mode: "deny" })) },
    },
  };
}

export const checkClaudeSandbox: Runner["check"] = async (setting) => {
  const { env, directory, confinement } = setting;
  ownServers(setting);
  if (skipsPermissions(env) && Deno.uid() === 0 && env.IS_SANDBOX !== "1") {
    throw usageError(
      "Claude Code refuses bypassPermissions as root.",
      `Listen as another user, or unset ${MODE_VARIABLE} and pass --no-sandbox.`,
    );
  }
  if (!confinement.sandbox) return;
  ownSettings(env);
  if (Deno.build.os !== "linux") return;
  const missing = ["bwrap", "socat"].filter((name) => !findProgram(name, env, directory));
  if (missing.length) {
    throw sandboxUnavailable(
      `Claude Code needs ${missing.join(" and ")} on PATH`,
      "Install the bubblewrap and socat packages",
    );
  }
  const trial = "bwrap --unshare-user --unshare-net --unshare-pid --ro-bind / / --proc /proc";
  await trySandbox([...trial.split(" "), "/bin/sh", "-c", ":"], setting);
};

/** `sources` are the settings files that Claude Code may load besides. */
export function claudeSandbox(
  setting: HostSetting,
): { mode: string; sources: string; settings: unknown; env: Env } {
  const mode = permissionMode(setting.env);
  if (!setting.policy) {
    return { mode, sources: "user", settings: openSettings(setting, mode), env: {} };
  }
  // Claude Code's own temporary files are otherwise shared by all of the person's sessions. The
  // sandbox must see them, as its proxy is reached there, but not the socket that takes messages.
  const temporary = join(setting.scratch, "cc");
  const inbox = join(temporary, "cc-socks");
  makePrivateDirectory(inbox);
  const closed = hiding(setting.policy, [inbox, ...credentialFiles(setting.env)]);
  const policy = protecting(closed, setting, PROTECTED, PROTECTED_ABOVE);
  const script = join(hostFolder(setting.scratch), "startup.sh");
  writeAtomic(script, startupScript(policy), { durable: false });
  return {
    mode,
    sources: "",
    settings: confinedSettings(setting, policy, mode),
    env: { CLAUDE_ENV_FILE: script, TMPDIR: temporary, CLAUDE_CODE_TMPDIR: temporary },
  };
}
