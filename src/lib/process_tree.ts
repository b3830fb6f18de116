/**
 * Ending a process and everything that it started.
 *
 * @module
 */

import { sleep, systemClock } from "./clock.ts";
import { isWindows, signalTree } from "./platform.ts";

/** How long processes get to leave by themselves before they are killed. */
export const STOP_GRACE_MS = 5000;
/** A killed process that nobody reaps stays listed for ever, so this wait has an end too. */
export const KILL_WAIT_MS = 2000;

/** The process groups below `leader`. Coding agents start each shell in a group of its own. */
async function groupsUnder(leader: number): Promise<number[]> {
  const groups = new Set([leader]);
  if (isWindows) return [...groups];
  const args = ["-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="];
  let listing = "";
  try {
    listing = new TextDecoder().decode((await new Deno.Command("ps", { args }).output()).stdout);
  } catch {
    // A slim container has no ps. The leader's own group is still stopped.
  }
  const rows = listing.split("\n").map((line) => line.trim().split(/\s+/).map(Number));
  const children = Map.groupBy(rows, ([, parent]) => parent);
  const members = rows.filter(([, , group]) => group === leader);
  for (const [pid, , group] of members) {
    groups.add(group!);
    members.push(...(children.get(pid) ?? []).filter(([, , inner]) => inner !== leader));
  }
  return [...groups];
}

/** Whether all of `groups` ended within `ms`. */
export async function groupsEnd(groups: readonly number[], ms: number): Promise<boolean> {
  const deadline = systemClock.now() + ms;
  while (groups.some((group) => signalTree(group, 0))) {
    if (systemClock.now() >= deadline) return false;
    await sleep(systemClock, 10);
  }
  return true;
}

/** Asks the tree under the group leader `leader` to end, waits, then kills what is left. */
export async function stopTree(leader: number, graceMs = STOP_GRACE_MS): Promise<void> {
  if (!signalTree(leader, 0)) return;
  const groups = await groupsUnder(leader);
  for (const group of groups) signalTree(group, "SIGTERM");
  if (await groupsEnd(groups, graceMs)) return;
  const survivors = [...groups, ...await groupsUnder(leader)];
  for (const group of survivors) signalTree(group, "SIGKILL");
  await groupsEnd(survivors, KILL_WAIT_MS);
}
