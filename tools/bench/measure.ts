/**
 * Ways to take a sample. Memory figures need Linux.
 *
 * @module
 */

import { join } from "pathe";
import { sleep, systemClock } from "../../src/lib/clock.ts";
import { filesIn, readText } from "../../src/lib/files.ts";
import { launcherScript } from "../../src/lib/platform.ts";
import { EXECUTABLE, type Finished, type Machine, type RunOptions } from "../machine.ts";
import { systemProgram } from "../peers/mod.ts";
import type { Contender } from "./suite.ts";

/** How many milliseconds `work` took. */
export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** A live process's resident memory. `private` leaves out files that other processes share. */
export function residentMb(pid: number, kind: "now" | "peak" | "private" = "now"): number {
  const status = Deno.readTextFileSync(`/proc/${pid}/status`);
  const field = { now: "VmRSS", peak: "VmHWM", private: "RssAnon" }[kind];
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(status)![1]) / 1024;
}

/** The runtime collects its garbage a few times in a process's first minute. */
export function settling(): Promise<unknown> {
  return sleep(systemClock, 70_000);
}

/** How often in a second any thread of a process is woken, over the next minute. */
export async function wakeUps(pid: number): Promise<number> {
  const seconds = 60;
  const counts = (): Map<string, number> =>
    new Map(
      filesIn(`/proc/${pid}/task`).map((thread) => [
        thread,
        Number(
          /^voluntary_ctxt_switches:\s*(\d+)/m.exec(readText(`${thread}/status`) ?? "")?.[1] ?? 0,
        ),
      ]),
    );
  const before = counts();
  await sleep(systemClock, seconds * 1000);
  return counts().entries()
    .reduce((sum, [thread, count]) => sum + count - (before.get(thread) ?? 0), 0) / seconds;
}

export interface CommandOptions extends RunOptions {
  /** Throws unless the command gave the right answer. */
  check(finished: Finished): unknown;
}

/** Times a command from spawn to exit. Its peak memory comes from one further, untimed run. */
export function command(machine: Machine, args: string[], options: CommandOptions): Contender {
  let weighed = false;
  return async (round) => {
    const start = performance.now();
    const finished = await machine.run(args, options);
    const ms = performance.now() - start;
    await options.check(finished);
    if (weighed || round === 0) return { ms };

    weighed = true;
    const report = join(machine.root, "peak-memory");
    const wrapped = ["-q", "-f", "%M", "-o", report, options.program ?? EXECUTABLE, ...args];
    const program = await systemProgram("time");
    await options.check(await machine.run(wrapped, { ...options, program }));
    return { ms, mb: Number(Deno.readTextFileSync(report)) / 1024 };
  };
}

/** The least that any command of ours could cost: an empty program behind the same launcher. */
export function floor(machine: Machine): Contender {
  machine.write(join(machine.root, "floor", "empty.js"), "");
  const script = launcherScript(Deno.execPath(), "empty.js");
  return command(machine, [], {
    program: machine.write(join(machine.root, "floor", "empty"), script, 0o755),
    check({ code, stderr }) {
      if (code !== 0) throw new Error(`The empty program failed: ${stderr}`);
    },
  });
}
