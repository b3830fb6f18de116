/**
 * The conversation archive. A direct reply is encrypted for one device, so each also carries a copy
 * under a key that all the person's devices share. That key arrives wrapped around a message.
 *
 * Whoever supplies a key can read what it seals. So each is kept with the identity key behind it,
 * and is used only for replies to the user or group that it came from.
 *
 * @module
 */

import * as z from "zod/mini";
import { isRecord } from "../../lib/json.ts";
import { structured } from "../content.ts";
import { badFrame, toolError } from "../errors.ts";
import type { PeerKey } from "../messages.ts";
import { keyText, seal, type Sealed } from "./bytes.ts";
import type { KeyTransaction, RecordName } from "./key_store.ts";
import type { Trust } from "./trust.ts";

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

export type ArchiveKey = z.infer<typeof delivery>["history_key"];

interface ArchiveRecord extends Sealed {
  key_id: string;
  epoch: number;
  aad_version: 1;
}

/** A conversation, and the user or group there. */
interface Audience {
  conversation: string;
  to: string;
}

interface SuppliedKey extends ArchiveKey {
  supplier?: PeerKey;
}

const MOST_SUPPLIERS = 50;

const nameOf = ({ conversation, to }: Audience): RecordName => ["archive keys", conversation, to];
const heldFor = (keys: KeyTransaction, audience: Audience): SuppliedKey[] =>
  keys.get<SuppliedKey[]>(nameOf(audience)) ?? [];
const suppliedBy = (key: PeerKey | undefined) => ({ supplier }: SuppliedKey): boolean =>
  supplier?.verification_code === key?.verification_code;

export function keepArchiveKey(
  keys: KeyTransaction,
  audience: Audience,
  given: SuppliedKey,
  trust: Trust,
): void {
  const all = heldFor(keys, audience);
  const held = all.find(suppliedBy(given.supplier));
  if (held?.key_id === given.key_id && held.raw_key_b64 === given.raw_key_b64) return;
  // A group goes on with the key of a member who has since reinstalled.
  if (held && !(held.supplier && trust.levelOf(held.supplier) === "replaced")) {
    throw badFrame("It carries a different archive key from this conversation's.");
  }
  keys.set(
    nameOf(audience),
    [...all.filter((each) => each !== held), given].slice(-MOST_SUPPLIERS),
  );
}

/** The content inside `text` and the key around it, if it is a wrapper; else `text`. */
export function unwrap(text: string): { body: string; history_key?: ArchiveKey } {
  const value = structured(text);
  if (!isRecord(value) || value.type !== "pacerelle.delivery") return { body: text };
  const wrapper = delivery.safeParse(value).data;
  if (!wrapper) throw badFrame("Its archive wrapper is malformed.");
  return wrapper;
}

/** The key that `recipient` supplied, or else one from a key that is trusted. */
export function archiveKeyFor(
  keys: KeyTransaction,
  audience: Audience,
  recipient: PeerKey | undefined,
  trust: Trust,
): ArchiveKey | undefined {
  const all = heldFor(keys, audience);
  return all.find(suppliedBy(recipient)) ??
    all.findLast(({ supplier }) => !supplier || trust.levelOf(supplier) === "trusted");
}

export function archiveRecord(
  { key_id, epoch, raw_key_b64 }: ArchiveKey,
  ids: { conversation: string; message: string; agent: string },
  text: string,
): ArchiveRecord {
  const parts = [ids.conversation, ids.message, ids.agent, "agent", key_id, String(epoch)];
  const unfit = parts.find((part) => !PLAIN_ID.test(part));
  if (unfit !== undefined) {
    throw toolError(
      `The id ${JSON.stringify(unfit)} cannot be used in the conversation's archive.`,
      "Check PACERELLE_AGENT_ID: ids have no colons or control characters.",
    );
  }
  const aad = `pacerelle:conversation-history:v1:${parts.join(":")}`;
  return { key_id, epoch, ...seal(raw_key_b64, text, aad), aad_version: 1 };
}
