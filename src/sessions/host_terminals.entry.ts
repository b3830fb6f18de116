/**
 * Finding the terminal programs that a session may be shown in.
 *
 * A host with a daemon keeps our pass-through running, and calls no hook, for a minute after the
 * person has quit. The end of its terminal program is the only sign.
 *
 * @module
 */

import type { Host } from "../hosts/host.ts";
import { liveProcesses } from "../lib/process_tree.ts";

/** Their process ids. None if no daemon started us, or if that cannot be told. */
export async function terminalsOf(
  daemon: NonNullable<Host["daemon"]>,
  cwd: string,
): Promise<number[]> {
  const all = await liveProcesses() ?? [];
  const byPid = new Map(all.map((each) => [each.pid, each]));
  // A launcher such as npx may stand between the daemon and us.
  let ancestor = byPid.get(Deno.ppid);
  while (ancestor && !daemon.program.test(ancestor.command)) ancestor = byPid.get(ancestor.parent);
  if (!ancestor || !daemon.server.test(ancestor.command)) return [];
  return all
    .filter(({ command }) => daemon.program.test(command) && !daemon.server.test(command))
    .map(({ pid }) => pid).filter((pid) => (directoryOf(pid) ?? cwd) === cwd);
}

/** Only Linux tells this cheaply. Elsewhere, every terminal of the host may be ours. */
function directoryOf(pid: number): string | undefined {
  try {
    return Deno.readLinkSync(`/proc/${pid}/cwd`);
  } catch {
    return undefined;
  }
}
