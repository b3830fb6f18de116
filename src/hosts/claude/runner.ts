/**
 * Claude Code, unattended.
 *
 * The repository's own settings are never loaded, since they can name hooks, helpers and variables
 * that run outside the sandbox. Its instructions are loaded as those of an added directory.
 *
 * @module
 */

import { join, relative } from "pathe";
import { type Env, variable } from "../../lib/env.ts";
import { usageError } from "../../lib/errors.ts";
import { writeAtomic } from "../../lib/files.ts";
import { findProgram, isWindows } from "../../lib/platform.ts";
import type { Runner, RunRequest } from "../runner/runner.ts";
import { briefing, instructionFiles } from "../runner/instructions.ts";
import {
  type Access,
  accessFor,
  requireHost,
  sandboxUnavailable,
  trySandbox,
} from "../runner/sandbox.ts";
import { runSession } from "../runner/session.ts";
import { configFolder } from "./install.ts";
import { readClaudeMessage } from "./runner_output.ts";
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
  { scratch, confinement }: RunRequest,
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

/** Of an added directory, Claude Code loads its own files only, and none from above it. */
function systemPrompt({ directory, contextFile }: RunRequest): string {
  const own = ["CLAUDE.md", ".claude/CLAUDE.md"];
  const files = instructionFiles(directory, [...own, "AGENTS.md"])
    .filter((path) => !own.includes(relative(directory, path)));
  return briefing(contextFile, files);
}

export const claudeRunner: Runner = {
  name: "claude-code",
  harness: "claude",

  async check(setting) {
    const { env, directory, confinement } = setting;
    const bypass = permissionMode(env) === "bypassPermissions";
    requireHost("claude", setting, "@anthropic-ai/claude-code");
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
  },

  async run(request) {
    const { env, scratch, directory } = request;
    const mode = permissionMode(env);
    const confined = request.confinement.sandbox && mode !== "bypassPermissions";
    const access = accessFor(request, [join(configFolder(env), ".credentials.json")]);
    const file = (name: string, content: string): string => {
      writeAtomic(join(scratch, name), content, { durable: false });
      return join(scratch, name);
    };
    const settings = JSON.stringify(settingsFor(request, access, { mode, confined }));
    const servers = JSON.stringify({ mcpServers: { papaya: request.relay } });
    const argv = [
      ...["claude", "--print", "--output-format", "stream-json", "--verbose"],
      ...["--permission-mode", mode, "--setting-sources", "user", "--add-dir", directory],
      ...["--settings", file("claude-settings.json", settings)],
      ...["--strict-mcp-config", "--mcp-config", file("claude-mcp.json", servers)],
      ...["--append-system-prompt-file", file("claude-prompt.md", systemPrompt(request))],
      // With the snapshot on, a resumed conversation would keep its old context.
      ...["--system-prompt-snapshot", "off"],
    ];
    const variables = {
      CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD: "1",
      ...confined && { ...access.env, ...await ignorePlaceholders(request) },
    };
    return await runSession(request, {
      commandLine: (conversation) => ({
        argv: conversation ? [...argv, "--resume", conversation] : argv,
        stdin: request.prompt,
        env: variables,
      }),
      read: readClaudeMessage,
    });
  },

  reopenCommand: (conversation) => ["claude", "--resume", conversation],
};
