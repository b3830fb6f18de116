/**
 * Codex, unattended.
 *
 * @module
 */

import { join } from "pathe";
import { makePrivateDirectory, readText } from "../../lib/files.ts";
import type { Runner, RunRequest } from "../runner.ts";
import { accessFor, requireHost, trySandbox } from "../runner_sandbox.ts";
import { runSession } from "../runner_session.ts";
import { codexHome, inlineToml, JOB_SERVER, projectFolders, serversIn } from "./runner_config.ts";
import { readCodexEvent } from "./runner_output.ts";

const PROFILE = "papaya-job";

function each<T>(keys: readonly string[], value: T): Record<string, T> {
  return Object.fromEntries(keys.map((key) => [key, value]));
}

function overrides(settings: Record<string, unknown>): string[] {
  return Object.entries(settings).flatMap(([key, value]) => ["-c", `${key}=${inlineToml(value)}`]);
}

/** The stock `workspace-write` profile cannot commit, and can read our tokens. */
function sandboxSettings(request: RunRequest): Record<string, unknown> {
  const { env, scratch, confinement: { allowedHosts } } = request;
  const { writable, readOnly, hidden } = accessFor(request, [join(codexHome(env), "auth.json")]);
  const temporary = join(scratch, "tmp");
  makePrivateDirectory(temporary);
  const online = allowedHosts.length > 0;
  return {
    default_permissions: PROFILE,
    [`permissions.${PROFILE}`]: {
      filesystem: {
        ":root": "read",
        ...each([...writable, temporary], "write"),
        ...each(readOnly, "read"),
        ...each(hidden, "deny"),
      },
      network: { enabled: online, domains: each(allowedHosts, "allow") },
    },
    "features.network_proxy": online,
    "shell_environment_policy.set.TMPDIR": temporary,
  };
}

export const codexRunner: Runner = {
  name: "codex",
  harness: "codex",

  async check(setting) {
    const codex = requireHost("codex", setting, "@openai/codex");
    serversIn(codexHome(setting.env));
    if (setting.confinement.sandbox) {
      await trySandbox([codex, "sandbox", "--", codex, "--version"], setting);
    }
  },

  run(request) {
    const { env, directory, relay, confinement } = request;
    const others = serversIn(codexHome(env)).map(([name]) => name);
    const settings = {
      approval_policy: "never",
      developer_instructions: readText(request.contextFile) ?? "",
      features: each(["hooks", "plugins", "apps"], false),
      projects: each(projectFolders(directory), { trust_level: "untrusted" }),
      mcp_servers: {
        ...each(others, { enabled: false }),
        [JOB_SERVER]: { ...relay, required: true, default_tools_approval_mode: "approve" },
      },
      ...confinement.sandbox ? sandboxSettings(request) : { sandbox_mode: "danger-full-access" },
    };
    const argv = [
      ...["codex", "exec", "--json", "--skip-git-repo-check", "--ignore-rules"],
      ...overrides(settings),
    ];
    return runSession(request, {
      commandLine: (conversation) => ({
        argv: [...argv, ...conversation ? ["resume", conversation] : [], "-"],
        stdin: request.prompt,
      }),
      read: readCodexEvent,
    });
  },

  reopenCommand: (conversation) => ["codex", "resume", conversation],
};
