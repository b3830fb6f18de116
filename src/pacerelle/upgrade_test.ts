import { deepStrictEqual, strictEqual } from "node:assert";
import { Machine } from "../../tools/machine.ts";
import { Inbox } from "../inbox/inbox.ts";
import { systemClock } from "../lib/clock.ts";
import { archiveKeyFor } from "./crypto/archive.ts";
import { toBytes, verificationCode } from "./crypto/bytes.ts";
import { KeyStore } from "./crypto/key_store.ts";
import { Trust } from "./crypto/trust.ts";
import { ReplyLog } from "./reply_log.ts";
import { upgradeRecords } from "./upgrade.ts";

Deno.test("format 1 keeps its keys, a change that it saw, its archive key and uncertain sends", async () => {
  await using machine = new Machine();
  using inbox = new Inbox(`${machine.root}/inbox`, { durable: false });
  const write = (name, value) => inbox.records("keys").set(JSON.stringify(name), value);
  for (const [user, conversation] of [["a", "alone"], ["a", "shared"], ["b", "shared"]]) {
    write(["peer", JSON.stringify([user, conversation, null])], btoa(user));
    write(["archive key", conversation], { key_id: conversation });
  }
  const change = { peer: "b", conversation_id: "shared", verification_code: "NEW" };
  inbox.records("identity changes").set("change", change);
  for (const local_id of ["submitted", "sending"]) {
    inbox.records("replies").set(local_id, { reply: { local_id, delivery_status: local_id } });
  }

  const [keyStore, trust] = [new KeyStore(inbox), new Trust(inbox, systemClock, () => {})];
  await upgradeRecords(inbox, keyStore, trust);
  const keyOf = (peer) => ({ peer, verification_code: verificationCode(toBytes(peer)) });
  strictEqual(trust.levelOf(keyOf("a")), "trusted");
  strictEqual(trust.successorOf(keyOf("b")).verification_code, "NEW");
  const archiveKeyIn = (conversation) =>
    archiveKeyFor(keyStore.committed, { conversation, to: "a" }, keyOf("a"), trust)?.key_id;
  deepStrictEqual(["alone", "shared"].map(archiveKeyIn), ["alone", undefined]);
  deepStrictEqual(new ReplyLog(inbox).uncertain(), [{
    local_id: "sending",
    delivery_status: "unknown",
  }]);
});
