/**
 * An event from the agent's stream.
 *
 * Only the id is required: a field of the wrong type counts as absent, so that one odd event
 * cannot stop the stream.
 *
 * @module
 */

import { parseTimestamp } from "../lib/clock.ts";
import { isRecord, numberOf, valueAt } from "../lib/json.ts";

export interface PapayaEvent {
  readonly id: number;
  readonly kind: string;
  readonly subject: string | undefined;
  readonly reservable: boolean;
  readonly holdOffMs: number;
  readonly occurredAt: number | undefined;
  readonly payload: Record<string, unknown>;
  /** As it arrived, with unknown fields and exact numbers. */
  readonly envelope: Record<string, unknown>;
}

/** The non-blank string at `path` inside `value`. */
export function textAt(value: unknown, ...path: string[]): string | undefined {
  const found = valueAt(value, ...path);
  return typeof found === "string" && found.trim() ? found : undefined;
}

/** `undefined` for an envelope with no usable id. */
export function eventOf(envelope: unknown): PapayaEvent | undefined {
  if (!isRecord(envelope)) return undefined;
  const id = numberOf(envelope.id);
  if (id === undefined || !Number.isSafeInteger(id)) return undefined;
  return {
    id,
    kind: textAt(envelope, "kind") ?? "",
    subject: textAt(envelope, "subject"),
    reservable: envelope.reservable === true,
    holdOffMs: Math.max(0, numberOf(envelope.hold_off_ms) ?? 0),
    occurredAt: parseTimestamp(textAt(envelope, "occurred_at")),
    payload: isRecord(envelope.payload) ? envelope.payload : {},
    envelope,
  };
}

/** Whether the listener made the event itself, to follow a pull request through. */
export function isOwnEvent(id: number): boolean {
  return id < 0;
}

export function workItemIdOf(event: PapayaEvent): string | undefined {
  return /^work_item:(.+)/.exec(event.subject ?? "")?.[1] ??
    textAt(event.payload, "work_item", "id");
}

/** What the person wrote, or failing that the title of what it is about. */
export function triggerTextOf({ payload }: PapayaEvent): string | undefined {
  return ["text", "instruction", "objective", "note", "summary"]
    .map((key) => textAt(payload, key)).find(Boolean) ?? textAt(payload, "work_item", "title");
}

/** The news that a lease was taken or has ended. */
export interface LeaseNotice {
  readonly subject: string;
  readonly holderSession: string | undefined;
  /** Why it ended: `holder`, `declined`, `expired`, `revoked` or `human`. Absent when taken. */
  readonly reason: string | undefined;
}

export function leaseNoticeOf(event: PapayaEvent): LeaseNotice | undefined {
  const released = event.kind === "subject.released";
  if (!released && event.kind !== "subject.reserved") return undefined;
  const subject = textAt(event.payload, "subject") ?? event.subject;
  if (!subject) return undefined;
  return {
    subject,
    holderSession: textAt(event.payload, "holder", "session_id"),
    reason: released ? textAt(event.payload, "reason") ?? "unknown" : undefined,
  };
}
