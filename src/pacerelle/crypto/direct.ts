/**
 * Direct messages: one Signal session for each person, conversation and device.
 *
 * @module
 */

import * as signal from "@signalapp/libsignal-client";
import { messageOf } from "../../lib/errors.ts";
import type { Peer } from "../messages.ts";
import { refusal, rejected } from "../refusal.ts";
import { type Bytes, fromBase64, toBytes, toText, verificationCode } from "./bytes.ts";
import { SIGNAL_DEVICE } from "./own_keys.ts";
import { SignalStore } from "./signal_store.ts";
import type { Draft, Name } from "./vault.ts";

export interface DirectOptions {
  agentId: string;
  trustedKeys: readonly string[];
  onIdentityChange(peer: Peer, verificationCode: string): void;
  onSessionStarted(): void;
}

/** The first byte of a payload. These are Pacerelle's numbers, not libsignal's. */
const FIRST_MESSAGE = 1;
const LATER_MESSAGE = 2;

/** The names are ours alone. JSON keeps two peers apart whatever their ids contain. */
const addressOf = ({ user, conversation, device }: Peer): signal.ProtocolAddress =>
  signal.ProtocolAddress.new(JSON.stringify([user, conversation, device]), SIGNAL_DEVICE);

/** Marks a device that goes on with a session begun before frames named devices. */
const sharesSession = (peer: Peer): Name => ["shares session", addressOf(peer).name()];
const deviceless = (peer: Peer): signal.ProtocolAddress =>
  addressOf({ ...peer, device: undefined });

export class DirectCipher {
  readonly #options: DirectOptions;
  readonly #self: signal.ProtocolAddress;

  constructor(options: DirectOptions) {
    this.#options = options;
    this.#self = signal.ProtocolAddress.new(`agent:${options.agentId}`, SIGNAL_DEVICE);
  }

  async decrypt(draft: Draft, peer: Peer, payload: string): Promise<string> {
    const store = new SignalStore(draft, this.#options.trustedKeys);
    const bytes = fromBase64(payload);
    try {
      const { text, shared } = await this.#open(store, peer, bytes[0], bytes.subarray(1));
      draft.set(sharesSession(peer), shared || undefined);
      if (store.startedSession) this.#options.onSessionStarted();
      return toText(text);
    } catch (error) {
      if (!store.untrustedKey) throw refusal(`It cannot be decrypted: ${messageOf(error)}.`, error);
      this.#options.onIdentityChange(peer, verificationCode(store.untrustedKey));
      throw refusal("The sender's identity key has changed.", error);
    }
  }

  async #open(
    store: SignalStore,
    peer: Peer,
    tag: number | undefined,
    body: Bytes,
  ): Promise<{ text: Bytes; shared?: true }> {
    const own = addressOf(peer);
    if (tag === FIRST_MESSAGE) {
      const message = signal.PreKeySignalMessage.deserialize(body);
      const stores = [store, store, store, store, store] as const;
      return { text: await signal.signalDecryptPreKey(message, own, this.#self, ...stores) };
    }
    if (tag !== LATER_MESSAGE) throw new Error("it is not a Signal message");
    const message = signal.SignalMessage.deserialize(body);
    try {
      return { text: await signal.signalDecrypt(message, own, this.#self, store, store) };
    } catch (error) {
      const older = deviceless(peer);
      if (peer.device === undefined || !store.hasSession(older)) throw error;
      const text = await signal.signalDecrypt(message, older, this.#self, store, store);
      return { text, shared: true };
    }
  }

  async encrypt(draft: Draft, peer: Peer, text: string): Promise<string> {
    const store = new SignalStore(draft, this.#options.trustedKeys);
    const address = draft.get(sharesSession(peer)) ? deviceless(peer) : addressOf(peer);
    if (!store.hasSession(address)) {
      throw rejected(
        `There is no encrypted session with ${peer.user} in ${peer.conversation}.`,
        "Only a person can start one: reply to a message of theirs by its sourceMessageId.",
      );
    }
    const message = await signal.signalEncrypt(toBytes(text), address, this.#self, store, store);
    const body = message.serialize();
    const payload = new Uint8Array(body.length + 1);
    const isFirst = message.type() === signal.CiphertextMessageType.PreKey;
    payload[0] = isFirst ? FIRST_MESSAGE : LATER_MESSAGE;
    payload.set(body, 1);
    return payload.toBase64();
  }
}
