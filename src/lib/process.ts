/**
 * The one way that we run another program: its own process group or Job Object, output in chunks.
 *
 * A run ends when the program does, not when its pipes close, and nothing that it started in its
 * group outlives it. Of a program that we talk to, nothing in any other group does either.
 *
 * @module
 */

import { sleep, systemClock } from "./clock.ts";
import type { Env } from "./env.ts";
import { messageOf, UserError } from "./errors.ts";
import type { Guardian } from "./guardian.ts";
import { findProgram, HAS_PROCESS_GROUPS } from "./platform.ts";
import { type Child, spawnInGroup, STOP_GRACE_MS, stopMarked } from "./process_tree.ts";
import { isParsedByCmd } from "./shell.ts";

export interface ProcessOptions {
  argv: readonly string[];
  cwd: string;
  /** The child's whole environment. */
  env: Env;
  /**
   * Without it, stdin is the null device. A stream is for a program that we talk to: its end,
   * which must also come when `signal` aborts, gives the program a moment to leave by itself.
   */
  stdin?: string | ReadableStream<string>;
  /** Stops the whole tree: SIGTERM, a grace period, SIGKILL. */
  signal?: AbortSignal;
  /** @default STOP_GRACE_MS */
  graceMs?: number;
  guardian?: Pick<Guardian, "watch">;
  onStart?(pid: number): void;
  /** Called if the program ends before anyone asks it to stop. */
  onExit?(): void;
  onOutput?(text: string, stream: "stdout" | "stderr"): void;
}

/** A process that left our group may hold the pipes open for ever. */
const DRAIN_MS = 2000;

/** Marks the descendants of a program that we talk to. */
const TREE_VARIABLE = "PAPAYA_PROCESS_TREE";

/**
 * Holds a program back until its process group is on record, since we may be killed at any moment.
 * The arguments pass through as they are: the shell parses only this line.
 */
const GATE = 'read -r _ && exec "$0" "$@"';

/** The full path of a program. Throws `cannot_start` if there is none. */
export function requireProgram(name: string, env: Env, cwd: string): string {
  const path = findProgram(name, env, cwd);
  if (path && isParsedByCmd(path) && cwd.startsWith("//")) {
    // It would say so on stderr, and carry on in the Windows folder.
    throw new UserError(`cmd.exe cannot run "${name}" in ${cwd}, a folder on the network.`, {
      hint: "Use a folder on this machine, or a program that is an .exe.",
      code: "cannot_start",
    });
  }
  if (path) return path;
  const where = /[\\/]/.test(name)
    ? `is not an executable file, seen from ${cwd}`
    : "is not on PATH";
  throw cannotStart(`The command "${name}" ${where}.`);
}

function cannotStart(message: string, cause?: unknown): UserError {
  const hint = "Install it, or correct the command.";
  return new UserError(message, { hint, code: "cannot_start", cause });
}

async function spawn({ argv, cwd, env, stdin }: ProcessOptions, gated: boolean): Promise<Child> {
  const [name = ""] = argv;
  const gate = gated ? ["/bin/sh", "-c", stdin === undefined ? `${GATE} </dev/null` : GATE] : [];
  const [program, ...args] = [...gate, requireProgram(name, env, cwd), ...argv.slice(1)];
  const defined = Object.entries(env).filter((pair): pair is [string, string] => pair[1] != null);
  const start = HAS_PROCESS_GROUPS
    ? spawnInGroup
    : (await import("./windows/spawn.entry.ts")).spawnInJob;
  try {
    return await start({
      program: program!,
      args,
      cwd,
      env: Object.fromEntries(defined),
      stdin: stdin === undefined && !gated ? "null" : "piped",
    });
  } catch (error) {
    throw cannotStart(`The command "${name}" could not start (${messageOf(error)}).`, error);
  }
}

async function feed(
  pipe: WritableStream<Uint8Array>,
  input: string | ReadableStream<string>,
  gated: boolean,
): Promise<void> {
  const writer = pipe.getWriter();
  const encoder = new TextEncoder();
  if (gated) await writer.write(encoder.encode("\n"));
  for await (const text of typeof input === "string" ? [input] : input) {
    await writer.write(encoder.encode(text));
  }
  await writer.close();
}

/** Resolves with the exit status, 128 plus the signal if one ended it. Throws `cannot_start`. */
export async function runProcess(options: ProcessOptions): Promise<number> {
  const { signal, stdin, onOutput } = options;
  const gated = options.guardian !== undefined && HAS_PROCESS_GROUPS;
  const mark = typeof stdin === "object" ? crypto.randomUUID() : undefined;
  const env = mark ? { ...options.env, [TREE_VARIABLE]: mark } : options.env;
  const child = await spawn({ ...options, env }, gated);
  using watched = options.guardian?.watch(child.pid);
  const readers = { stdout: child.stdout.getReader(), stderr: child.stderr.getReader() };
  const drained = Promise.all((["stdout", "stderr"] as const).map(async (stream) => {
    const decoder = new TextDecoder();
    for (let read; !(read = await readers[stream].read()).done;) {
      onOutput?.(decoder.decode(read.value, { stream: true }), stream);
    }
  }));

  const stopAsked = Promise.withResolvers<void>();
  const stop = (): void => stopAsked.resolve();
  if (signal?.aborted) stop();
  signal?.addEventListener("abort", stop);
  try {
    options.onStart?.(child.pid);
    await watched?.told;
    if (gated || stdin !== undefined) {
      // A program need not read its input.
      feed(child.stdin, stdin ?? "", gated).then(() => mark && stop(), () => {});
    }
    await Promise.race([child.status, stopAsked.promise, drained.then(() => child.status)]);
    if (!signal?.aborted) options.onExit?.();
  } finally {
    signal?.removeEventListener("abort", stop);
    await child.stop(options.graceMs ?? STOP_GRACE_MS, mark !== undefined);
    // After a stop, the grace has been used up.
    if (mark) await stopMarked(`${TREE_VARIABLE}=${mark}`, signal?.aborted ? 0 : options.graceMs);
  }

  const waiting = new AbortController();
  await Promise.race([drained, sleep(systemClock, DRAIN_MS, waiting.signal)]);
  waiting.abort();
  await Promise.all([readers.stdout.cancel(), readers.stderr.cancel()]);
  return (await child.status).code;
}

export interface Captured {
  exitCode: number;
  stdout: string;
  stderr: string;
}

/** Runs a program that prints little, such as `git`, and stops it after `timeoutMs` (30 s). */
export async function capture(
  { timeoutMs = 30_000, ...options }: Omit<ProcessOptions, "onOutput"> & { timeoutMs?: number },
): Promise<Captured> {
  const output = { stdout: "", stderr: "" };
  const late = new AbortController();
  const cancel = systemClock.after(timeoutMs, () => late.abort());
  try {
    const exitCode = await runProcess({
      ...options,
      signal: options.signal ? AbortSignal.any([options.signal, late.signal]) : late.signal,
      onOutput: (text, stream) => output[stream] += text,
    });
    return { exitCode, ...output };
  } finally {
    cancel();
  }
}
