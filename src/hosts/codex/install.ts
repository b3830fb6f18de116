import { foldersDownTo } from "../../lib/git.ts";
import { valueAt } from "../../lib/json.ts";
import { isSamePath, join } from "../../lib/paths.ts";
import { textAt } from "../../papaya/events.ts";
import { JsonFile, keysOf, papayaServerIn } from "../setup/config_files.ts";
import type { Installation, Installer, Setup } from "../setup/installer.ts";
import { envFlags, installerWithCli } from "../setup/host_cli.ts";
import { MARKETPLACE, PLUGIN_ID } from "../setup/plugin.ts";
import { readToml } from "../setup/toml_file.ts";
import { codex } from "./host.ts";
import { codexHome } from "./runner_config.ts";

const TRUST =
  "Codex runs a hook only once you trust it: open Codex, type /hooks, and trust papaya's.";

function serverFile({ env }: Pick<Setup, "env">): string {
  return join(codexHome(env), "config.toml");
}

function installation(setup: Setup): Installation {
  const config = readToml(serverFile(setup));
  const plugin = valueAt(config, "plugins", PLUGIN_ID, "enabled") === true;
  const pluginFolder = textAt(config, "marketplaces", MARKETPLACE, "source");
  const inPlugin = (name: string): JsonFile[] =>
    plugin && pluginFolder ? [new JsonFile(join(pluginFolder, "codex", name))] : [];
  return {
    plugin,
    pluginFolder,
    hookEvents: inPlugin("hooks.json").flatMap((file) => keysOf(file.get("hooks"))),
    servers: [
      ...inPlugin("mcp.json").flatMap((file) => papayaServerIn(file.path, file.get("mcpServers"))),
      ...papayaServerIn(serverFile(setup), valueAt(config, "mcp_servers")),
    ],
  };
}

export const installer: Installer = installerWithCli({
  program: "codex",
  addPlugin: (folder) => [["plugin", "marketplace", "add", folder], ["plugin", "add", PLUGIN_ID]],
  removePlugin: [["plugin", "remove", PLUGIN_ID], ["plugin", "marketplace", "remove", MARKETPLACE]],
  addServer: (
    entry,
  ) => ["mcp", "add", "papaya", ...envFlags(entry), "--", entry.command, ...entry.args],
  removeServer: ["mcp", "remove", "papaya"],
  serverFile,
  serverTables(env, directory) {
    const user = { scope: "user", file: serverFile({ env }), keys: ["mcp_servers"] } as const;
    const projects = (directory ? foldersDownTo(directory) : [])
      .map((directory) => ({
        ...user,
        scope: "project" as const,
        file: join(directory, ".codex/config.toml"),
        directory,
      }));
    return [
      { ...user, removeCommand: ["codex", "mcp", "remove"] },
      ...projects.filter(({ file }) => !isSamePath(file, user.file)),
    ];
  },
  hookFile: {
    harness: "codex",
    dialect: codex.dialect,
    path: (env) => join(codexHome(env), "hooks.json"),
    entry: (command, timeout) => ({ hooks: [{ type: "command", command, timeout }] }),
    afterwards: [TRUST],
  },
  afterPlugin: [TRUST],
  installation,
});
