/**
 * Setting a host up through its own command line, as Claude Code and Codex are.
 *
 * @module
 */

import { UserError } from "../../lib/errors.ts";
import { isSameFile } from "../../lib/paths.ts";
import { findProgram } from "../../lib/platform.ts";
import { capture } from "../../lib/process.ts";
import { shellLine } from "../../lib/shell.ts";
import { oneLine } from "../../lib/text.ts";
import { isOurs } from "./config_files.ts";
import type { Installer, ServerEntry, Setup } from "./installer.ts";
import { pluginFolder, serverEntry, writePlugin } from "./plugin.ts";

type Arguments = readonly string[];

export interface HostCli extends Pick<Installer, "installation" | "serverTables" | "hookFile"> {
  readonly program: string;
  addPlugin(folder: string): Arguments[];
  readonly removePlugin: readonly Arguments[];
  addServer(entry: ServerEntry): Arguments;
  readonly removeServer: Arguments;
  /** The file that `addServer` writes to. */
  serverFile(setup: Setup): string;
  /** What is left for the person once the plugin is in. */
  readonly afterPlugin: readonly string[];
}

export function installerWithCli(cli: HostCli): Installer {
  const additions = (setup: Setup): Arguments[] =>
    setup.serverArgs
      ? [cli.addServer(serverEntry(setup, setup.serverArgs))]
      : cli.addPlugin(writePlugin(setup));

  /** The plugin and a server of its name would both load, and a read-only one would mean nothing. */
  const removals = (setup: Setup, { keepPlugin }: { keepPlugin: boolean }): Arguments[] => {
    const { plugin, pluginFolder: folder, servers } = cli.installation(setup);
    const own = servers.some(({ file, entry }) =>
      file === cli.serverFile(setup) && isOurs(entry, setup.executable)
    );
    const stays = !folder || keepPlugin && isSameFile(folder, pluginFolder(setup));
    return [
      ...stays ? [] : cli.removePlugin.slice(plugin ? 0 : 1),
      ...own ? [cli.removeServer] : [],
    ];
  };

  const instructions = (setup: Setup): string[] => [
    ...additions(setup).map((args) => `  ${shellLine([cli.program, ...args])}`),
    ...setup.serverArgs ? [] : cli.afterPlugin,
  ];

  return {
    installation: cli.installation,
    serverTables: cli.serverTables,
    hookFile: cli.hookFile,
    instructions,
    async install(setup) {
      const steps = [...removals(setup, { keepPlugin: !setup.serverArgs }), ...additions(setup)];
      await runAll(cli.program, steps, setup);
      return setup.serverArgs
        ? [`Added the papaya server to ${cli.serverFile(setup)}.`]
        : [`Installed the plugin from ${pluginFolder(setup)}.`, ...cli.afterPlugin];
    },
    uninstall: (setup) => runAll(cli.program, removals(setup, { keepPlugin: false }), setup),
  };
}

async function runAll(program: string, steps: Arguments[], { env }: Setup): Promise<void> {
  // Away from any repository, whose settings and programs must play no part.
  const cwd = "/";
  for (const args of steps) {
    const argv = [program, ...args];
    const failure = (problem: string): UserError =>
      new UserError(problem, {
        hint: `Once that is put right, run: ${shellLine(argv)}`,
        code: "host_setup_failed",
      });
    if (!findProgram(program, env, cwd)) throw failure(`${program} is not on PATH.`);
    const { exitCode, stdout, stderr } = await capture({ argv, cwd, env, timeoutMs: 60_000 });
    if (exitCode === 0) continue;
    throw failure(`${argv.slice(0, 3).join(" ")} failed: ${oneLine(stderr || stdout, 300)}`);
  }
}

/** `--env` flags, as both hosts spell them. */
export function envFlags({ env = {} }: ServerEntry): string[] {
  return Object.entries(env).flatMap(([name, value]) => ["--env", `${name}=${value}`]);
}
