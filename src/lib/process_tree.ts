/**
 * Ending a process and everything that it started, by their process groups.
 *
 * @module
 */

import { sleep, systemClock, within } from "./clock.ts";
import { exists } from "./files.ts";
import { HAS_PROCESS_GROUPS, signalTree } from "./platform.ts";

/** How long processes get to leave by themselves before they are killed. */
export const STOP_GRACE_MS = 5000;
/** The part of that for a program that has been asked to leave in its own protocol. */
const LEAVE_MS = 1500;
/** Even a killed process can hang in the kernel, so this wait has an end too. */
export const KILL_WAIT_MS = 2000;

export interface Spawn {
  /** A full path. */
  program: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
  stdin: "piped" | "null";
}

/** A program that we started, with its tree. */
export interface Child {
  readonly pid: number;
  readonly status: Promise<{ code: number }>;
  readonly stdin: WritableStream<Uint8Array>;
  readonly stdout: ReadableStream<Uint8Array>;
  readonly stderr: ReadableStream<Uint8Array>;
  /** Ends what is left of the tree. `isLeaving` says that the program has been asked already. */
  stop(graceMs: number, isLeaving: boolean): Promise<void>;
}

/**
 * Deno detaches a child by forking, which copies our page tables and blocks us for 3 to 7 ms. Where
 * this program can do the detaching, a start takes a tenth of that.
 */
const SETSID = "/usr/bin/setsid";

export function spawnInGroup({ program, args, ...options }: Spawn): Child {
  const bySetsid = exists(SETSID);
  const child = new Deno.Command(bySetsid ? SETSID : program, {
    ...options,
    args: bySetsid ? [program, ...args] : args,
    clearEnv: true,
    detached: !bySetsid,
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  let isRunning = true;
  child.status.then(() => isRunning = false);
  return Object.assign(child, {
    async stop(graceMs: number, isLeaving: boolean) {
      // One that has only just started may not lead its group yet.
      while (isRunning && !signalTree(child.pid, 0)) await sleep(systemClock, 1);
      await stopTree(child.pid, graceMs, isLeaving ? child.status : undefined);
    },
  });
}

interface Listed {
  pid: number;
  parent: number;
  group: number;
  command: string;
}

/** The words of each line that `ps` prints, or `undefined` without it, as in a slim container. */
async function ps(...args: string[]): Promise<string[][] | undefined> {
  if (!HAS_PROCESS_GROUPS) return undefined;
  try {
    const { success, stdout } = await new Deno.Command("ps", { args }).output();
    if (!success) return undefined;
    const lines = new TextDecoder().decode(stdout).trim().split("\n");
    return lines.map((line) => line.trim().split(/\s+/));
  } catch {
    return undefined;
  }
}

export async function liveProcesses(): Promise<Listed[] | undefined> {
  const columns = ["pid", "ppid", "pgid", "stat", "args"].flatMap((name) => ["-o", `${name}=`]);
  return (await ps("-A", "-ww", ...columns))
    ?.filter(([, , , state]) => !state?.startsWith("Z"))
    .map(([pid, parent, group, , ...words]) => ({
      pid: +pid!,
      parent: +parent!,
      group: +group!,
      command: words.join(" "),
    }));
}

/** The process groups below `leader`. Coding agents start each shell in a group of its own. */
async function groupsUnder(leader: number): Promise<number[]> {
  const all = await liveProcesses() ?? [];
  const children = Map.groupBy(all, ({ parent }) => parent);
  const tree = new Set(all.filter(({ group }) => group === leader));
  for (const { pid } of tree) for (const child of children.get(pid) ?? []) tree.add(child);
  return [...new Set([leader, ...Array.from(tree, ({ group }) => group)])];
}

/** Whether all of `groups` ended within `ms`. */
export async function groupsEnd(groups: readonly number[], ms: number): Promise<boolean> {
  const deadline = systemClock.now() + ms;
  for (let pause = 5; groups.some((group) => signalTree(group, 0)); pause *= 2) {
    // A process that has ended takes signals until it is reaped, which in a container may be never.
    if ((await liveProcesses())?.every(({ group }) => !groups.includes(group))) break;
    const left = deadline - systemClock.now();
    if (left <= 0) return false;
    await sleep(systemClock, Math.min(pause, 250, left));
  }
  return true;
}

/**
 * Asks the tree under the group leader `leader` to end, waits, then kills what is left. `leaving`
 * is the exit of a leader that has been asked already, and should not be cut short.
 */
export async function stopTree(
  leader: number,
  graceMs = STOP_GRACE_MS,
  leaving?: Promise<unknown>,
): Promise<void> {
  if (!signalTree(leader, 0)) return;
  const groups = await groupsUnder(leader);
  const leaveMs = leaving ? Math.min(LEAVE_MS, graceMs / 2) : 0;
  if (leaving) await within(systemClock, leaveMs, leaving);
  for (const group of groups) signalTree(group, "SIGTERM");
  if (await groupsEnd(groups, graceMs - leaveMs)) return;
  const survivors = [...groups, ...await groupsUnder(leader)];
  for (const group of survivors) signalTree(group, "SIGKILL");
  await groupsEnd(survivors, KILL_WAIT_MS);
}

/**
 * Ends whatever has `variable`, as NAME=value, in its environment. Once a program has died, nothing
 * else ties it to the process groups that it started.
 */
export async function stopMarked(variable: string, graceMs = STOP_GRACE_MS): Promise<void> {
  const listed = await ps("axeww", "-o", "pgid=", "-o", "command=") ?? [];
  const groups = listed.filter((words) => words.includes(variable)).map(([group]) => Number(group));
  await Promise.all(
    [...new Set(groups)].filter((group) => group > 1).map((group) => stopTree(group, graceMs)),
  );
}
