/**
 * What the guardian runs after its owner was killed: `--reap <group>…`.
 *
 * @module
 */

import { stopTree } from "./process_tree.ts";

/** Shorter than usual, since a restarted listener is waiting for these processes to go. */
const GRACE_MS = 2000;

export async function main([, ...groups]: readonly string[]): Promise<number> {
  const leaders = groups.map(Number).filter((group) => Number.isInteger(group) && group > 1);
  await Promise.all(leaders.map((leader) => stopTree(leader, GRACE_MS)));
  return 0;
}
