/**
 * Brings the records of format 1 up to date. It knew a key only by its address, an archive key only
 * by its conversation, and kept uncertain replies among the rest.
 *
 * @module
 */

import type { Inbox } from "../inbox/inbox.ts";
import { type ArchiveKey, keepArchiveKey } from "./crypto/archive.ts";
import { fromBase64, verificationCode } from "./crypto/bytes.ts";
import type { KeyStore, KeyTransaction } from "./crypto/key_store.ts";
import type { IdentityChange, Trust } from "./crypto/trust.ts";
import { addressName, groupTarget, type Peer, peerAt } from "./messages.ts";
import type { LoggedReply } from "./reply_log.ts";

const FORMAT = 2;

type PinnedKey = Peer & { code: string };

export async function upgradeRecords(
  inbox: Pick<Inbox<unknown>, "records">,
  keyStore: KeyStore,
  trust: Trust,
): Promise<void> {
  const facts = inbox.records<number>("store");
  // The second test keeps a damaged marker from making every key a trusted one.
  if (facts.get("format") === FORMAT || facts.countSetAside()) return;
  await keyStore.transaction((keys) => {
    const pinned = keys.names("peer").map((name) => ({
      ...peerAt(String(name[1])),
      code: verificationCode(fromBase64(keys.get<string>(name)!)),
    }));
    bindArchiveKeys(keys, pinned, trust);
    return pinned;
  }, (pinned) => {
    for (const [user, theirs] of Map.groupBy(pinned, ({ user }) => user)) {
      trust.setTrusted(user, theirs.map(({ code }) => code));
    }
    moveIdentityChanges(inbox, trust, pinned);
    const replies = inbox.records<LoggedReply>("replies");
    for (const [id, logged] of replies.entries()) {
      if (logged.reply.delivery_status === "submitted") continue;
      inbox.records("uncertain replies").set(id, logged);
      replies.delete(id);
    }
    facts.set("format", FORMAT);
  });
}

/** Where several people wrote, the supplier is unknown, and their next messages bring it again. */
function bindArchiveKeys(keys: KeyTransaction, pinned: PinnedKey[], trust: Trust): void {
  const writers = Map.groupBy(pinned, ({ conversation }) => conversation);
  for (const name of keys.names("archive key")) {
    const conversation = String(name[1]);
    const [first, ...others] = writers.get(conversation) ?? [];
    const key = keys.get<ArchiveKey>(name)!;
    keys.delete(name);
    if (!first || others.some(({ user }) => user !== first.user)) continue;
    const supplier = { peer: first.user, verification_code: first.code };
    for (const to of [first.user, groupTarget(conversation)]) {
      keepArchiveKey(keys, { conversation, to }, { ...key, supplier }, trust);
    }
  }
}

function moveIdentityChanges(
  inbox: Pick<Inbox<unknown>, "records">,
  trust: Trust,
  pinned: PinnedKey[],
): void {
  const changes = inbox.records<IdentityChange>("identity changes");
  for (const change of changes.values()) {
    const { peer: user, conversation_id: conversation, device_id: device } = change;
    const peer = { user, conversation, device };
    const replaces = pinned.find((each) => addressName(each) === addressName(peer))?.code;
    if (change.verification_code) trust.noteChange(peer, change.verification_code, replaces);
    else trust.noteNotice(user);
  }
  changes.keepNewest(0);
}
