/**
 * The terminal's end of the control channel.
 *
 * @module
 */

import { Changes } from "../../inbox/changes.ts";
import { isLocked } from "../../lib/lock.ts";
import type { World } from "../../lib/world.ts";
import { controlPath, Ledger, listenerLockPath } from "../ledger/ledger.ts";
import type { ControlAnswer, ControlRequest } from "../ledger/requests.ts";

/** `no_listener`: none is running, and the request waits for the next. */
export async function ask(
  ledgerPath: string,
  request: ControlRequest,
  { clock, signal }: Pick<World, "clock" | "signal">,
): Promise<ControlAnswer | "no_listener"> {
  using ledger = new Ledger(ledgerPath);
  const changes = new Changes(clock, controlPath(ledgerPath));
  const id = ledger.requests.add(request);
  changes.notify();
  const answer = await changes.until(() => {
    // In this order, the answer of a listener that has just ended is not missed.
    const alive = isLocked(listenerLockPath(ledgerPath));
    return ledger.requests.answerTo(id) ?? (alive ? undefined : "no_listener");
  }, { timeoutMs: Infinity, signal });
  signal.throwIfAborted();
  return answer!;
}

/** Resuming also ends the pause that follows a fault. Returns whether anything changed. */
export function setPaused(
  ledgerPath: string,
  paused: boolean,
  { clock }: Pick<World, "clock">,
): boolean {
  using ledger = new Ledger(ledgerPath);
  const endsFaultPause = !paused && (ledger.fact("pause")?.until ?? 0) > clock.now();
  if ((ledger.fact("pausedAt") !== undefined) === paused && !endsFaultPause) return false;
  if (endsFaultPause) ledger.setFact("pause", undefined);
  ledger.setFact("pausedAt", paused ? clock.now() : undefined);
  new Changes(clock, controlPath(ledgerPath)).notify();
  return true;
}
