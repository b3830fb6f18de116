/**
 * Sends replies.
 *
 * A reply is recorded as `sending`, with the ratchet that encrypted it, before it leaves. So no key
 * is used twice, and a crash leaves a reply that is known to be uncertain. It is never sent again.
 *
 * @module
 */

import { type Clock, timestamp } from "../../lib/clock.ts";
import { archiveRecord } from "../crypto/archive.ts";
import { toBytes } from "../crypto/bytes.ts";
import type { DirectCipher } from "../crypto/direct.ts";
import { encryptInGroup } from "../crypto/groups.ts";
import type { Vault } from "../crypto/vault.ts";
import type { Mailbox } from "../mailbox.ts";
import { groupTarget, type Outgoing } from "../messages.ts";
import { rejected } from "../refusal.ts";
import type { Settings } from "../settings.ts";
import type { Target } from "../targets.ts";
import type { Connection } from "./connection.ts";
import type { Keyring } from "./keyring.ts";

export interface SenderOptions {
  settings: Settings;
  connection: Connection;
  vault: Vault;
  direct: DirectCipher;
  keyring: Keyring;
  mailbox: Mailbox;
  clock: Clock;
}

const CONNECT_WAIT_MS = 10_000;

export class Sender {
  readonly #options: SenderOptions;

  constructor(options: SenderOptions) {
    this.#options = options;
  }

  /** If it throws, nothing was sent. */
  async send(target: Target, text: string, signal: AbortSignal): Promise<Outgoing> {
    const { settings, connection, vault, direct, keyring, mailbox, clock } = this.#options;
    const { conversation, to, device } = target;
    const { encrypted, agentId: agent } = settings;
    const requireConnection = (): void => {
      signal.throwIfAborted();
      if (connection.isOpen) return;
      throw rejected(
        `Nothing was sent: the connection to the gateway is ${connection.state}.`,
        "See last_error in get_status, and send it again when connected.",
      );
    };
    if (target.wasEncrypted && !encrypted) {
      throw rejected(`${conversation} is an encrypted conversation.`, "Restart without --no-e2ee.");
    }
    await connection.opens(CONNECT_WAIT_MS, signal);
    requireConnection();
    const inGroup = encrypted && to === groupTarget(conversation);
    const groupKey = inGroup ? await keyring.keyToWrite(conversation) : undefined;

    const id = crypto.randomUUID();
    const reply: Outgoing = {
      local_id: id,
      direction: "outgoing",
      conversation_id: conversation,
      to,
      text,
      source_message_id: target.sourceId,
      recorded_at: timestamp(clock.now()),
      delivery_status: "sending",
    };
    const sealed = await vault.change(async (draft) => {
      if (!encrypted) return { payload_b64: toBytes(text).toBase64() };
      return {
        payload_b64: groupKey
          ? encryptInGroup(groupKey, text)
          : await direct.encrypt(draft, { user: to, conversation, device }, text),
        history_record: archiveRecord(draft, { conversation, message: id, agent }, text),
      };
    }, () => {
      requireConnection();
      mailbox.recordReply(reply);
    });

    const submitted = await connection.submit({
      type: "MSG",
      id,
      conversation_id: conversation,
      to,
      to_device_id: device,
      reply_to_message_id: target.replyTo,
      encrypted,
      ...sealed,
    });
    reply.delivery_status = submitted ? "submitted" : "unknown";
    try {
      mailbox.recordReply(reply);
    } catch {
      // The reply may have left, so this must not look like a failure to send. It stays uncertain.
    }
    return reply;
  }
}
