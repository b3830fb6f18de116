/**
 * Each program carries its own plugin, so the one that hosts run must be the one to write it.
 *
 * @module
 */

import { variable } from "../lib/env.ts";
import { runProcess } from "../lib/process.ts";
import * as self from "../lib/self.ts";
import type { World } from "../lib/world.ts";
import { isNewer, versionOf } from "./versions.ts";

/** The program that hosts run, if it is newer than this one, as after an update and an old `npx`. */
export function newerProgram(world: World): string | undefined {
  const program = self.lastingExecutable(world);
  if (program === self.ownExecutable()) return undefined;
  return isNewer(versionOf(program) ?? "", self.VERSION) ? program : undefined;
}

/** Has `program` write its plugin into the hosts that have ours, and returns its exit status. */
export function refreshPluginWith(
  program: string,
  world: World,
  { quiet = false } = {},
): Promise<number> {
  const { env, cwd, signal } = world;
  return runProcess({
    argv: [program, "update", "--plugin-only"],
    cwd,
    env: { ...env, PAPAYA_AGENT_BIN: variable(env, "PAPAYA_AGENT_BIN") ?? program },
    signal,
    onOutput: (text, stream) => quiet && stream === "stdout" || world[stream].write(text),
  });
}
