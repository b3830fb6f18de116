import { type Env, variable } from "../../lib/env.ts";
import { join } from "../../lib/paths.ts";
import { userHome } from "../../lib/platform.ts";
import { hookLine } from "../setup/hook_command.ts";
import { installerWithFiles } from "../setup/host_files.ts";
import { hookProgram, serverEntry } from "../setup/plugin.ts";
import { gemini } from "./host.ts";

const settingsIn = (folder: string): string => join(folder, ".gemini/settings.json");
const path = (env: Env): string => settingsIn(variable(env, "GEMINI_CLI_HOME") ?? userHome(env));

function entry(command: string, timeoutSeconds: number): object {
  // Gemini CLI lists and disables hooks by name.
  const event = / --event (\w+)/.exec(command)?.[1];
  const name = event ? `papaya-inbox-${event}` : "papaya";
  return {
    matcher: "*",
    hooks: [{ name, type: "command", command, timeout: timeoutSeconds * 1000 }],
  };
}

export const installer = installerWithFiles({
  serverFile: path,
  projectServerFile: settingsIn,
  hookFile: { harness: "gemini", dialect: gemini.dialect, path, entry },
  server: (setup) => serverEntry(setup, ["mcp", "passthrough", "--harness", "gemini", "--plugin"]),
  hooks(setup) {
    const hook = entry(hookLine(hookProgram(setup), "hooks run --harness gemini"), 15);
    return Object.fromEntries(Object.values(gemini.dialect.events).map((event) => [event, hook]));
  },
});
