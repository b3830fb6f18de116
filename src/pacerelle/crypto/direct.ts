/**
 * Direct messages: one Signal session for each person, conversation and device.
 *
 * @module
 */

import * as signal from "@signalapp/libsignal-client";
import { messageOf } from "../../lib/errors.ts";
import { badFrame, isStoreFault, toolError } from "../errors.ts";
import { addressName, type Peer, type PeerKey } from "../messages.ts";
import { type BrokenSessions, REPAIR_HINT } from "./broken_sessions.ts";
import { type Bytes, fromBase64, toBytes, toText } from "./bytes.ts";
import type { KeyTransaction, RecordName } from "./key_store.ts";
import { SIGNAL_DEVICE } from "./prekeys.ts";
import { SignalStore } from "./signal_store.ts";
import type { Trust } from "./trust.ts";

export interface DirectOptions {
  agentId: string;
  trust: Trust;
  brokenSessions: BrokenSessions;
  onSessionStarted(): void;
}

/** The first byte of a payload. These are Pacerelle's numbers, not libsignal's. */
const PREKEY_MESSAGE = 1;
const SIGNAL_MESSAGE = 2;
/** A session takes three or four. */
const MOST_KEY_RECORDS = 100_000;

const addressOf = (peer: Peer): signal.ProtocolAddress =>
  signal.ProtocolAddress.new(addressName(peer), SIGNAL_DEVICE);

/** Marks a device that goes on with a session begun before frames named devices. */
const sharesSession = (peer: Peer): RecordName => ["shares session", addressName(peer)];
const deviceless = (peer: Peer): Peer => ({ ...peer, device: undefined });

/** The peer under whose address `peer`'s session is kept. */
const sessionOwner = (keys: KeyTransaction, peer: Peer): Peer =>
  keys.get(sharesSession(peer)) ? deviceless(peer) : peer;

export class DirectCipher {
  readonly #options: DirectOptions;
  readonly #self: signal.ProtocolAddress;

  constructor(options: DirectOptions) {
    this.#options = options;
    this.#self = signal.ProtocolAddress.new(`agent:${options.agentId}`, SIGNAL_DEVICE);
  }

  #store(keys: KeyTransaction, { user }: Peer): SignalStore {
    return new SignalStore(
      keys,
      (code) => this.#options.trust.levelOf({ peer: user, verification_code: code }) === "trusted",
    );
  }

  async decrypt(
    keys: KeyTransaction,
    peer: Peer,
    payload: string,
  ): Promise<{ text: string; sender: PeerKey }> {
    const { trust, brokenSessions, onSessionStarted } = this.#options;
    const store = this.#store(keys, peer);
    const { text, owner } = await this.#open(keys, store, peer, fromBase64(payload))
      .catch((error) => {
        if (isStoreFault(error)) throw error;
        const change = store.keyChange;
        if (!change) throw badFrame(`It cannot be decrypted: ${messageOf(error)}.`, error);
        trust.noteChange(peer, change.code, change.replaces);
        throw badFrame("The sender's identity key has changed.", error);
      });
    if (store.startedSession && keys.savedCount > MOST_KEY_RECORDS) {
      throw badFrame("This agent has as many sessions as it can hold.");
    }
    const code = store.pinnedCode(addressOf(owner))!;
    if (!trust.admit(peer, code)) throw badFrame("The sender's key was replaced or distrusted.");
    if (owner !== peer) keys.set(sharesSession(peer), true);
    else if (keys.get(sharesSession(peer))) keys.delete(sharesSession(peer));
    for (const each of new Set([peer, owner])) brokenSessions.noteWorking(each);
    if (store.startedSession) onSessionStarted();
    return { text: toText(text), sender: { peer: peer.user, verification_code: code } };
  }

  async #open(
    keys: KeyTransaction,
    store: SignalStore,
    peer: Peer,
    payload: Bytes,
  ): Promise<{ text: Bytes; owner: Peer }> {
    const [tag, body] = [payload[0], payload.subarray(1)];
    if (tag === PREKEY_MESSAGE) {
      const message = signal.PreKeySignalMessage.deserialize(body);
      const stores = [store, store, store, store, store] as const;
      const text = await signal.signalDecryptPreKey(
        message,
        addressOf(peer),
        this.#self,
        ...stores,
      );
      return { text, owner: peer };
    }
    if (tag !== SIGNAL_MESSAGE) throw new Error("it is not a Signal message");
    const message = signal.SignalMessage.deserialize(body);
    let failure: unknown = new Error("this agent has no session with that device");
    for (const owner of peer.device === undefined ? [peer] : [peer, deviceless(peer)]) {
      const address = addressOf(owner);
      if (!store.hasSession(address)) continue;
      try {
        const text = await signal.signalDecrypt(message, address, this.#self, store, store);
        return { text, owner };
      } catch (error) {
        // Both of these show that the session itself works.
        if (store.keyChange || isDuplicate(error)) throw error;
        failure = error;
      }
    }
    this.#options.brokenSessions.noteUndecryptable(sessionOwner(keys, peer), payload);
    throw failure;
  }

  /** `recipient` is the key that can read it. Whether that key should is the caller's to check. */
  async encrypt(
    keys: KeyTransaction,
    peer: Peer,
    text: string,
  ): Promise<{ payload: string; recipient: PeerKey }> {
    const store = this.#store(keys, peer);
    const owner = sessionOwner(keys, peer);
    const address = addressOf(owner);
    const broken = this.#options.brokenSessions.get(owner);
    if (broken) throw toolError(`Nothing was sent to ${peer.user}. ${broken.reason}`, REPAIR_HINT);
    const code = store.hasSession(address) && store.pinnedCode(address);
    if (!code) {
      throw toolError(
        `There is no encrypted session with ${peer.user} in ${peer.conversation}.`,
        "Only a person can start one: reply to a message of theirs by its sourceMessageId.",
      );
    }
    const message = await signal.signalEncrypt(toBytes(text), address, this.#self, store, store);
    const body = message.serialize();
    const payload = new Uint8Array(body.length + 1);
    const isFirst = message.type() === signal.CiphertextMessageType.PreKey;
    payload[0] = isFirst ? PREKEY_MESSAGE : SIGNAL_MESSAGE;
    payload.set(body, 1);
    return { payload: payload.toBase64(), recipient: { peer: peer.user, verification_code: code } };
  }
}

function isDuplicate(error: unknown): boolean {
  return signal.LibSignalErrorBase.is(error, signal.ErrorCode.DuplicatedMessage);
}
