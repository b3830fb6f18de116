/**
 * Starts a program on Windows as a process group would hold it elsewhere: out of reach of our
 * terminal's Ctrl-C, and in one piece with all that it starts.
 *
 * @module
 */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { Writable } from "node:stream";
import { sleep, systemClock, within } from "../clock.ts";
import { nativePath } from "../paths.ts";
import { type Child, KILL_WAIT_MS, type Spawn } from "../process_tree.ts";
import { JobObject } from "./job_object.ts";
import { openOutputPipe } from "./output_pipe.ts";

export async function spawnInJob({ program, args, cwd, env, stdin }: Spawn): Promise<Child> {
  using starting = new DisposableStack();
  const stdout = starting.use(await openOutputPipe());
  const stderr = starting.use(await openOutputPipe());
  // `Deno.Command` cannot give it a hidden console of its own. Its `detached` gives it none, and
  // each program that it runs would then open a window.
  const child = spawn(nativePath(program), args, {
    cwd: nativePath(cwd),
    env,
    windowsHide: true,
    stdio: [stdin === "piped" ? "pipe" : "ignore", stdout.fd, stderr.fd],
  });
  if (child.pid === undefined) throw (await once(child, "error"))[0];
  using unheld = new DisposableStack();
  unheld.defer(() => child.kill());
  const job = starting.use(new JobObject(child.pid));
  unheld.move();
  const held = starting.move();
  const status = once(child, "exit").then(([code]) => ({ code: code ?? 1 }));
  return {
    pid: child.pid,
    status,
    get stdin() {
      return Writable.toWeb(child.stdin!);
    },
    stdout: stdout.readable,
    stderr: stderr.readable,
    // Windows has no signal that asks a program to end.
    async stop(graceMs, isLeaving) {
      using _ = held;
      if (isLeaving) await within(systemClock, graceMs, status);
      job.terminate();
      const deadline = systemClock.now() + KILL_WAIT_MS;
      while (!job.isEmpty && systemClock.now() < deadline) await sleep(systemClock, 5);
    },
  };
}
