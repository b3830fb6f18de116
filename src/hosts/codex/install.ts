import { join } from "pathe";
import { parse, TomlError } from "smol-toml";
import { readText } from "../../lib/files.ts";
import { valueAt } from "../../lib/json.ts";
import { textAt } from "../../papaya/events.ts";
import { damagedConfig, JsonFile, keysOf, papayaServerIn } from "../setup/config_files.ts";
import type { Installation, Installer, Setup } from "../setup/installer.ts";
import { envFlags, installerWithCli } from "../setup/host_cli.ts";
import { MARKETPLACE, PLUGIN_ID } from "../setup/plugin.ts";
import { codexHome } from "./runner_config.ts";

function serverFile({ env }: Setup): string {
  return join(codexHome(env), "config.toml");
}

function readToml(path: string): unknown {
  try {
    return parse(readText(path) ?? "");
  } catch (error) {
    throw error instanceof TomlError ? damagedConfig(path, `line ${error.line}`) : error;
  }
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
  afterPlugin: [
    "Codex runs a hook only once you trust it: open Codex, type /hooks, and trust papaya's.",
  ],
  installation,
});
