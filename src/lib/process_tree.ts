/**
 * Ending a process and everything that it started.
 *
 * @module
 */

import { sleep, systemClock, within } from "./clock.ts";
import { HAS_PROCESS_GROUPS, signalTree } from "./platform.ts";

/** How long processes get to leave by themselves before they are killed. */
export const STOP_GRACE_MS = 5000;
/** The part of that for a program that has been asked to leave in its own protocol. */
const LEAVE_MS = 1500;
/** Even a killed process can hang in the kernel, so this wait has an end too. */
const KILL_WAIT_MS = 2000;

interface Listed {
  pid: number;
  parent: number;
  group: number;
  command: string;
}

/** The processes that are alive, or `undefined` where there is no `ps`, as in a slim container. */
export async function liveProcesses(): Promise<Listed[] | undefined> {
  if (!HAS_PROCESS_GROUPS) return undefined;
  const args = [
    "-A",
    "-o",
    "pid=",
    "-o",
    "ppid=",
    "-o",
    "pgid=",
    "-o",
    "stat=",
    "-o",
    "args=",
    "-ww",
  ];
  try {
    const { success, stdout } = await new Deno.Command("ps", { args }).output();
    if (!success) return undefined;
    return new TextDecoder().decode(stdout).trim().split("\n")
      .map((line) => line.trim().split(/\s+/))
      .filter(([, , , state]) => !state?.startsWith("Z"))
      .map(([pid, parent, group, , ...words]) => ({
        pid: +pid!,
        parent: +parent!,
        group: +group!,
        command: words.join(" "),
      }));
  } catch {
    return undefined;
  }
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
