/**
 * Claude Code, unattended.
 *
 * The repository's own settings are never loaded, since they can name hooks, helpers and variables
 * that run outside the sandbox. Its instructions are loaded as those of an added directory.
 *
 * @module
 */

import { join, relative } from "pathe";
import { writeAtomic } from "../../lib/files.ts";
import { briefing, instructionFiles } from "../runner/instructions.ts";
import type { Runner, RunRequest } from "../runner/runner.ts";
import { requireHost } from "../runner/sandbox.ts";
import { oneWay, runSession } from "../runner/session.ts";
import { readClaudeMessage } from "./runner_output.ts";
import { checkClaudeSandbox, claudeSandbox } from "./sandbox.ts";
import { claude } from "./host.ts";

/** Of an added directory, Claude Code loads its own files only, and none from above it. */
function systemPrompt({ directory, contextFile }: RunRequest): string {
  const own = ["CLAUDE.md", ".claude/CLAUDE.md"];
  const files = instructionFiles(directory, [...own, "AGENTS.md"])
    .filter((path) => !own.includes(relative(directory, path)));
  return briefing(contextFile, files);
}

export const claudeRunner: Runner = {
  name: claude.runtimeKind,

  async check(setting) {
    requireHost("claude", setting, "@anthropic-ai/claude-code");
    await checkClaudeSandbox(setting);
  },

  start: oneWay(async (request) => {
    const { scratch, directory } = request;
    const { mode, settings, env } = await claudeSandbox(request);
    const file = (name: string, content: string): string => {
      writeAtomic(join(scratch, name), content, { durable: false });
      return join(scratch, name);
    };
    const servers = JSON.stringify({ mcpServers: { papaya: request.relay } });
    const argv = [
      ...["claude", "--print", "--output-format", "stream-json", "--verbose"],
      ...["--permission-mode", mode, "--setting-sources", "user", "--add-dir", directory],
      ...["--settings", file("claude-settings.json", JSON.stringify(settings))],
      ...["--strict-mcp-config", "--mcp-config", file("claude-mcp.json", servers)],
      ...["--append-system-prompt-file", file("claude-prompt.md", systemPrompt(request))],
      // With the snapshot on, a resumed conversation would keep its old context.
      ...["--system-prompt-snapshot", "off"],
    ];
    const variables = {
      CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD: "1",
      ...env,
    };
    return await runSession(request, {
      commandLine: (conversation) => ({
        argv: conversation ? [...argv, "--resume", conversation] : argv,
        stdin: request.prompt,
        env: variables,
      }),
      read: readClaudeMessage,
    });
  }),

  reopenCommand: (conversation) => ["claude", "--resume", conversation],
};
