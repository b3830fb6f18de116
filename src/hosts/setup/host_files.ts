/**
 * Setting a host up by merging a server and hooks into its JSON files, as Cursor and Gemini CLI are.
 *
 * @module
 */

import type { Env } from "../../lib/env.ts";
import { isSamePath } from "../../lib/paths.ts";
import { isOurs, JsonFile, papayaServerIn } from "./config_files.ts";
import { hookedEvents, removeHooks, setHooks, setVersion } from "./hook_file.ts";
import type { HookFile, Installer, ServerEntry, ServerTable, Setup } from "./installer.ts";
import { serverEntry, writePlugin } from "./plugin.ts";

export interface HostFiles {
  /** It may be the file of hooks too. */
  serverFile(env: Env): string;
  projectServerFile(directory: string): string;
  readonly hookFile: HookFile;
  server(setup: Setup): ServerEntry;
  /** By event. */
  hooks(setup: Setup): Record<string, object>;
}

export function installerWithFiles(host: HostFiles): Installer {
  const { hookFile } = host;
  const server = (setup: Setup): ServerEntry =>
    setup.serverArgs
      ? { type: "stdio", ...serverEntry(setup, setup.serverArgs) }
      : host.server(setup);

  const serverTables = (env: Env, directory?: string): ServerTable[] => {
    const user = { scope: "user", file: host.serverFile(env), keys: ["mcpServers"] } as const;
    const file = directory && host.projectServerFile(directory);
    return file && !isSamePath(file, user.file)
      ? [user, { ...user, scope: "project", file, directory }]
      : [user];
  };

  return {
    hookFile,
    serverTables,

    // deno-lint-ignore require-await
    async install(setup) {
      const servers = new JsonFile(host.serverFile(setup.env));
      const hooksPath = hookFile.path(setup.env);
      const hooks = hooksPath === servers.path ? servers : new JsonFile(hooksPath);
      const env = servers.get("mcpServers", "papaya", "env") as ServerEntry["env"];
      const entry = server(setup);
      // Variables that the person added, such as a proxy, are theirs.
      servers.set(
        ["mcpServers", "papaya"],
        env ? { ...entry, env: { ...env, ...entry.env } } : entry,
      );
      setHooks(hooks, setup.serverArgs ? {} : host.hooks(setup));
      if (!setup.serverArgs) {
        setVersion(hooks, hookFile);
        writePlugin(setup);
      }
      for (const file of new Set([servers, hooks])) file.save();
      const withHooks = setup.serverArgs ? "" : `, and its hooks to ${hooks.path}`;
      return [`Added the papaya server to ${servers.path}${withHooks}.`];
    },

    instructions(setup) {
      const members = (value: object): string[] =>
        JSON.stringify(value, null, 2).split("\n").slice(1, -1);
      const lines = [
        `Add this to "mcpServers" in ${host.serverFile(setup.env)}:`,
        ...members({ papaya: server(setup) }),
      ];
      if (setup.serverArgs) return lines;
      const hooks = Object.entries(host.hooks(setup)).map(([event, hook]) =>
        `  "${event}": [${JSON.stringify(hook)}]`
      );
      return [...lines, `Add these to "hooks" in ${hookFile.path(setup.env)}:`, hooks.join(",\n")];
    },

    // deno-lint-ignore require-await
    async uninstall(setup) {
      const servers = new JsonFile(host.serverFile(setup.env));
      const [found] = papayaServerIn(servers.path, servers.get("mcpServers"));
      if (found && isOurs(found.entry, setup.executable)) {
        servers.set(["mcpServers", "papaya"], undefined);
      }
      servers.save();
      removeHooks(hookFile, setup.env);
    },

    installation({ env, cwd }) {
      const hookEvents = hookedEvents(new JsonFile(hookFile.path(env)));
      const servers = serverTables(env, cwd)
        .flatMap(({ file }) => papayaServerIn(file, new JsonFile(file).get("mcpServers")));
      return { plugin: hookEvents.length > 0, hookEvents, servers };
    },
  };
}
