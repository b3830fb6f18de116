/**
 * Work that is ours but is not running: when to reserve it, and when to say so or give it up.
 *
 * Papaya gives a work item or an instruction to its hosted agent unless a machine reserves it
 * within 12 minutes. An idle peer should get its chance first, so we reserve late.
 *
 * @module
 */

import type { Entry } from "../../ledger/queue.ts";
import type { OwedLease } from "../../ledger/leases.ts";
import { INTERRUPTED, PLAIN, type Release } from "../../retry_policy.ts";
import { isLasting } from "./settle.ts";

export const RESERVE_AFTER_MS = 8 * 60_000;
export const RESERVED_PER_SLOT = 3;
const TELL_AFTER_MS = 30 * 60_000;
const HAND_BACK_AFTER_MS = 6 * 3_600_000;

export const HELD_TOO_LONG: Release = {
  as: "handed_back",
  reason: "This machine could not get to it",
};

export type HoldStep =
  | { do: "nothing" | "tell" | "hand_back" }
  | { do: "release"; release: Release };

/** What to do about a lease that no claim is using. `entry` is its event, if that still waits. */
export function holdStep(lease: OwedLease, entry: Entry | undefined, now: number): HoldStep {
  if (lease.release) return { do: "release", release: lease.release };
  if (entry?.leaseId !== lease.sessionId) {
    return { do: "release", release: entry ? INTERRUPTED : PLAIN };
  }
  if (entry.cancelled) return { do: "nothing" };
  // It has had its chance at a slot, and the hosted agent can answer it sooner.
  if (!isLasting(lease.subject)) return { do: "release", release: INTERRUPTED };
  const heldMs = now - (entry.heldSince ?? now);
  if (heldMs >= HAND_BACK_AFTER_MS) return { do: "hand_back" };
  return { do: heldMs >= TELL_AFTER_MS && !entry.toldHeld ? "tell" : "nothing" };
}
