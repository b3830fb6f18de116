/**
 * Whether an event is work for this machine. Asked when it arrives, and again before it runs,
 * since the playbook, the flags and its age can all change while it waits.
 *
 * @module
 */

import { isStale, playFor, whyNotOurs } from "../../../agent/playbook.ts";
import { duration, oneLine } from "../../../lib/text.ts";
import { isOwnEvent, type PapayaEvent, textAt } from "../../../papaya/events.ts";
import type { Policy } from "../../dependencies.ts";

export type Triage =
  | { run: true; guidance: string }
  /** Without a reason it is not worth a line. */
  | { run: false; reason?: string };

export async function triage(
  event: PapayaEvent,
  ageMs: number | undefined,
  policy: Policy,
): Promise<Triage> {
  // It goes on with work that was taken.
  if (isOwnEvent(event.id)) return { run: true, guidance: textAt(event.payload, "guidance") ?? "" };
  const { action, guidance } = playFor(event, await policy.playbook());
  if (action === "ignore") return { run: false };
  if (action === "acknowledge") return { run: false, reason: "acknowledged" };
  const reason = whyNotOurs(event, policy.recipient) ??
    (isStale(event.kind, ageMs, policy.maxAgeMs) ? `stale (${duration(ageMs!)} old)` : undefined) ??
    whyNotAllowed(event, policy.allowFrom) ??
    await policy.filter?.(event);
  return reason ? { run: false, reason } : { run: true, guidance };
}

/** By id alone, because anyone can choose a display name. */
function whyNotAllowed(event: PapayaEvent, allowFrom: readonly string[]): string | undefined {
  const id = textAt(event.envelope, "actor", "id");
  if (allowFrom.length === 0 || (id && allowFrom.includes(id.toLowerCase()))) return undefined;
  return `not allowed (--allow-from lacks ${id ? oneLine(id, 80) : "a sender, and none is named"})`;
}
