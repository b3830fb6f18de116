/**
 * Sends replies.
 *
 * A reply is logged as `sending`, with the ratchet that encrypted it, before it leaves. So no key
 * is used twice, and a crash leaves a reply that is known to be uncertain. It is never sent again.
 *
 * @module
 */

import type { Inbox } from "../../inbox/inbox.ts";
import { type Clock, timestamp } from "../../lib/clock.ts";
import type { Upload } from "../attachments/transfer.ts";
import { archiveKeyFor, archiveRecord } from "../crypto/archive.ts";
import { toBytes } from "../crypto/bytes.ts";
import type { DirectCipher } from "../crypto/direct.ts";
import { encryptInGroup, type GroupKey } from "../crypto/groups.ts";
import type { KeyStore, KeyTransaction } from "../crypto/key_store.ts";
import type { Trust } from "../crypto/trust.ts";
import { toolError } from "../errors.ts";
import { groupTarget, type Outgoing, type PeerKey } from "../messages.ts";
import type { ReplyLog } from "../reply_log.ts";
import type { Settings } from "../settings.ts";
import type { Target } from "../targets.ts";
import type { Connection } from "./connection.ts";
import type { GroupKeys } from "./group_keys.ts";

export interface SenderOptions {
  settings: Settings;
  inbox: Pick<Inbox<unknown>, "assertPresent">;
  connection: Connection;
  keyStore: KeyStore;
  direct: DirectCipher;
  groupKeys: GroupKeys;
  trust: Trust;
  replies: ReplyLog;
  clock: Clock;
}

const CONNECT_WAIT_MS = 10_000;

export class Sender {
  readonly #options: SenderOptions;

  constructor(options: SenderOptions) {
    this.#options = options;
  }

  /** If it throws, nothing was sent. */
  async send(
    target: Target,
    { text, file }: { text: string; file?: Upload },
    signal: AbortSignal,
  ): Promise<Outgoing> {
    const { settings, inbox, connection, keyStore, groupKeys, replies, clock } = this.#options;
    const { conversation, to, device } = target;
    const { encrypted } = settings;
    if (target.wasEncrypted && !encrypted) {
      throw toolError(
        `${conversation} is an encrypted conversation.`,
        "Restart without --no-e2ee.",
      );
    }
    await connection.waitUntilOpen(CONNECT_WAIT_MS, signal);
    this.#requireConnection(signal);
    const inGroup = encrypted && to === groupTarget(conversation);
    const groupKey = inGroup ? await groupKeys.forSending(conversation) : undefined;

    const id = crypto.randomUUID();
    const reply: Outgoing = {
      local_id: id,
      direction: "outgoing",
      conversation_id: conversation,
      to,
      text,
      attachments: file && [file.metadata],
      source_message_id: target.sourceId,
      recorded_at: timestamp(clock.now()),
      delivery_status: "sending",
    };
    const content = file
      ? JSON.stringify({ kind: "chat.message", text, attachments: [file.inContent] })
      : text;
    const { fields } = await keyStore.transaction(
      (keys) =>
        encrypted
          ? this.#encrypt(keys, target, { id, content, groupKey })
          : { fields: { payload_b64: toBytes(content).toBase64() }, groupTag: undefined },
      ({ groupTag }) => {
        this.#requireConnection(signal);
        inbox.assertPresent();
        if (groupTag) groupKeys.useOnce(groupTag);
        replies.begin(reply);
      },
    );

    const confirmed = await connection.submit({
      type: "MSG",
      id,
      conversation_id: conversation,
      to,
      to_device_id: device,
      reply_to_message_id: target.replyTo,
      encrypted,
      attachments: file && [file.inFrame],
      ...fields,
    });
    reply.delivery_status = confirmed ? "submitted" : "unknown";
    try {
      replies.finish(reply);
    } catch {
      // The reply may have left, so this must not look like a failure to send. It stays uncertain.
    }
    return reply;
  }

  #requireConnection(signal: AbortSignal): void {
    const { connection } = this.#options;
    signal.throwIfAborted();
    if (connection.isOpen) return;
    throw toolError(
      `Nothing was sent: the connection to the gateway is ${connection.state}.`,
      "See last_error in get_status, and send it again when connected.",
    );
  }

  async #encrypt(
    keys: KeyTransaction,
    target: Target,
    { id, content, groupKey }: { id: string; content: string; groupKey?: GroupKey },
  ): Promise<{ fields: object; groupTag: string | undefined }> {
    const { direct, trust, settings } = this.#options;
    const { conversation, to, device } = target;
    const { payload, recipient, tag } = groupKey
      ? { ...encryptInGroup(groupKey, content), recipient: groupKey.supplier }
      : {
        ...await direct.encrypt(keys, { user: to, conversation, device }, content),
        tag: undefined,
      };
    // A group's key is shared, so it outlives a change of its supplier's.
    const inDoubt = groupKey ? trust.ifUnverified(recipient) : recipient;
    if (inDoubt) this.#requireTrusted(inDoubt, target);
    const archiveKey = archiveKeyFor(keys, target, recipient, trust);
    const ids = { conversation, message: id, agent: settings.agentId };
    const history_record = archiveKey && archiveRecord(archiveKey, ids, content);
    return { fields: { payload_b64: payload, history_record }, groupTag: tag };
  }

  #requireTrusted(key: PeerKey, { allowedKey }: Target): void {
    const { trust } = this.#options;
    const { peer, verification_code: code } = key;
    const successor = trust.successorOf(key)?.verification_code;
    if (successor) {
      throw toolError(
        `Nothing was sent: the key of ${peer} has changed.`,
        `Have your user check the code ${successor} with them, and restart this server with ` +
          "--trust or --distrust and that code.",
      );
    }
    const level = trust.levelOf(key);
    if (level === "replaced" || level === "distrusted") {
      throw toolError(
        `Nothing was sent: the key that would read it is not that of ${peer} now.`,
        "Reply to a newer message of theirs.",
      );
    }
    if (level === "unverified" && allowedKey?.verification_code !== code) {
      throw toolError(
        `Nothing was sent: it would be read by a key that is not verified as that of ${peer}.`,
        `Have your user check the code ${code} with them, and restart this server with --trust ` +
          "and that code.",
      );
    }
  }
}
