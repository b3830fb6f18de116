/**
 * A message as the gateway delivers it.
 *
 * @module
 */

import * as z from "zod/mini";
import { isRecord, isTooDeep } from "../../lib/json.ts";
import { firstProblem, lenient } from "../../lib/schema.ts";
import { MOST_DEPTH } from "../content.ts";
import { digest } from "../crypto/bytes.ts";
import { badFrame } from "../errors.ts";
import { groupTarget, wireId } from "../messages.ts";

const MOST_PAYLOAD_CHARACTERS = 16 * 2 ** 20;

const messageFrame = z.object({
  id: wireId,
  from: wireId,
  from_device_id: lenient(wireId),
  to: lenient(z.string()),
  conversation_id: wireId,
  payload_b64: z.string(),
  encrypted: z.catch(z.boolean(), false),
  reply_to_message_id: lenient(wireId),
  attachments: z.catch(z.array(z.unknown()), []),
});

export type Frame = z.infer<typeof messageFrame>;

export function parseFrame(value: unknown): Frame {
  const { data, error } = messageFrame.safeParse(value);
  if (!data) throw badFrame(`The frame is malformed (${firstProblem(error)}).`);
  if (data.payload_b64.length > MOST_PAYLOAD_CHARACTERS) throw badFrame("It is over 16 MiB.");
  // Replies to that name go to the group, with a copy under any archive key that it supplied.
  if (data.from.startsWith(groupTarget(""))) throw badFrame("Its sender is named like a group.");
  if (isTooDeep(data.attachments, MOST_DEPTH)) {
    throw badFrame("Its attachments are nested too deep.");
  }
  return data;
}

export function isGroupFrame(frame: Frame): boolean {
  return frame.to === groupTarget(frame.conversation_id);
}

/** Equal for a frame and its replay, in whatever order the gateway writes their members. */
export function fingerprintOf(frame: Frame): string {
  return digest(JSON.stringify({ ...frame, attachments: withSortedKeys(frame.attachments) }));
}

function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.keys(value).sort().map((k) => [k, withSortedKeys(value[k])]));
}
