/**
 * The agent's identity, and the prekeys with which people start a session with it.
 *
 * A first message names the prekeys that it used, and may wait at the gateway for as long as we are
 * away. So a signed prekey outlives its publication, and an unused one-time key is never deleted.
 *
 * @module
 */

import * as signal from "@signalapp/libsignal-client";
import { randomInt } from "node:crypto";
import { fromBase64, verificationCode } from "./bytes.ts";
import type { KeyTransaction, RecordName } from "./key_store.ts";

interface Identity {
  privateKey: string;
  registrationId: number;
  nextKeyId: number;
}

export interface OneTimeKey {
  prekey_id: number;
  public_key: string;
}

export interface Bundle {
  signed_prekey_id: number;
  [field: string]: unknown;
}

/** Private keys by id. Neighbours share a record, because every start adds more. */
type Batch = Record<number, string | undefined>;

export const SIGNAL_DEVICE = 1;
const BATCH_SIZE = 50;
const DAY_MS = 86_400_000;
const ROTATION_MS = 7 * DAY_MS;
const RETIRED_KEPT_MS = 90 * DAY_MS;
const IDENTITY: RecordName = ["identity"];
const SIGNED_IDS: RecordName = ["signed prekey ids"];
/** When each signed prekey was first known to be off the gateway. */
const RETIRED: RecordName = ["retired prekeys"];

export function identityOf(keys: Pick<KeyTransaction, "get">): Identity | undefined {
  return keys.get<Identity>(IDENTITY);
}

export function createIdentity(keys: KeyTransaction): void {
  const identity: Identity = {
    privateKey: signal.PrivateKey.generate().serialize().toBase64(),
    registrationId: randomInt(1, 16380),
    nextKeyId: randomInt(1, 1e9),
  };
  keys.set(IDENTITY, identity);
  // These were signed by an identity that has been lost.
  for (const id of signedPrekeyIds(keys)) deleteSignedPrekey(keys, id);
}

export function identityKey(keys: Pick<KeyTransaction, "get">): signal.PrivateKey {
  return signal.PrivateKey.deserialize(fromBase64(identityOf(keys)!.privateKey));
}

export function ownVerificationCode(keys: Pick<KeyTransaction, "get">): string {
  return verificationCode(identityKey(keys).getPublicKey().serialize());
}

/** Reserves `count` ids, and returns the first. */
export function takeKeyIds(keys: KeyTransaction, count: number): number {
  const identity = identityOf(keys)!;
  keys.set(IDENTITY, { ...identity, nextKeyId: identity.nextKeyId + count });
  return identity.nextKeyId;
}

/** Oldest first. They are listed in a record, since finding them means reading every session. */
function signedPrekeyIds(keys: KeyTransaction): number[] {
  const listed = keys.get<number[]>(SIGNED_IDS);
  if (listed) return listed;
  const found = keys.names("signed prekey").map(([, id]) => Number(id)).sort((a, b) => a - b);
  keys.set(SIGNED_IDS, found);
  return found;
}

type SignedPrekeys = [curve: signal.SignedPreKeyRecord, kyber: signal.KyberPreKeyRecord];

function newestSignedPrekeys(keys: KeyTransaction): SignedPrekeys | undefined {
  const id = signedPrekeyIds(keys).at(-1) ?? 0;
  const curve = keys.get<string>(["signed prekey", id]);
  const kyber = keys.get<string>(["kyber prekey", id]);
  if (!curve || !kyber) return undefined;
  return [
    signal.SignedPreKeyRecord.deserialize(fromBase64(curve)),
    signal.KyberPreKeyRecord.deserialize(fromBase64(kyber)),
  ];
}

function createSignedPrekeys(keys: KeyTransaction, now: number): SignedPrekeys {
  const id = takeKeyIds(keys, 1);
  const sign = (key: signal.PrivateKey | signal.KEMKeyPair): Uint8Array<ArrayBuffer> =>
    identityKey(keys).sign(key.getPublicKey().serialize());
  const [key, pair] = [signal.PrivateKey.generate(), signal.KEMKeyPair.generate()];
  const curve = signal.SignedPreKeyRecord.new(id, now, key.getPublicKey(), key, sign(key));
  const kyber = signal.KyberPreKeyRecord.new(id, now, pair, sign(pair));
  keys.set(["signed prekey", id], curve.serialize().toBase64());
  keys.set(["kyber prekey", id], kyber.serialize().toBase64());
  keys.set(SIGNED_IDS, [...signedPrekeyIds(keys), id]);
  return [curve, kyber];
}

/** What the gateway should publish. Its signed and Kyber prekeys are new if a rotation is due. */
export function currentBundle(keys: KeyTransaction, now: number): Bundle {
  const newest = newestSignedPrekeys(keys);
  const fresh = newest && Math.abs(now - newest[0].timestamp()) < ROTATION_MS;
  const [curve, kyber] = fresh ? newest : createSignedPrekeys(keys, now);
  return {
    registration_id: identityOf(keys)!.registrationId,
    device_id: SIGNAL_DEVICE,
    identity_key: identityKey(keys).getPublicKey().serialize().toBase64(),
    signed_prekey_id: curve.id(),
    signed_prekey_public: curve.publicKey().serialize().toBase64(),
    signed_prekey_signature: curve.signature().toBase64(),
    kyber_prekey_id: kyber.id(),
    kyber_prekey_public: kyber.publicKey().serialize().toBase64(),
    kyber_prekey_signature: kyber.signature().toBase64(),
    protocol_features: ["history-v1"],
  };
}

/** Call it once the gateway has taken `published`: only then does the others' time start to run. */
export function retireSignedPrekeys(keys: KeyTransaction, published: Bundle, now: number): void {
  const before = keys.get<Record<number, number>>(RETIRED) ?? {};
  const retired: typeof before = {};
  for (const id of signedPrekeyIds(keys)) {
    if (id === published.signed_prekey_id) continue;
    const since = before[id] ?? now;
    if (now - since > RETIRED_KEPT_MS) deleteSignedPrekey(keys, id);
    else retired[id] = since;
  }
  if (JSON.stringify(retired) !== JSON.stringify(before)) keys.set(RETIRED, retired);
}

function deleteSignedPrekey(keys: KeyTransaction, id: number): void {
  keys.set(SIGNED_IDS, signedPrekeyIds(keys).filter((each) => each !== id));
  keys.delete(["signed prekey", id]);
  keys.delete(["kyber prekey", id]);
  for (const use of keys.names("kyber use")) if (use[1] === id) keys.delete(use);
}

/** Publish them at most once: a key that two people were given opens only one first message. */
export function createOneTimeKeys(keys: KeyTransaction): OneTimeKey[] {
  const first = takeKeyIds(keys, BATCH_SIZE);
  return Array.from({ length: BATCH_SIZE }, (_, offset) => {
    const key = signal.PrivateKey.generate();
    setOneTimeKey(keys, first + offset, key.serialize().toBase64());
    return { prekey_id: first + offset, public_key: key.getPublicKey().serialize().toBase64() };
  });
}

const batchOf = (id: number): RecordName => ["one-time prekeys", Math.floor(id / BATCH_SIZE)];

export function oneTimeKey(keys: KeyTransaction, id: number): string | undefined {
  return keys.get<Batch>(batchOf(id))?.[id];
}

/** `undefined` deletes it. */
export function setOneTimeKey(keys: KeyTransaction, id: number, key: string | undefined): void {
  const batch = { ...keys.get<Batch>(batchOf(id)), [id]: key };
  if (Object.values(batch).some(Boolean)) keys.set(batchOf(id), batch);
  else keys.delete(batchOf(id));
}
