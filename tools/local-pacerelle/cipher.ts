// deno-lint-ignore-file require-await -- libsignal calls the stores and expects promises.
/**
 * The cryptography of a person's device. It shares no code with the product, so that a mistake on
 * one side does not cancel out on the other.
 *
 * @module
 */

import * as signal from "@signalapp/libsignal-client";
import type { Bundle } from "./gateway.ts";

/** One end of one Signal session. Payloads are base64, with their tag byte. */
export interface Cipher {
  start(bundle: Bundle): Promise<void>;
  encrypt(text: string): Promise<string>;
  decrypt(payload: string): Promise<string>;
}

export const utf8 = (text: string): Uint8Array<ArrayBuffer> => new TextEncoder().encode(text);
export const textOf = (bytes: BufferSource): string =>
  new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);

const AGENT = signal.ProtocolAddress.new("agent", 1);
const PERSON = signal.ProtocolAddress.new("person", 1);

export interface SavedCipher {
  identity?: string;
  session?: string;
}

export class LibsignalCipher extends signal.IdentityKeyStore implements Cipher {
  readonly #identity: signal.PrivateKey;
  #session: signal.SessionRecord | null;

  constructor({ identity, session }: SavedCipher = {}) {
    super();
    this.#identity = identity
      ? signal.PrivateKey.deserialize(Uint8Array.fromBase64(identity))
      : signal.PrivateKey.generate();
    this.#session = session
      ? signal.SessionRecord.deserialize(Uint8Array.fromBase64(session))
      : null;
  }

  save(): SavedCipher {
    const [identity, session] = [this.#identity, this.#session]
      .map((record) => record?.serialize().toBase64());
    return { identity, session };
  }

  async start(bundle: Bundle): Promise<void> {
    const curveKey = (text: string): signal.PublicKey =>
      signal.PublicKey.deserialize(Uint8Array.fromBase64(text));
    const keys = signal.PreKeyBundle.new(
      bundle.registration_id,
      bundle.device_id,
      bundle.prekey_id ?? null,
      bundle.prekey_public ? curveKey(bundle.prekey_public) : null,
      bundle.signed_prekey_id,
      curveKey(bundle.signed_prekey_public),
      Uint8Array.fromBase64(bundle.signed_prekey_signature),
      curveKey(bundle.identity_key),
      bundle.kyber_prekey_id,
      signal.KEMPublicKey.deserialize(Uint8Array.fromBase64(bundle.kyber_prekey_public)),
      Uint8Array.fromBase64(bundle.kyber_prekey_signature),
    );
    await signal.processPreKeyBundle(keys, AGENT, PERSON, this, this);
  }

  async encrypt(text: string): Promise<string> {
    const message = await signal.signalEncrypt(utf8(text), AGENT, PERSON, this, this);
    const tag = message.type() === signal.CiphertextMessageType.PreKey ? 1 : 2;
    return (await new Blob([Uint8Array.of(tag), message.serialize()]).bytes()).toBase64();
  }

  async decrypt(payload: string): Promise<string> {
    const bytes = Uint8Array.fromBase64(payload);
    if (bytes[0] !== 2) throw new Error(`An agent's reply has the tag ${bytes[0]}.`);
    const message = signal.SignalMessage.deserialize(bytes.subarray(1));
    return textOf(await signal.signalDecrypt(message, AGENT, PERSON, this, this));
  }

  getSession = async () => this.#session;
  getExistingSessions = async () => [this.#session!];
  saveSession = async (_: unknown, record: signal.SessionRecord) => void (this.#session = record);
  getIdentityKey = async () => this.#identity;
  getLocalRegistrationId = async () => 1;
  getIdentity = async () => null;
  isTrustedIdentity = async () => true;
  saveIdentity = async () => signal.IdentityChange.NewOrUnchanged;
}

export interface Sealed {
  iv_b64: string;
  ciphertext_b64: string;
}

/** An AES-256-GCM key on WebCrypto, as a browser would use it. */
export class SharedKey {
  readonly id = crypto.randomUUID();
  readonly #raw = crypto.getRandomValues(new Uint8Array(32));
  readonly base64: string = this.#raw.toBase64();
  readonly #key = crypto.subtle.importKey("raw", this.#raw, "AES-GCM", false, [
    "encrypt",
    "decrypt",
  ]);

  async seal(text: string, context: string): Promise<Sealed> {
    const iv = crypto.getRandomValues(new Uint8Array(12));
    const algorithm = { name: "AES-GCM", iv, additionalData: utf8(context) };
    const sealed = await crypto.subtle.encrypt(algorithm, await this.#key, utf8(text));
    return { iv_b64: iv.toBase64(), ciphertext_b64: new Uint8Array(sealed).toBase64() };
  }

  async open({ iv_b64, ciphertext_b64 }: Sealed, context: string): Promise<string> {
    const iv = Uint8Array.fromBase64(iv_b64);
    const algorithm = { name: "AES-GCM", iv, additionalData: utf8(context) };
    const sealed = Uint8Array.fromBase64(ciphertext_b64);
    return textOf(await crypto.subtle.decrypt(algorithm, await this.#key, sealed));
  }
}

/** Encrypts or decrypts a file, which has a key of its own and no additional data. */
export async function cryptFile(
  operation: "encrypt" | "decrypt",
  { key_b64, iv_b64 }: { key_b64: string; iv_b64: string },
  bytes: Uint8Array<ArrayBuffer>,
): Promise<Uint8Array<ArrayBuffer>> {
  const [raw, iv] = [Uint8Array.fromBase64(key_b64), Uint8Array.fromBase64(iv_b64)];
  const key = await crypto.subtle.importKey("raw", raw, "AES-GCM", false, [operation]);
  return new Uint8Array(await crypto.subtle[operation]({ name: "AES-GCM", iv }, key, bytes));
}
