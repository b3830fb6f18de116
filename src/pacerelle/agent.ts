/**
 * One agent on one gateway: its stored state joined to the relay.
 *
 * @module
 */

import type { World } from "../lib/world.ts";
import { SavedFiles } from "./attachments/saved_files.ts";
import { BrokenSessions } from "./crypto/broken_sessions.ts";
import { DirectCipher } from "./crypto/direct.ts";
import { KeyStore } from "./crypto/key_store.ts";
import { createIdentity, identityOf, ownVerificationCode, takeKeyIds } from "./crypto/prekeys.ts";
import { Trust } from "./crypto/trust.ts";
import { Diagnostics } from "./diagnostics.ts";
import { peerAt } from "./messages.ts";
import { GatewayApi } from "./relay/api.ts";
import { Connection } from "./relay/connection.ts";
import { GroupKeys } from "./relay/group_keys.ts";
import { PrekeyPublisher } from "./relay/publisher.ts";
import { Receiver } from "./relay/receiver.ts";
import { Sender } from "./relay/sender.ts";
import { ReplyLog } from "./reply_log.ts";
import type { Settings } from "./settings.ts";
import type { Store } from "./store.ts";
import { Targets } from "./targets.ts";
import { upgradeRecords } from "./upgrade.ts";

export interface Agent {
  world: World;
  store: Store;
  api: GatewayApi;
  connection: Connection;
  sender: Sender;
  targets: Targets;
  replies: ReplyLog;
  savedFiles: SavedFiles;
  trust: Trust;
  brokenSessions: BrokenSessions;
  diagnostics: Diagnostics;
  /** Absent with `--no-e2ee`. */
  identity?: { verificationCode: string; isNew: boolean };
  /** Talks to the gateway until the world's signal aborts. Nothing reaches the network before. */
  run(): Promise<void>;
}

/** Far more than were published since a backup. The gateway may still hand those out. */
const IDS_SKIPPED_AFTER_RESTORE = 100_000;

export async function assembleAgent(
  settings: Settings,
  store: Store,
  world: World,
): Promise<Agent> {
  const { inbox } = store;
  const { clock, signal } = world;
  const { encrypted, agentId } = settings;
  const diagnostics = new Diagnostics(world.stderr);
  const keyStore = new KeyStore(inbox);
  const trust = new Trust(inbox, clock, (text) => diagnostics.log(text));
  const brokenSessions = new BrokenSessions(inbox);

  await upgradeRecords(inbox, keyStore, trust);
  for (const decision of settings.keyDecisions) trust.decide(decision);
  const identity = encrypted
    ? await loadIdentity({ store, keyStore, brokenSessions, diagnostics })
    : void diagnostics.log("Encryption is off: the gateway can read and forge every message.");

  const replies = new ReplyLog(inbox);
  const targets = new Targets(inbox);
  const savedFiles = new SavedFiles(store.attachments, inbox);
  savedFiles.removeProcessed();
  const api = new GatewayApi(settings, world);
  const publisher = new PrekeyPublisher({ api, keyStore, diagnostics, clock });
  const onSessionStarted = (): void => publisher.noteSessionStarted();
  const direct = new DirectCipher({ agentId, trust, brokenSessions, onSessionStarted });
  const groupKeys = new GroupKeys({ inbox, api, keyStore, direct, diagnostics });
  const connection: Connection = new Connection({
    settings,
    clock,
    diagnostics,
    onOpen: () => receiver.noteReplay(),
    onFrame: (text) => receiver.take(text),
  });
  const shared = { inbox, keyStore, direct, groupKeys, trust, connection };
  const receiver = new Receiver({ ...shared, targets, diagnostics, world, encrypted });
  const sender = new Sender({ ...shared, settings, replies, clock });
  return {
    world,
    store,
    api,
    connection,
    sender,
    targets,
    replies,
    savedFiles,
    trust,
    brokenSessions,
    diagnostics,
    identity,
    async run() {
      if (encrypted) await publisher.start(signal);
      await connection.run(signal);
    },
  };
}

async function loadIdentity(
  dependencies: Pick<Agent, "store" | "brokenSessions" | "diagnostics"> & { keyStore: KeyStore },
): Promise<Agent["identity"]> {
  const { store, keyStore, brokenSessions, diagnostics } = dependencies;
  const isNew = !identityOf(keyStore.committed);
  store.guardPublishedIdentity(!isNew);
  if (isNew) await keyStore.transaction(createIdentity);
  else if (store.wasRestored) {
    diagnostics.log(`${store.folder} is an older copy. See broken_sessions in get_status.`);
    await keyStore.transaction((keys) => {
      takeKeyIds(keys, IDS_SKIPPED_AFTER_RESTORE);
      return keys.names("session");
    }, (sessions) => {
      for (const [, address] of sessions) brokenSessions.noteRestored(peerAt(String(address)));
    });
  }
  store.recordStart();
  const verificationCode = ownVerificationCode(keyStore.committed);
  if (isNew) {
    diagnostics.log(
      `Made a new identity in ${store.folder}. ` +
        `Compare its verification code in Pacerelle: ${verificationCode}`,
    );
  }
  return { isNew, verificationCode };
}
