/**
 * Group messages: one AES key for each epoch, which members send us over their direct sessions.
 *
 * @module
 */

import * as z from "zod/mini";
import { TAG_BYTES } from "../../lib/gcm.ts";
import { tryParse } from "../../lib/json.ts";
import { lenient } from "../../lib/schema.ts";
import { badFrame } from "../errors.ts";
import { type PeerKey, wireId } from "../messages.ts";
import { fromBase64, keyText, seal, toBytes, toText, unseal } from "./bytes.ts";
import type { KeyTransaction } from "./key_store.ts";

const ALGORITHM = "AES-256-GCM";
const MESSAGE = "pacerelle.group.message";
const KEYS_KEPT = 200;

const keyName = {
  conversation_id: z.string(),
  key_id: wireId,
  epoch: z.int().check(z.gte(1)),
};
const header = { ...keyName, v: z.literal(1), alg: z.literal(ALGORITHM) };

/** A key as the gateway lists it: encrypted for us by a member. */
export const keyEnvelope = z.object({
  ...keyName,
  sender_id: wireId,
  sender_device_id: lenient(wireId),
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
export type GroupKey = KeyName & { raw_key_b64: string; supplier?: PeerKey };

const aadOf = ({ conversation_id, key_id, epoch }: KeyName): string =>
  `pacerelle:group-message:v1:${conversation_id}:${key_id}:${epoch}`;

export const sameKey = (a: KeyName, b: KeyName): boolean =>
  a.conversation_id === b.conversation_id && a.key_id === b.key_id && a.epoch === b.epoch;

type Keys = Pick<KeyTransaction, "get">;

/** Lowest epoch first. */
const keysOf = (keys: Keys, conversation: string): GroupKey[] =>
  (keys.get<GroupKey[]>(["group keys", conversation]) ?? []).toSorted((a, b) => a.epoch - b.epoch);

export function heldKey(keys: Keys, name: KeyName): GroupKey | undefined {
  return keysOf(keys, name.conversation_id).find((key) => sameKey(key, name));
}

export function newestKey(keys: Keys, conversation: string): GroupKey | undefined {
  return keysOf(keys, conversation).at(-1);
}

/** Whether it is neither held nor older than all that are kept. An envelope opens only once. */
export function isWanted(keys: Keys, name: KeyName): boolean {
  const oldest = keysOf(keys, name.conversation_id).at(-KEYS_KEPT);
  return !heldKey(keys, name) && name.epoch > (oldest?.epoch ?? 0);
}

/** `opened` is what `envelope` decrypted to. */
export function keepKey(
  keys: KeyTransaction,
  envelope: KeyEnvelope,
  opened: { text: string; sender: PeerKey },
): void {
  const key = openedEnvelope.safeParse(tryParse(opened.text)).data;
  if (!key || !sameKey(key, envelope)) throw badFrame("It does not hold the key that it names.");
  const held = [...keysOf(keys, key.conversation_id), { ...key, supplier: opened.sender }];
  keys.set(["group keys", key.conversation_id], held.slice(-KEYS_KEPT));
}

export function parseGroupMessage(conversation: string, payload: string): GroupMessage {
  const message = groupMessage.safeParse(tryParse(toText(fromBase64(payload)))).data;
  if (message?.conversation_id === conversation) return message;
  throw badFrame("It is not a group message of this conversation.");
}

export function decryptInGroup(key: GroupKey, message: GroupMessage): string {
  const text = unseal(key.raw_key_b64, message, aadOf(key));
  if (text === undefined) throw badFrame("It cannot be decrypted with the group's key.");
  return text;
}

/** Names a ciphertext, however the JSON and base64 around it are spelt. */
export function authenticationTag({ ciphertext_b64 }: GroupMessage): string {
  return fromBase64(ciphertext_b64).subarray(-TAG_BYTES).toBase64();
}

export function encryptInGroup(key: GroupKey, text: string): { payload: string; tag: string } {
  const { conversation_id, key_id, epoch } = key;
  const message: GroupMessage = {
    type: MESSAGE,
    v: 1,
    alg: ALGORITHM,
    conversation_id,
    key_id,
    epoch,
    ...seal(key.raw_key_b64, text, aadOf(key)),
  };
  return { payload: toBytes(JSON.stringify(message)).toBase64(), tag: authenticationTag(message) };
}
