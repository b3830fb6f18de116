/**
 * Codex, unattended.
 *
 * The repository is marked untrusted for the run, which keeps out its hooks, servers and rules, but
 * its `AGENTS.md` too. That goes on stdin with the agent's context: Codex ignores new developer
 * instructions when it resumes, and takes them only as an argument, which any user can see.
 *
 * @module
 */

import { foldersDownTo } from "../../lib/git.ts";
import type { Runner, RunRequest } from "../runner/runner.ts";
import { briefing, instructionFiles } from "../runner/instructions.ts";
import { requireHost, sweepAfter, trySandbox } from "../runner/sandbox.ts";
import { oneWay, runSession } from "../runner/session.ts";
import { codexHome, each, inlineToml, JOB_SERVER, jobServer, serversIn } from "./runner_config.ts";
import { readCodexEvent } from "./runner_output.ts";
import { sandboxSettings } from "./sandbox.ts";
import { codex } from "./host.ts";

function overrides(settings: Record<string, unknown>): string[] {
  return Object.entries(settings).flatMap(([key, value]) => ["-c", `${key}=${inlineToml(value)}`]);
}

function message({ contextFile, directory, prompt }: RunRequest): string {
  const files = instructionFiles(directory, ["AGENTS.override.md", "AGENTS.md"]);
  return [
    "Your standing instructions follow, and replace any earlier ones.",
    briefing(contextFile, files),
    "# This job",
    prompt,
  ].join("\n\n");
}

export const codexRunner: Runner = {
  name: codex.runtimeKind,

  async check(setting) {
    const codex = requireHost("codex", setting, "@openai/codex");
    serversIn(codexHome(setting.env));
    if (setting.confinement.sandbox) {
      await trySandbox([codex, "sandbox", "--", codex, "--version"], setting);
    }
  },

  start: oneWay(async (request) => {
    const { env, directory, relay, confinement } = request;
    const others = serversIn(codexHome(env)).map(([name]) => name);
    const settings = {
      approval_policy: "never",
      // Retrying without end would hold the subject for as long as the model cannot be reached.
      features: each(["hooks", "plugins", "apps", "unbounded_connection_retries"], false),
      projects: each(foldersDownTo(directory), { trust_level: "untrusted" }),
      mcp_servers: {
        ...each(others, { enabled: false }),
        [JOB_SERVER]: jobServer(relay, env),
      },
      ...confinement.sandbox ? sandboxSettings(request) : { sandbox_mode: "danger-full-access" },
    };
    const argv = [
      ...["codex", "exec", "--json", "--skip-git-repo-check", "--ignore-rules"],
      ...overrides(settings),
    ];
    using _sweep = confinement.sandbox ? sweepAfter(request) : undefined;
    return await runSession(request, {
      commandLine: (conversation) => ({
        argv: [...argv, ...conversation ? ["resume", conversation] : [], "-"],
        stdin: message(request),
      }),
      read: readCodexEvent,
    });
  }),

  reopenCommand: (conversation) => ["codex", "resume", conversation],
};
