/**
 * A job's confinement, as Codex's settings.
 *
 * @module
 */

import { writeAtomic } from "../../lib/files.ts";
import { join } from "../../lib/paths.ts";
import { protecting } from "../runner/protected_files.ts";
import type { HostSetting } from "../runner/runner.ts";
import { hiding, type SandboxPolicy, startupScript } from "../runner/sandbox.ts";
import { codexHome, each } from "./runner_config.ts";

export const PROFILE = "papaya-job";
/** What Codex lets no shell write, in the folder that it starts in. */
const PROTECTED = [".agents", ".aws", ".codex"];

/** The stock `workspace-write` profile cannot commit, and can read everything. */
export function sandboxSettings(setting: HostSetting, given: SandboxPolicy): object {
  const { env, scratch } = setting;
  const credentials = ["auth.json", "config.toml", ".credentials.json", ".env"]
    .map((name) => join(codexHome(env), name));
  const policy = protecting(hiding(given, credentials), setting, PROTECTED);

  // Codex looks for its sandbox's program on the shell's PATH, so that changes only once inside.
  const script = join(scratch, ".zshenv");
  writeAtomic(script, `unset BASH_ENV ZDOTDIR\n${startupScript(policy)}`, { durable: false });
  const { HOME, TMPDIR } = policy.variables;
  const set = { HOME, TMPDIR, BASH_ENV: script, ZDOTDIR: scratch };
  return {
    default_permissions: PROFILE,
    [`permissions.${PROFILE}`]: {
      filesystem: {
        ":minimal": "read",
        ...each(policy.readable, "read"),
        ...each(policy.writable, "write"),
        ...each(policy.readOnly, "read"),
        // Without any such entry, a command that the person's rules allow would leave the sandbox.
        ...each(policy.hidden, "deny"),
      },
      // With the network off a test could not open a port. The proxy refuses all other hosts.
      network: {
        enabled: true,
        allow_local_binding: true,
        dangerously_allow_all_unix_sockets: policy.unixSockets,
        domains: each(policy.hosts, "allow"),
      },
    },
    "features.network_proxy": true,
    // The model's provider runs it, so a query would carry what the job has read past the sandbox.
    web_search: "disabled",
    // Both would bring in what the person's shell profile exports.
    "features.shell_snapshot": false,
    allow_login_shell: false,
    shell_environment_policy: {
      inherit: "all",
      ignore_default_excludes: true,
      exclude: [],
      include_only: [...policy.inherited, ...Object.keys(set)],
      set,
    },
  };
}
