/**
 * Takes frames from the gateway into the inbox.
 *
 * A message is acknowledged only once it is on disk, with the keys that opened it. A repeat is
 * acknowledged again and nothing more. A frame that fails is reported and left with the gateway,
 * and holds up no other.
 *
 * @module
 */

import * as z from "zod/mini";
import type { Inbox } from "../../inbox/inbox.ts";
import { backoffMs } from "../../lib/backoff.ts";
import type { Clock } from "../../lib/clock.ts";
import { isRecord, tryParse } from "../../lib/json.ts";
import { firstProblem, lenient } from "../../lib/schema.ts";
import { readContent } from "../content.ts";
import { unwrap } from "../crypto/archive.ts";
import { digest, fromBase64, toText } from "../crypto/bytes.ts";
import type { DirectCipher } from "../crypto/direct.ts";
import { decryptInGroup, parseGroupMessage } from "../crypto/groups.ts";
import type { Draft, Vault } from "../crypto/vault.ts";
import { groupTarget, type Incoming, WIDGET_RESPONSE } from "../messages.ts";
import { isRefusal, refusal } from "../refusal.ts";
import type { Reports } from "../reports.ts";
import type { Targets } from "../targets.ts";
import type { Keyring } from "./keyring.ts";

export interface ReceiverOptions {
  inbox: Inbox<Incoming>;
  vault: Vault;
  direct: DirectCipher;
  keyring: Keyring;
  targets: Targets;
  reports: Reports;
  clock: Clock;
  encrypted: boolean;
  notify(frame: unknown): void;
}

const MOST_PAYLOAD_CHARACTERS = 16 * 2 ** 20;
/** More than this many are left to the gateway's next replay. */
const MOST_RETRIES = 100;

const id = z.string().check(z.minLength(1), z.maxLength(1024));

const messageFrame = z.object({
  id,
  from: id,
  from_device_id: lenient(id),
  to: lenient(z.string()),
  conversation_id: id,
  payload_b64: z.string(),
  encrypted: z.catch(z.boolean(), false),
  reply_to_message_id: lenient(id),
  attachments: z.catch(z.array(z.unknown()), []),
});

type Frame = z.infer<typeof messageFrame>;

const inGroup = (frame: Frame): boolean => frame.to === groupTarget(frame.conversation_id);

export class Receiver {
  readonly #options: ReceiverOptions;
  /** Frames in one lane keep their order. A group has its own, since it may wait for a key. */
  readonly #lanes = new Map<string, Promise<void>>();
  readonly #retrying = new Set<string>();

  constructor(options: ReceiverOptions) {
    this.#options = options;
  }

  take(text: string): void {
    const { reports } = this.#options;
    const value = tryParse(text);
    if (!isRecord(value)) return;
    if (value.type === "IDENTITY_CHANGED") {
      const peer = id.safeParse(value.user_id).data ?? id.safeParse(value.agent_id).data;
      if (peer) reports.identityChanged({ peer });
    } else if (value.type === "MSG") {
      const { data, error } = messageFrame.safeParse(value);
      if (data) return this.#enqueue(data, 0);
      const name = id.safeParse(value.id).data ?? digest(text).slice(0, 16);
      reports.refused({ id: name }, refusal(`The frame is malformed (${firstProblem(error)}).`));
    }
  }

  #enqueue(frame: Frame, failures: number): void {
    const lane = inGroup(frame) ? frame.conversation_id : "";
    const done = Promise.resolve(this.#lanes.get(lane))
      .then(() => this.#receive(frame))
      .catch((error) => this.#failed(frame, error, failures + 1))
      .then(() => {
        if (this.#lanes.get(lane) === done) this.#lanes.delete(lane);
      });
    this.#lanes.set(lane, done);
  }

  /** A key that is late, an outage or a full disk may pass, so such a frame is tried again. */
  #failed(frame: Frame, error: unknown, failures: number): void {
    const { reports, clock } = this.#options;
    reports.refused(
      { id: frame.id, conversation_id: frame.conversation_id, from: frame.from },
      error,
    );
    const retrying = this.#retrying;
    if (isRefusal(error) || retrying.has(frame.id) || retrying.size >= MOST_RETRIES) return;
    retrying.add(frame.id);
    clock.after(backoffMs(failures, { firstMs: 500, random: clock.random }), () => {
      retrying.delete(frame.id);
      this.#enqueue(frame, failures);
    });
  }

  async #receive(frame: Frame): Promise<void> {
    const { inbox, reports, notify } = this.#options;
    if (frame.payload_b64.length > MOST_PAYLOAD_CHARACTERS) throw refusal("It is over 16 MiB.");
    const fingerprint = digest(JSON.stringify(frame));
    const known = inbox.recognise(frame.id, fingerprint);
    if (known === "different") throw refusal("A different message already has its id.");
    if (known === "new") await this.#store(frame, fingerprint);
    reports.accepted(frame.id);
    const { from: to, id: message_id, conversation_id } = frame;
    notify({ type: "ACK_READ", to, message_id, conversation_id });
  }

  async #store(frame: Frame, fingerprint: string): Promise<void> {
    const { inbox, vault, targets } = this.#options;
    await vault.change(await this.#opener(frame), (text) => {
      const { id, conversation_id, from, from_device_id, encrypted } = frame;
      const body: Incoming = {
        conversation_id,
        from,
        from_device_id,
        reply_target: inGroup(frame) ? groupTarget(conversation_id) : from,
        encrypted,
        reply_to_message_id: frame.reply_to_message_id ?? null,
        ...readContent(text, frame.attachments),
      };
      const kind = body.widget_response ? WIDGET_RESPONSE : undefined;
      if (!inbox.add({ id, fingerprint, topic: conversation_id, kind, body })) {
        throw refusal("A different message already has its id.");
      }
      targets.note(body);
    });
  }

  /** Fetches what the frame needs first, so that the vault never waits for the network. */
  async #opener(frame: Frame): Promise<(draft: Draft) => string | Promise<string>> {
    const { encrypted, direct, keyring } = this.#options;
    const { conversation_id: conversation, payload_b64: payload } = frame;
    if (frame.encrypted !== encrypted) {
      throw refusal(
        encrypted
          ? "It is not encrypted, so anyone on the way could have written it."
          : "It is encrypted, and --no-e2ee is on.",
      );
    }
    if (!encrypted) return () => toText(fromBase64(payload));
    if (inGroup(frame)) {
      const message = parseGroupMessage(conversation, payload);
      const text = decryptInGroup(await keyring.keyToRead(message), message);
      return (draft) => unwrap(draft, conversation, text);
    }
    const peer = { user: frame.from, conversation, device: frame.from_device_id };
    return async (draft) => unwrap(draft, conversation, await direct.decrypt(draft, peer, payload));
  }
}
