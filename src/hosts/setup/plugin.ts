/**
 * The plugin, embedded in the executable and written out to one stable folder.
 *
 * As it stands in the repository it looks for `papaya-agent` on `PATH`. The written copy names the
 * executable in full, because a host started from a desktop launcher has a bare `PATH`.
 *
 * @module
 */

import claudeMarketplace from "../../../plugin/.claude-plugin/marketplace.json" with {
  type: "text",
};
import claudeManifest from "../../../plugin/.claude-plugin/plugin.json" with { type: "text" };
import codexManifest from "../../../plugin/.codex-plugin/plugin.json" with { type: "text" };
import cursorManifest from "../../../plugin/.cursor-plugin/plugin.json" with { type: "text" };
import claudeServers from "../../../plugin/.mcp.json" with { type: "text" };
import codexHooks from "../../../plugin/codex/hooks.json" with { type: "text" };
import codexServers from "../../../plugin/codex/mcp.json" with { type: "text" };
import cursorHooks from "../../../plugin/cursor/hooks.json" with { type: "text" };
import cursorServers from "../../../plugin/cursor/mcp.json" with { type: "text" };
import claudeHooks from "../../../plugin/hooks/hooks.json" with { type: "text" };
import monitors from "../../../plugin/monitors/monitors.json" with { type: "text" };
import instructions from "../../../plugin/PAPAYA.md" with { type: "text" };
import cursorRule from "../../../plugin/rules/papaya.mdc" with { type: "text" };
import skill from "../../../plugin/skills/papaya-connect/SKILL.md" with { type: "text" };
import { homeOf, inHome } from "../../home/home.ts";
import { variable } from "../../lib/env.ts";
import { readText, writeAtomic } from "../../lib/files.ts";
import { isRecord } from "../../lib/json.ts";
import { join, SYSTEM } from "../../lib/paths.ts";
import { isWindows, systemProgram } from "../../lib/platform.ts";
import { serverCommand } from "../server_command.ts";
import { hookExec, hookLine, type HookProgram } from "./hook_command.ts";
import type { ServerEntry, Setup } from "./installer.ts";

/** The Python client's names, so that installing ours replaces its plugin. */
export const MARKETPLACE = "papaya-agent-client";
export const PLUGIN_ID = `papaya@${MARKETPLACE}`;

export const PLUGIN_FILES = {
  ".claude-plugin/marketplace.json": claudeMarketplace,
  ".claude-plugin/plugin.json": claudeManifest,
  ".codex-plugin/plugin.json": codexManifest,
  ".cursor-plugin/plugin.json": cursorManifest,
  ".mcp.json": claudeServers,
  "codex/hooks.json": codexHooks,
  "codex/mcp.json": codexServers,
  "cursor/hooks.json": cursorHooks,
  "cursor/mcp.json": cursorServers,
  "hooks/hooks.json": claudeHooks,
  "monitors/monitors.json": monitors,
  "PAPAYA.md": instructions,
  "rules/papaya.mdc": cursorRule,
  "skills/papaya-connect/SKILL.md": skill,
} as const;

type PluginFile = keyof typeof PLUGIN_FILES;

export function pluginFolder(place: Pick<Setup, "env" | "cwd">): string {
  return inHome(homeOf(place), "plugin");
}

/** Returns the folder. */
export function writePlugin(setup: Setup): string {
  const folder = pluginFolder(setup);
  for (const name of outdatedPluginFiles(setup)) {
    writeAtomic(join(folder, name), pluginFile(name, setup), { mode: 0o644 });
  }
  return folder;
}

export function outdatedPluginFiles(setup: Setup): PluginFile[] {
  return (Object.keys(PLUGIN_FILES) as PluginFile[])
    .filter((name) => readText(join(pluginFolder(setup), name)) !== pluginFile(name, setup));
}

/** One file as it is written for this machine. */
export function pluginFile(name: PluginFile, setup: Setup): string {
  if (!name.endsWith(".json")) return PLUGIN_FILES[name];
  const pinned = JSON.parse(PLUGIN_FILES[name], (_key, value) => {
    if (!isRecord(value) || typeof value.command !== "string") return value;
    const [program = "", ...words] = value.command.split(" ");
    if (Array.isArray(value.args)) {
      const env = value.env ? { ...value.env, ...pinnedHome(setup) } : pinnedHome(setup);
      const { command, args } = serverCommand(setup.executable, value.args);
      const isDirect = command === setup.executable;
      const named = isDirect ? program.replace("papaya-agent", () => command) : command;
      return { ...value, command: named, args, env };
    }
    const [hook, rest] = [hookProgram(setup), words.join(" ")];
    // Given `args`, Claude Code uses neither Git Bash nor PowerShell, which is slow to start.
    if (isWindows && name === "hooks/hooks.json") {
      return { ...value, ...hookExec(hook, rest, systemProgram("cmd.exe")) };
    }
    // Only Claude Code is sure to use a POSIX shell, so only its files have this variable.
    const overridable = program.includes("PAPAYA_AGENT_BIN");
    return { ...value, command: hookLine(hook, rest, { overridable }) };
  });
  return `${JSON.stringify(pinned, null, 2)}\n`;
}

export function serverEntry(setup: Setup, args: readonly string[]): ServerEntry {
  return { ...serverCommand(setup.executable, args), env: pinnedHome(setup) };
}

/** A home that was moved by a variable, which the host may be started without. */
function pinnedHome(setup: Setup): Record<string, string> | undefined {
  return variable(setup.env, "PAPAYA_AGENT_HOME")
    ? { PAPAYA_AGENT_HOME: homeOf(setup) }
    : undefined;
}

export function hookProgram(setup: Setup): HookProgram {
  const home = pinnedHome(setup)?.PAPAYA_AGENT_HOME;
  return { system: SYSTEM, executable: setup.executable, home };
}
