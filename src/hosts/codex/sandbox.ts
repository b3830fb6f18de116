/**
 * A job's confinement, as Codex's settings.
 *
 * @module
 */

import { join } from "pathe";
import type { HostSetting } from "../runner/runner.ts";
import { accessFor } from "../runner/sandbox.ts";
import { codexHome, each } from "./runner_config.ts";

const PROFILE = "papaya-job";

/** The stock `workspace-write` profile cannot commit, and can read our tokens. */
export function sandboxSettings(request: HostSetting): Record<string, unknown> {
  const { allowedHosts } = request.confinement;
  const access = accessFor(request, [join(codexHome(request.env), "auth.json")]);
  const { writable, readOnly, hidden, temporary } = access;
  const online = allowedHosts.length > 0;
  return {
    default_permissions: PROFILE,
    [`permissions.${PROFILE}`]: {
      filesystem: {
        ":root": "read",
        ...each(writable, "write"),
        ...each(readOnly, "read"),
        ...each(hidden, "deny"),
      },
      network: { enabled: online, domains: each(allowedHosts, "allow") },
    },
    "features.network_proxy": online,
    "shell_environment_policy.set": { ...access.env, TMPDIR: temporary },
  };
}
