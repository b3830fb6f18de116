/**
 * Takes frames from the gateway into the inbox, in order.
 *
 * A message is acknowledged only once it is on disk, with the keys that opened it. A repeat is
 * acknowledged again and nothing more. A bad frame is reported and left with the gateway, and holds
 * up no other. While the store cannot be written, all wait.
 *
 * @module
 */

import type { Inbox } from "../../inbox/inbox.ts";
import { backoffMs } from "../../lib/backoff.ts";
import { sleep } from "../../lib/clock.ts";
import { isRecord, tryParse } from "../../lib/json.ts";
import type { World } from "../../lib/world.ts";
import { readContent } from "../content.ts";
import { keepArchiveKey, unwrap } from "../crypto/archive.ts";
import { digest, fromBase64, toText } from "../crypto/bytes.ts";
import type { DirectCipher } from "../crypto/direct.ts";
import { authenticationTag, decryptInGroup, parseGroupMessage } from "../crypto/groups.ts";
import type { KeyStore, KeyTransaction } from "../crypto/key_store.ts";
import type { Trust } from "../crypto/trust.ts";
import type { Diagnostics } from "../diagnostics.ts";
import { badFrame, isStoreFault } from "../errors.ts";
import { groupTarget, type Incoming, type PeerKey, WIDGET_RESPONSE, wireId } from "../messages.ts";
import type { Targets } from "../targets.ts";
import { AwaitingKeys } from "./awaiting_keys.ts";
import type { Connection } from "./connection.ts";
import { fingerprintOf, type Frame, isGroupFrame, parseFrame } from "./frame.ts";
import type { GroupKeys } from "./group_keys.ts";

export interface ReceiverOptions {
  inbox: Inbox<Incoming>;
  keyStore: KeyStore;
  direct: DirectCipher;
  groupKeys: GroupKeys;
  trust: Trust;
  targets: Targets;
  diagnostics: Diagnostics;
  connection: Pick<Connection, "notify" | "requestReplay">;
  world: Pick<World, "clock" | "signal">;
  encrypted: boolean;
}

interface Decrypted {
  text: string;
  /** In a group, this is who supplied the group's key. */
  sender?: PeerKey;
  groupTag?: string;
}

type Decryptor = (keys: KeyTransaction) => Decrypted | Promise<Decrypted>;

const MOST_QUEUED_CHARACTERS = 64 * 2 ** 20;
/** What a frame is counted as, besides its payload. */
const FRAME_OVERHEAD = 1024;

const sizeOf = (frame: Frame): number => frame.payload_b64.length + FRAME_OVERHEAD;

export class Receiver {
  readonly #options: ReceiverOptions;
  readonly #awaitingKeys: AwaitingKeys;
  #queue: Frame[] = [];
  #queuedCharacters = 0;
  #draining = false;
  /** Once one frame has been dropped, so are all after it, until the gateway starts again. */
  #overflowed = false;

  constructor(options: ReceiverOptions) {
    this.#options = options;
    this.#awaitingKeys = new AwaitingKeys({
      ...options,
      onReady: (frames) => {
        this.#queue = frames.concat(this.#queue);
        for (const frame of frames) this.#queuedCharacters += sizeOf(frame);
        this.#drain();
      },
    });
  }

  /** A new socket starts again with the oldest unacknowledged message. */
  noteReplay(): void {
    this.#overflowed = false;
  }

  take(text: string): void {
    const { diagnostics, trust } = this.#options;
    const value = tryParse(text);
    if (!isRecord(value)) return;
    const idAt = (field: string): string | undefined => wireId.safeParse(value[field]).data;
    try {
      if (value.type === "MSG") this.#enqueue(parseFrame(value));
      const peer = value.type === "IDENTITY_CHANGED" && (idAt("user_id") ?? idAt("agent_id"));
      if (peer) trust.noteNotice(peer);
    } catch (error) {
      diagnostics.refused({ id: idAt("id") ?? digest(text).slice(0, 16) }, error);
    }
  }

  #enqueue(frame: Frame): void {
    this.#overflowed ||= this.#queuedCharacters > MOST_QUEUED_CHARACTERS;
    if (this.#overflowed) return;
    this.#queue.push(frame);
    this.#queuedCharacters += sizeOf(frame);
    this.#drain();
  }

  async #drain(): Promise<void> {
    if (this.#draining) return;
    this.#draining = true;
    for (let frame; (frame = this.#queue.shift());) {
      await this.#receiveWhenStoreAllows(frame);
      this.#queuedCharacters -= sizeOf(frame);
    }
    this.#draining = false;
    if (this.#overflowed) this.#options.connection.requestReplay();
  }

  async #receiveWhenStoreAllows(frame: Frame): Promise<void> {
    const { diagnostics, world: { clock, signal } } = this.#options;
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        await this.#receive(frame);
        return diagnostics.recovered("store");
      } catch (error) {
        if (!isStoreFault(error)) return diagnostics.refused(frame, error);
        diagnostics.failed("store", error);
        await sleep(clock, backoffMs(failures, { firstMs: 250, longestMs: 5000 }), signal);
      }
    }
  }

  async #receive(frame: Frame): Promise<void> {
    const { inbox, diagnostics, connection } = this.#options;
    const fingerprint = fingerprintOf(frame);
    let known = inbox.recognise(frame.id, fingerprint);
    // Format 1 stored the fingerprint of the frame as it was written.
    if (known === "different") known = inbox.recognise(frame.id, digest(JSON.stringify(frame)));
    if (known === "different") throw badFrame("A different message already has its id.");
    if (known === "new") {
      const decrypt = this.#decryptorFor(frame);
      if (!decrypt) return;
      await this.#store(frame, fingerprint, decrypt);
    } else inbox.assertPresent();
    diagnostics.accepted(frame.id);
    const { from: to, id: message_id, conversation_id } = frame;
    connection.notify({ type: "ACK_READ", to, message_id, conversation_id });
  }

  /** `undefined` if the frame has been set to wait for its group's key. */
  #decryptorFor(frame: Frame): Decryptor | undefined {
    const { encrypted, direct, groupKeys } = this.#options;
    const { conversation_id: conversation, payload_b64: payload } = frame;
    if (frame.encrypted !== encrypted) {
      throw badFrame(
        encrypted
          ? "It is not encrypted, so anyone on the way could have written it."
          : "It is encrypted, and --no-e2ee is on.",
      );
    }
    if (!encrypted) return () => ({ text: toText(fromBase64(payload)) });
    if (!isGroupFrame(frame)) {
      const peer = { user: frame.from, conversation, device: frame.from_device_id };
      return (keys) => direct.decrypt(keys, peer, payload);
    }
    const message = parseGroupMessage(conversation, payload);
    const key = !this.#awaitingKeys.wouldOvertake(message) && groupKeys.held(message);
    if (!key) return void this.#awaitingKeys.add(frame, message);
    const text = decryptInGroup(key, message);
    return () => ({ text, sender: key.supplier, groupTag: authenticationTag(message) });
  }

  async #store(frame: Frame, fingerprint: string, decrypt: Decryptor): Promise<void> {
    const { inbox, keyStore, groupKeys, trust, targets } = this.#options;
    const { id, conversation_id, from, from_device_id, encrypted } = frame;
    const to = isGroupFrame(frame) ? groupTarget(conversation_id) : from;
    await keyStore.transaction(async (keys) => {
      const decrypted = await decrypt(keys);
      if (!encrypted) return decrypted;
      const { body, history_key } = unwrap(decrypted.text);
      const audience = { conversation: conversation_id, to };
      if (history_key) {
        keepArchiveKey(keys, audience, { ...history_key, supplier: decrypted.sender }, trust);
      }
      return { ...decrypted, text: body };
    }, ({ text, sender, groupTag }) => {
      if (groupTag) groupKeys.useOnce(groupTag);
      const body: Incoming = {
        conversation_id,
        from,
        from_device_id,
        reply_target: to,
        encrypted,
        unverified_key: trust.ifUnverified(sender),
        reply_to_message_id: frame.reply_to_message_id ?? null,
        ...readContent(text, frame.attachments),
      };
      const kind = body.widget_response ? WIDGET_RESPONSE : undefined;
      inbox.add({ id, fingerprint, topic: conversation_id, kind, body });
      targets.note(body);
    });
  }
}
