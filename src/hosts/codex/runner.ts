/**
 * Codex, unattended.
 *
 * The repository is marked untrusted for the run, which keeps out its hooks, servers and rules, but
 * its `AGENTS.md` too. That goes ahead of the prompt with the agent's context, since Codex ignores
 * new developer instructions when it resumes.
 *
 * @module
 */

import { foldersDownTo } from "../../lib/git.ts";
import { valueAt } from "../../lib/json.ts";
import { isAbsolute } from "../../lib/paths.ts";
import { checkHost, trySandbox } from "../runner/check.ts";
import { allowedServers } from "../runner/confinement.ts";
import { briefing, instructionFiles } from "../runner/instructions.ts";
import type { HostSetting, Runner, RunRequest } from "../runner/runner.ts";
import { serverFolder } from "../runner/sandbox.ts";
import { requireConversationId, UnattendedRun } from "../runner/unattended_run.ts";
import { codex } from "./host.ts";
import {
  codexHome,
  each,
  inlineToml,
  JOB_SERVER,
  jobServer,
  scriptSettings,
  serversIn,
} from "./runner_config.ts";
import { CodexProtocol, type ThreadSettings } from "./runner_protocol.ts";
import { PROFILE, sandboxSettings } from "./sandbox.ts";

const PROGRAM = { program: "codex", npmPackage: "@openai/codex", oldest: "0.177.4" };

function threadSettings({ directory, policy }: HostSetting): ThreadSettings {
  // An ask must reach us, to be refused and shown. Codex's own reviewer might allow it.
  const common = { cwd: directory, approvalsReviewer: "user" } as const;
  return policy
    ? { ...common, approvalPolicy: "on-request", permissions: PROFILE }
    : { ...common, approvalPolicy: "never", sandbox: "danger-full-access" };
}

/** What a job changes of one of the person's own servers. */
function ownServer(name: string, entry: unknown, setting: HostSetting): object {
  if (!setting.confinement.servers.includes(name)) return { enabled: false };
  const startsHere = valueAt(entry, "command") && !isAbsolute(String(valueAt(entry, "cwd")));
  return {
    enabled: true,
    default_tools_approval_mode: "approve",
    ...setting.policy && startsHere ? { cwd: serverFolder(setting.scratch) } : {},
  };
}

/** The flags that give Codex a job's sandbox and server. */
function overrides(setting: HostSetting): string[] {
  const { env, directory, relay, policy } = setting;
  const others = serversIn(codexHome(env))
    .map(([name, entry]) => [name, ownServer(name, entry, setting)]);
  const { approvalPolicy, approvalsReviewer } = threadSettings(setting);
  const settings = {
    approval_policy: approvalPolicy,
    approvals_reviewer: approvalsReviewer,
    // Retrying without end would hold the subject for as long as the model cannot be reached.
    features: each(["hooks", "plugins", "apps", "unbounded_connection_retries"], false),
    projects: each(foldersDownTo(directory), { trust_level: "untrusted" }),
    mcp_servers: {
      ...Object.fromEntries(others),
      [JOB_SERVER]: jobServer(relay, env),
    },
    ...policy ? sandboxSettings(setting, policy) : { sandbox_mode: "danger-full-access" },
  };
  return Object.entries(settings).flatMap(([key, value]) => ["-c", `${key}=${inlineToml(value)}`]);
}

function message({ contextFile, directory, prompt }: RunRequest): string {
  const files = instructionFiles(directory, ["AGENTS.override.md", "AGENTS.md"]);
  return [
    "Your standing instructions follow, and replace any earlier ones.",
    briefing(contextFile, files),
    "# This job",
    "It runs unattended, and every request for approval is refused, so make none. Since `rm -f` " +
    "needs approval, use `rm` without `-f`. Run tests and finish without waiting to be asked.",
    prompt,
  ].join("\n\n");
}

export const codexRunner: Runner = {
  name: codex.runtimeKind,
  measuresCost: false,

  check: (setting) =>
    checkHost({ ...codex, ...PROGRAM }, setting, async (path) => {
      const { env, confinement } = setting;
      allowedServers(confinement, Object.fromEntries(serversIn(codexHome(env))), "codex mcp add");
      if (confinement.sandbox) {
        await trySandbox([path, "sandbox", "--", path, "--version"], setting);
      }
    }),

  scriptSettings,

  start: (request) =>
    new UnattendedRun(request, () => {
      const argv = ["codex", "app-server", ...overrides(request)];
      return {
        prompt: message(request),
        commandLine: () => ({ argv }),
        connect: (channel, threadId) =>
          new CodexProtocol(channel, threadSettings(request), threadId),
      };
    }),

  // deno-lint-ignore require-await
  async openCommand(setting, conversation) {
    // The shared server that is running already would not have these settings.
    const flags = ["--no-daemon", "--cd", setting.directory, ...overrides(setting)];
    return { argv: ["codex", "resume", ...flags, requireConversationId(conversation)] };
  },
};
