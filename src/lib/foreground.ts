/**
 * Running a program in our place: it has our input and output, gets our signals, and its exit
 * status is ours. Deno has no `exec`.
 *
 * @module
 */

import type { Env } from "./env.ts";
import { isWindows } from "./platform.ts";

/** `program` is a full path. Resolves with 128 plus the signal if one ended it. */
export async function runInForeground(
  [program, ...args]: readonly [string, ...string[]],
  { cwd, env }: { cwd: string; env: Env },
): Promise<number> {
  // A terminal sends these to the whole group, and a second Ctrl-C often means more than the first.
  const typed: Deno.Signal[] = isWindows ? ["SIGINT", "SIGBREAK"] : ["SIGINT", "SIGQUIT"];
  const sent: Deno.Signal[] = isWindows ? [] : ["SIGTERM", "SIGHUP", "SIGUSR2"];
  const atTerminal = isWindows ||
    [Deno.stdin, Deno.stdout, Deno.stderr].some((each) => each.isTerminal());
  for (const signal of [...typed, ...sent]) {
    Deno.addSignalListener(signal, () => {
      try {
        if (!atTerminal || sent.includes(signal)) child.kill(signal);
      } catch {
        // It has just ended.
      }
    });
  }
  const defined = Object.entries(env).filter((pair): pair is [string, string] => pair[1] != null);
  const child = new Deno.Command(program, {
    args,
    cwd,
    env: Object.fromEntries(defined),
    clearEnv: true,
  }).spawn();
  return (await child.status).code;
}
