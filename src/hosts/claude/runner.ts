/**
 * Claude Code, unattended.
 *
 * The repository's own settings are never loaded, since they can name hooks, helpers and variables
 * that run outside the sandbox. Its instructions go in the system prompt.
 *
 * @module
 */

import { systemClock } from "../../lib/clock.ts";
import { writeAtomic } from "../../lib/files.ts";
import { isRecord } from "../../lib/json.ts";
import { join } from "../../lib/paths.ts";
import { secretsByVariable } from "../../lib/redact.ts";
import { checkHost } from "../runner/check.ts";
import { briefing } from "../runner/instructions.ts";
import type { CommandLine, HostSetting, Runner } from "../runner/runner.ts";
import { hostFolder } from "../runner/sandbox.ts";
import { requireConversationId, UnattendedRun } from "../runner/unattended_run.ts";
import { JsonFile } from "../setup/config_files.ts";
import { claude } from "./host.ts";
import { serverFile } from "./install.ts";
import { claudeInstructions } from "./instructions.ts";
import { ClaudeProtocol } from "./runner_protocol.ts";
import { ownInstructions, serversOfJob } from "./own_settings.ts";
import { checkClaudeSandbox, claudeSandbox, skipsPermissions } from "./sandbox.ts";

const PROGRAM = { program: "claude", npmPackage: "@anthropic-ai/claude-code", oldest: "2.1.358" };

async function systemPrompt({ directory, contextFile, env, policy }: HostSetting): Promise<string> {
  const files = await claudeInstructions(directory);
  return briefing(contextFile, [...policy ? ownInstructions(env) : [], ...files]);
}

/** Claude Code with a job's sandbox, server and instructions. */
async function confined(setting: HostSetting): Promise<CommandLine> {
  const { scratch } = setting;
  const { mode, sources, settings, env } = claudeSandbox(setting);
  const file = (name: string, content: string): string => {
    const path = join(hostFolder(scratch), name);
    writeAtomic(path, content, { durable: false });
    return path;
  };
  // A server inherits the host's variables, so no secret needs writing down.
  const secrets = secretsByVariable(setting.env);
  const plain = Object.entries(setting.relay.env).filter(([name]) => !secrets.has(name));
  const papaya = { ...setting.relay, env: Object.fromEntries(plain) };
  const servers = JSON.stringify({ mcpServers: { ...serversOfJob(setting), papaya } });
  return {
    argv: [
      "claude",
      ...["--permission-mode", mode, `--setting-sources=${sources}`],
      ...["--settings", file("claude-settings.json", JSON.stringify(settings))],
      ...["--strict-mcp-config", "--mcp-config", file("claude-mcp.json", servers)],
      ...["--append-system-prompt-file", file("claude-prompt.md", await systemPrompt(setting))],
      // With the snapshot on, a resumed conversation would keep its old context.
      ...["--system-prompt-snapshot", "off"],
    ],
    env,
  };
}

export const claudeRunner: Runner = {
  name: claude.runtimeKind,
  measuresCost: true,
  optsOut: skipsPermissions,

  check: (setting) =>
    checkHost({ ...claude, ...PROGRAM }, setting, () => checkClaudeSandbox(setting)),

  scriptSettings({ env, directory, relay, keeps }) {
    const state = keeps && new JsonFile(serverFile({ env }));
    const others = [state?.get("mcpServers"), state?.get("projects", directory, "mcpServers")]
      .filter(isRecord).flatMap(Object.entries).filter(([, entry]) => keeps?.(entry));
    const mcpServers = { ...Object.fromEntries(others), papaya: relay };
    return [JSON.stringify({ mcpServers }, null, 2)];
  },

  start: (request) =>
    new UnattendedRun(request, async () => {
      const { argv, env } = await confined(request);
      const { prompt, maxCostUsd } = request;
      return {
        prompt,
        commandLine: (conversation) => ({
          argv: [
            ...argv,
            ...["--print", "--verbose", "--permission-prompt-tool", "stdio"],
            ...["--input-format", "stream-json", "--output-format", "stream-json"],
            ...maxCostUsd === undefined ? [] : ["--max-budget-usd", String(maxCostUsd)],
            ...conversation ? ["--resume", conversation] : [],
          ],
          // Only these events tell a turn that ends the work from one that another follows.
          env: { ...env, CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS: "1" },
        }),
        connect: (channel) => new ClaudeProtocol(channel, systemClock),
      };
    }),

  async openCommand(setting, conversation) {
    const { argv, env } = await confined(setting);
    return { argv: [...argv, "--resume", requireConversationId(conversation)], env };
  },
};
