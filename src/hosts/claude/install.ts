import { type Env, variable } from "../../lib/env.ts";
import { isSamePath, join } from "../../lib/paths.ts";
import { userHome } from "../../lib/platform.ts";
import { textAt } from "../../papaya/events.ts";
import { JsonFile, keysOf, papayaServerIn } from "../setup/config_files.ts";
import type { Installation, Installer, ServerTable, Setup } from "../setup/installer.ts";
import { envFlags, installerWithCli } from "../setup/host_cli.ts";
import { MARKETPLACE, PLUGIN_ID } from "../setup/plugin.ts";

export function configFolder(env: Env): string {
  return variable(env, "CLAUDE_CONFIG_DIR") ?? join(userHome(env), ".claude");
}

export function serverFile({ env }: Pick<Setup, "env">): string {
  return join(variable(env, "CLAUDE_CONFIG_DIR") ?? userHome(env), ".claude.json");
}

/** Claude Code's own spelling of a folder, which on Windows may differ from ours. */
function projectKey(state: JsonFile, directory: string): string {
  const keys = keysOf(state.get("projects")).filter((key) => isSamePath(key, directory));
  return keys.find((key) => keysOf(state.get("projects", key, "mcpServers")).length) ?? directory;
}

function installation(setup: Setup): Installation {
  const inConfig = (name: string): JsonFile => new JsonFile(join(configFolder(setup.env), name));
  const plugin = inConfig("settings.json").get("enabledPlugins", PLUGIN_ID) === true;
  const source = inConfig("plugins/known_marketplaces.json").get(MARKETPLACE, "source");
  const pluginFolder = textAt(source, "path");
  const inPlugin = (name: string): JsonFile[] =>
    plugin && pluginFolder ? [new JsonFile(join(pluginFolder, name))] : [];
  const state = new JsonFile(serverFile(setup));
  const files = [...inPlugin(".mcp.json"), state, new JsonFile(join(setup.cwd, ".mcp.json"))];
  return {
    plugin,
    pluginFolder,
    hookEvents: inPlugin("hooks/hooks.json").flatMap((file) => keysOf(file.get("hooks"))),
    servers: [
      ...files.flatMap((file) => papayaServerIn(file.path, file.get("mcpServers"))),
      ...papayaServerIn(
        `${state.path} (for ${setup.cwd})`,
        state.get("projects", projectKey(state, setup.cwd), "mcpServers"),
      ),
    ],
  };
}

export const installer: Installer = installerWithCli({
  program: "claude",
  addPlugin: (
    folder,
  ) => [["plugin", "marketplace", "add", folder], ["plugin", "install", PLUGIN_ID]],
  removePlugin: [["plugin", "uninstall", PLUGIN_ID], [
    "plugin",
    "marketplace",
    "remove",
    MARKETPLACE,
  ]],
  addServer: (
    entry,
  ) => [
    "mcp",
    "add",
    "--scope",
    "user",
    "papaya",
    ...envFlags(entry),
    "--",
    entry.command,
    ...entry.args,
  ],
  removeServer: ["mcp", "remove", "--scope", "user", "papaya"],
  serverFile,
  serverTables(env, directory) {
    const table = (scope: ServerTable["scope"], file: string, ...keys: string[]): ServerTable => ({
      scope,
      file,
      keys: [...keys, "mcpServers"],
      directory: scope === "user" ? undefined : directory,
      removeCommand: ["claude", "mcp", "remove", "--scope", scope],
    });
    const state = serverFile({ env });
    if (!directory) return [table("user", state)];
    return [
      table("user", state),
      table("local", state, "projects", projectKey(new JsonFile(state), directory)),
      table("project", join(directory, ".mcp.json")),
    ];
  },
  afterPlugin: [],
  installation,
});
