/**
 * The agent's identity, and the prekeys with which people start a session with it.
 *
 * An old prekey is never deleted unused, since a first message that names it may still be queued.
 *
 * @module
 */

import * as signal from "@signalapp/libsignal-client";
import { randomInt } from "node:crypto";
import { fromBase64, verificationCode } from "./bytes.ts";
import type { Draft, Name } from "./vault.ts";

export interface Identity {
  privateKey: string;
  registrationId: number;
  nextKeyId: number;
}

export interface OneTimeKey {
  prekey_id: number;
  public_key: string;
}

const ONE_TIME_KEYS = 50;
export const SIGNAL_DEVICE = 1;
const IDENTITY: Name = ["identity"];

export function identityOf(draft: Draft): Identity | undefined {
  return draft.get<Identity>(IDENTITY);
}

export function createIdentity(draft: Draft): void {
  const identity: Identity = {
    privateKey: signal.PrivateKey.generate().serialize().toBase64(),
    registrationId: randomInt(1, 16380),
    nextKeyId: randomInt(1, 1e9),
  };
  draft.set(IDENTITY, identity);
}

export function identityKey(draft: Draft): signal.PrivateKey {
  return signal.PrivateKey.deserialize(fromBase64(identityOf(draft)!.privateKey));
}

export function ownVerificationCode(draft: Draft): string {
  return verificationCode(identityKey(draft).getPublicKey().serialize());
}

function takeKeyId(draft: Draft): number {
  const identity = identityOf(draft)!;
  draft.set(IDENTITY, { ...identity, nextKeyId: identity.nextKeyId + 1 });
  return identity.nextKeyId;
}

/** Makes a signed prekey and a Kyber prekey, and returns what the gateway publishes. */
export function createBundle(draft: Draft, now: number): Record<string, unknown> {
  const identity = identityKey(draft);
  const id = takeKeyId(draft);
  const curve = signal.PrivateKey.generate();
  const curveSignature = identity.sign(curve.getPublicKey().serialize());
  const kyber = signal.KEMKeyPair.generate();
  const kyberSignature = identity.sign(kyber.getPublicKey().serialize());
  const records = {
    "signed prekey": signal.SignedPreKeyRecord
      .new(id, now, curve.getPublicKey(), curve, curveSignature),
    "kyber prekey": signal.KyberPreKeyRecord.new(id, now, kyber, kyberSignature),
  };
  for (const [kind, record] of Object.entries(records)) {
    draft.set([kind, id], record.serialize().toBase64());
  }
  return {
    registration_id: identityOf(draft)!.registrationId,
    device_id: SIGNAL_DEVICE,
    identity_key: identity.getPublicKey().serialize().toBase64(),
    signed_prekey_id: id,
    signed_prekey_public: curve.getPublicKey().serialize().toBase64(),
    signed_prekey_signature: curveSignature.toBase64(),
    kyber_prekey_id: id,
    kyber_prekey_public: kyber.getPublicKey().serialize().toBase64(),
    kyber_prekey_signature: kyberSignature.toBase64(),
    protocol_features: ["history-v1"],
  };
}

export function createOneTimeKeys(draft: Draft): OneTimeKey[] {
  return Array.from({ length: ONE_TIME_KEYS }, () => {
    const id = takeKeyId(draft);
    const key = signal.PrivateKey.generate();
    setOneTimeKey(draft, id, key.serialize().toBase64());
    return { prekey_id: id, public_key: key.getPublicKey().serialize().toBase64() };
  });
}

type Batch = Record<number, string | undefined>;

/** Neighbours share a record, because every start adds more and reads them all. */
const batchOf = (id: number): Name => ["one-time prekeys", Math.floor(id / ONE_TIME_KEYS)];

export function oneTimeKey(draft: Draft, id: number): string | undefined {
  return draft.get<Batch>(batchOf(id))?.[id];
}

/** `undefined` deletes it. */
export function setOneTimeKey(draft: Draft, id: number, key: string | undefined): void {
  draft.set(batchOf(id), { ...draft.get<Batch>(batchOf(id)), [id]: key });
}
