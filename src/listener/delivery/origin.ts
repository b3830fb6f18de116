/**
 * What a delivery keeps of the event that asked for the work, and the events that it makes itself.
 *
 * @module
 */

import { INSTRUCTION_KIND } from "../../agent/playbook.ts";
import { isRecord } from "../../lib/json.ts";
import { eventOf, type PapayaEvent, textAt } from "../../papaya/events.ts";
import type { DeliveryRecord } from "../ledger/deliveries.ts";

const KEPT = ["work_item", "short_id", "title", "reply", "machine_task", "working_directory_hint"];

/** Never a mention or a DM, even one on a work item. */
export function isDelivered({ kind, subject = "" }: PapayaEvent): boolean {
  return kind === INSTRUCTION_KIND ||
    (/^(work_item|pull_request)\./.test(kind) && subject.startsWith("work_item:"));
}

export function aboutOf({ envelope, payload }: PapayaEvent): DeliveryRecord["about"] {
  const all = { ...envelope, ...payload };
  return Object.fromEntries(KEPT.flatMap((key) => all[key] == null ? [] : [[key, all[key]]]));
}

/** `id` is below 0, where Papaya's events never are. */
export function pullRequestEvent(
  { subject, about, link }: DeliveryRecord,
  id: number,
  what: string,
  more: object = {},
): PapayaEvent {
  const payload = { ...about, pull_request: link, ...more };
  return eventOf({ id, subject, kind: `pull_request.${what}`, reservable: true, payload })!;
}

/** Names the subject to readers of the pull request, with none of its text. */
export function reference({ about }: DeliveryRecord): string | undefined {
  const item = isRecord(about.work_item) ? about.work_item : about;
  const key = /^[\w-]{1,40}$/.exec(textAt(item, "short_id") ?? "")?.[0];
  const url = /^https:\/\/[^\s<>()]+$/.exec(textAt(item, "url") ?? "")?.[0];
  return url ? `Papaya: [${key ?? "work item"}](${url})` : key && `Papaya: ${key}`;
}
