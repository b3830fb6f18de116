/**
 * The conversation archive. A direct reply is encrypted for one device, so each also carries a copy
 * under a key that all the person's devices share. That key arrives wrapped around a message.
 *
 * @module
 */

import * as z from "zod/mini";
import { isRecord } from "../../lib/json.ts";
import { structured } from "../content.ts";
import { refusal, rejected } from "../refusal.ts";
import { keyText, seal, type Sealed } from "./bytes.ts";
import type { Draft } from "./vault.ts";

/** Ids are joined with colons into the authenticated data. */
const PLAIN_ID = /^[^:\p{Cc}]+$/u;

const delivery = z.object({
  v: z.literal(1),
  body: z.string(),
  history_key: z.strictObject({
    key_id: z.string().check(z.regex(PLAIN_ID)),
    epoch: z.literal(1),
    raw_key_b64: keyText,
  }),
});

type ArchiveKey = z.infer<typeof delivery>["history_key"];

export interface ArchiveRecord extends Sealed {
  key_id: string;
  epoch: number;
  aad_version: 1;
}

/** The content inside `text` if it is a wrapper, whose key is then kept; else `text`. */
export function unwrap(draft: Draft, conversation: string, text: string): string {
  const value = structured(text);
  if (!isRecord(value) || value.type !== "pacerelle.delivery") return text;
  const wrapper = delivery.safeParse(value).data;
  if (!wrapper) throw refusal("Its archive wrapper is malformed.");
  const given = wrapper.history_key;
  const held = draft.get<ArchiveKey>(["archive key", conversation]);
  if (!held) draft.set(["archive key", conversation], given);
  else if (held.key_id !== given.key_id || held.raw_key_b64 !== given.raw_key_b64) {
    throw refusal("It carries a different archive key from this conversation's.");
  }
  return wrapper.body;
}

/** `undefined` until the conversation's key is known. */
export function archiveRecord(
  draft: Draft,
  ids: { conversation: string; message: string; agent: string },
  text: string,
): ArchiveRecord | undefined {
  const key = draft.get<ArchiveKey>(["archive key", ids.conversation]);
  if (!key) return undefined;
  const { key_id, epoch, raw_key_b64 } = key;
  const parts = [ids.conversation, ids.message, ids.agent, "agent", key_id, String(epoch)];
  const unfit = parts.find((part) => !PLAIN_ID.test(part));
  if (unfit !== undefined) {
    throw rejected(
      `The id ${JSON.stringify(unfit)} cannot be used in the conversation's archive.`,
      "Check PACERELLE_AGENT_ID: ids have no colons or control characters.",
    );
  }
  const context = `pacerelle:conversation-history:v1:${parts.join(":")}`;
  return { key_id, epoch, ...seal(raw_key_b64, text, context), aad_version: 1 };
}
