import { join } from "../../lib/paths.ts";
import { userHome } from "../../lib/platform.ts";
import { installerWithFiles } from "../setup/host_files.ts";
import { pluginFile } from "../setup/plugin.ts";
import { cursor } from "./host.ts";

export const installer = installerWithFiles({
  serverFile: (env) => join(userHome(env), ".cursor/mcp.json"),
  projectServerFile: (directory) => join(directory, ".cursor/mcp.json"),
  hookFile: {
    harness: "cursor",
    dialect: cursor.dialect,
    version: 1,
    path: (env) => join(userHome(env), ".cursor/hooks.json"),
    entry: (command, timeout) => ({ command, timeout, loop_limit: null }),
  },
  server: (setup) => JSON.parse(pluginFile("cursor/mcp.json", setup)).mcpServers.papaya,
  hooks(setup) {
    const hooks: Record<string, [object]> =
      JSON.parse(pluginFile("cursor/hooks.json", setup)).hooks;
    return Object.fromEntries(Object.entries(hooks).map(([event, [hook]]) => [event, hook]));
  },
});
