/**
 * Setting up the hosts, for `connect`, `update`, `uninstall` and `doctor`.
 *
 * @module
 */

import { type Harness, HARNESSES, HOSTS } from "../registry.ts";
import { isUserError } from "../../lib/errors.ts";
import { exists, remove } from "../../lib/files.ts";
import { isOurs } from "./config_files.ts";
import { removeHooks } from "./hook_file.ts";
import type { Finding, Installer, Setup } from "./installer.ts";
import { pluginFolder, serverEntry, writePlugin } from "./plugin.ts";

export { listConflicts, removeConflict, strayServers } from "./conflicts.ts";
export { inspectHost } from "./findings.ts";
export { removeHooks, withInboxHooks } from "./hook_file.ts";

/** The `mcpServers` JSON with which any MCP host can run us. */
export function serverConfig(harness: Harness, setup: Setup): unknown {
  // A server that is not told its host acts as the latest connection, which may be another host's.
  const entry = serverEntry(
    setup,
    setup.serverArgs ?? ["mcp", "passthrough", "--harness", harness],
  );
  return { mcpServers: { papaya: harness === "claude" ? { type: "stdio", ...entry } : entry } };
}

/** Brings the plugin up to date wherever it is already installed. */
export function refreshHosts(setup: Setup): Promise<Finding[]> {
  if (exists(pluginFolder(setup))) writePlugin(setup);
  return inEachHost(async (host, label) => {
    if (!host.installation(setup).plugin) return;
    await host.install(setup);
    return `Updated the plugin in ${label}.`;
  });
}

/** The plugin's folder stays for as long as a host may still load it. */
export async function removeFromHosts(setup: Setup): Promise<Finding[]> {
  const outcomes = await inEachHost(async (host, label) => {
    const { plugin, pluginFolder, servers } = host.installation(setup);
    const ours = servers.some(({ entry }) => isOurs(entry, setup.executable));
    const hooked = host.hookFile && removeHooks(host.hookFile, setup.env);
    if (!plugin && !pluginFolder && !ours && !hooked) return;
    await host.uninstall(setup);
    return `Removed Papaya from ${label}.`;
  });
  if (!outcomes.some(({ fix }) => fix)) remove(pluginFolder(setup));
  return outcomes;
}

/** One host's failure does not keep the others from being seen to. */
async function inEachHost(
  action: (host: Installer, label: string) => Promise<string | undefined>,
): Promise<Finding[]> {
  const outcomes: Finding[] = [];
  for (const harness of HARNESSES) {
    try {
      const message = await action((await HOSTS[harness].load()).installer, HOSTS[harness].label);
      if (message) outcomes.push({ message });
    } catch (error) {
      if (!isUserError(error)) throw error;
      outcomes.push({ message: error.message, fix: error.hint });
    }
  }
  return outcomes;
}
