/**
 * Group messages: one AES key for each epoch, which members send us over their direct sessions.
 *
 * @module
 */

import * as z from "zod/mini";
import { tryParse } from "../../lib/json.ts";
import { maybeText } from "../../lib/schema.ts";
import { refusal } from "../refusal.ts";
import { fromBase64, keyText, seal, toBytes, toText, unseal } from "./bytes.ts";
import type { Draft } from "./vault.ts";

const ALGORITHM = "AES-256-GCM";
const MESSAGE = "pacerelle.group.message";

const keyName = {
  conversation_id: z.string(),
  key_id: z.string().check(z.minLength(1)),
  epoch: z.int().check(z.gte(1)),
};
const header = { ...keyName, v: z.literal(1), alg: z.literal(ALGORITHM) };

/** A key as the gateway lists it: encrypted for us by a member. */
export const keyEnvelope = z.object({
  ...keyName,
  sender_id: z.string(),
  sender_device_id: maybeText,
  envelope_b64: z.string(),
});

const openedEnvelope = z.object({
  ...header,
  type: z.literal("pacerelle.group.sender_key"),
  raw_key_b64: keyText,
});

const groupMessage = z.object({
  ...header,
  type: z.literal(MESSAGE),
  iv_b64: z.string(),
  ciphertext_b64: z.string(),
});

export type KeyEnvelope = z.infer<typeof keyEnvelope>;
export type GroupMessage = z.infer<typeof groupMessage>;
export type KeyName = Pick<KeyEnvelope, keyof typeof keyName>;
export type GroupKey = KeyName & { raw_key_b64: string };

const contextOf = ({ conversation_id, key_id, epoch }: KeyName): string =>
  `pacerelle:group-message:v1:${conversation_id}:${key_id}:${epoch}`;

const sameKey = (a: KeyName, b: KeyName): boolean =>
  a.conversation_id === b.conversation_id && a.key_id === b.key_id && a.epoch === b.epoch;

const keysOf = (draft: Draft, conversation: string): GroupKey[] =>
  draft.get<GroupKey[]>(["group keys", conversation]) ?? [];

export function heldKey(draft: Draft, name: KeyName): GroupKey | undefined {
  return keysOf(draft, name.conversation_id).find((key) => sameKey(key, name));
}

export function newestKey(draft: Draft, conversation: string): GroupKey | undefined {
  return keysOf(draft, conversation).toSorted((a, b) => a.epoch - b.epoch).at(-1);
}

/** `opened` is what `envelope` decrypted to. */
export function keepKey(draft: Draft, envelope: KeyEnvelope, opened: string): void {
  const key = openedEnvelope.safeParse(tryParse(opened)).data;
  if (!key || !sameKey(key, envelope)) throw refusal("It does not hold the key that it names.");
  draft.set(["group keys", key.conversation_id], [...keysOf(draft, key.conversation_id), key]);
}

export function parseGroupMessage(conversation: string, payload: string): GroupMessage {
  const message = groupMessage.safeParse(tryParse(toText(fromBase64(payload)))).data;
  if (message?.conversation_id === conversation) return message;
  throw refusal("It is not a group message of this conversation.");
}

export function decryptInGroup(key: GroupKey, message: GroupMessage): string {
  const text = unseal(key.raw_key_b64, message, contextOf(key));
  if (text === undefined) throw refusal("It cannot be decrypted with the group's key.");
  return text;
}

export function encryptInGroup(key: GroupKey, text: string): string {
  const { conversation_id, key_id, epoch } = key;
  const message: GroupMessage = {
    type: MESSAGE,
    v: 1,
    alg: ALGORITHM,
    conversation_id,
    key_id,
    epoch,
    ...seal(key.raw_key_b64, text, contextOf(key)),
  };
  return toBytes(JSON.stringify(message)).toBase64();
}
