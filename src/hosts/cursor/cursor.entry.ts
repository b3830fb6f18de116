/**
 * Cursor has no command line for this, so the plugin's server and hooks are merged into its files.
 *
 * @module
 */

import { join } from "pathe";
import { userHome } from "../../lib/platform.ts";
import { textAt } from "../../papaya/events.ts";
import { isOurs, JsonFile, keysOf, papayaServerIn } from "../setup/config_files.ts";
import type { Installer, ServerEntry, Setup } from "../setup/installer.ts";
import { pluginFile, pluginFolder, serverEntry, writePlugin } from "../setup/plugin.ts";

/** Ours, and those that the Python client added. */
const OUR_HOOK = /(hooks run|inbox hook) --harness cursor\b/;

function pathOf({ env }: Setup, name: string): string {
  return join(userHome(env), ".cursor", name);
}

function server(setup: Setup): ServerEntry {
  if (setup.serverArgs) return { type: "stdio", ...serverEntry(setup, setup.serverArgs) };
  return JSON.parse(pluginFile("cursor/mcp.json", setup)).mcpServers.papaya;
}

function ourHooks(file: JsonFile, event: string): number[] {
  const entries = file.get("hooks", event);
  return (Array.isArray(entries) ? entries : [])
    .flatMap((entry, index) => OUR_HOOK.test(textAt(entry, "command") ?? "") ? index : []);
}

/** Leaves our hooks exactly as `wanted` has them, by event. */
function setHooks(file: JsonFile, wanted: Record<string, [unknown]>): void {
  for (const event of new Set([...keysOf(file.get("hooks")), ...Object.keys(wanted)])) {
    const ours = ourHooks(file, event);
    const [hook] = wanted[event] ?? [];
    if (hook) file.set(["hooks", event, ours.shift() ?? -1], hook);
    for (const index of ours.reverse()) file.set(["hooks", event, index], undefined);
    const emptied = ours.length && file.get("hooks", event, 0) === undefined;
    if (emptied) file.set(["hooks", event], undefined);
  }
}

export const installer: Installer = {
  // deno-lint-ignore require-await
  async install(setup) {
    const servers = new JsonFile(pathOf(setup, "mcp.json"));
    const hooks = new JsonFile(pathOf(setup, "hooks.json"));
    const env = servers.get("mcpServers", "papaya", "env") as ServerEntry["env"];
    const entry = server(setup);
    // Variables that the person added, such as a proxy, are theirs.
    servers.set(
      ["mcpServers", "papaya"],
      env ? { ...entry, env: { ...env, ...entry.env } } : entry,
    );
    if (setup.serverArgs) setHooks(hooks, {});
    else {
      const plugin = JSON.parse(pluginFile("cursor/hooks.json", setup));
      setHooks(hooks, plugin.hooks);
      hooks.set(["version"], hooks.get("version") ?? plugin.version);
      writePlugin(setup);
    }
    servers.save();
    hooks.save();
    const withHooks = setup.serverArgs ? "" : `, and its hooks to ${hooks.path}`;
    return [`Added the papaya server to ${servers.path}${withHooks}.`];
  },

  instructions(setup) {
    const entry = JSON.stringify({ papaya: server(setup) }, null, 2).split("\n").slice(1, -1);
    const lines = [`Add this to "mcpServers" in ${pathOf(setup, "mcp.json")}:`, ...entry];
    if (setup.serverArgs) return lines;
    writePlugin(setup);
    const source = join(pluginFolder(setup), "cursor/hooks.json");
    return [...lines, `Then add the hooks in ${source} to ${pathOf(setup, "hooks.json")}.`];
  },

  // deno-lint-ignore require-await
  async uninstall(setup) {
    const servers = new JsonFile(pathOf(setup, "mcp.json"));
    const hooks = new JsonFile(pathOf(setup, "hooks.json"));
    const [found] = papayaServerIn(servers.path, servers.get("mcpServers"));
    if (found && isOurs(found.entry, setup.executable)) {
      servers.set(["mcpServers", "papaya"], undefined);
    }
    setHooks(hooks, {});
    servers.save();
    hooks.save();
  },

  installation(setup) {
    const hooks = new JsonFile(pathOf(setup, "hooks.json"));
    const hookEvents = keysOf(hooks.get("hooks")).filter((event) => ourHooks(hooks, event).length);
    const files = new Set([pathOf(setup, "mcp.json"), join(setup.cwd, ".cursor", "mcp.json")]);
    return {
      plugin: hookEvents.length > 0,
      hookEvents,
      servers: [...files]
        .flatMap((path) => papayaServerIn(path, new JsonFile(path).get("mcpServers"))),
    };
  },
};
