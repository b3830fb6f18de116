/**
 * One agent on one gateway: its stored state joined to the relay.
 *
 * @module
 */

import type { World } from "../lib/world.ts";
import { DirectCipher } from "./crypto/direct.ts";
import { createIdentity, identityOf, ownVerificationCode } from "./crypto/own_keys.ts";
import { Vault } from "./crypto/vault.ts";
import { Mailbox } from "./mailbox.ts";
import { GatewayApi } from "./relay/api.ts";
import { Connection } from "./relay/connection.ts";
import { Keyring } from "./relay/keyring.ts";
import { Receiver } from "./relay/receiver.ts";
import { Sender } from "./relay/sender.ts";
import { Reports } from "./reports.ts";
import type { Settings } from "./settings.ts";
import { refuseToReplaceIdentity, type State } from "./state.ts";
import { Targets } from "./targets.ts";

export interface Agent {
  mailbox: Mailbox;
  targets: Targets;
  sender: Sender;
  connection: Connection;
  reports: Reports;
  /** Absent with `--no-e2ee`. */
  identity?: { verificationCode: string; isNew: boolean };
}

/** Nothing reaches the network until `connection.run()`. */
export async function assembleAgent(
  settings: Settings,
  state: State,
  world: World,
): Promise<Agent> {
  const { inbox } = state;
  const { clock, signal } = world;
  const { encrypted } = settings;
  const vault = new Vault(inbox);
  const reports = new Reports(inbox, world);
  const mailbox = new Mailbox(inbox);
  const targets = new Targets(inbox);
  const direct: DirectCipher = new DirectCipher({
    ...settings,
    onSessionStarted: () => keyring.noteSessionStarted(),
    onIdentityChange: ({ user, conversation, device }, verification_code) =>
      reports.identityChanged({
        peer: user,
        conversation_id: conversation,
        device_id: device,
        verification_code,
      }),
  });
  const api = new GatewayApi(settings, signal);
  const keyring = new Keyring({ api, vault, direct, reports, clock });
  const connection: Connection = new Connection({
    settings,
    clock,
    prepare: () => encrypted ? keyring.publish() : Promise.resolve(),
    onFrame: (text) => receiver.take(text),
    onFailure: (error) => reports.failure(error),
  });
  const shared = { vault, direct, keyring, clock };
  const notify = (frame: unknown): void => connection.notify(frame);
  const receiver = new Receiver({ ...shared, inbox, targets, reports, encrypted, notify });
  const sender = new Sender({ ...shared, settings, connection, mailbox });

  const identity = !encrypted ? undefined : await vault.change((draft) => {
    const isNew = !identityOf(draft);
    if (isNew) {
      refuseToReplaceIdentity(settings);
      createIdentity(draft);
    }
    return { isNew, verificationCode: ownVerificationCode(draft) };
  });
  if (!identity) reports.say("Encryption is off: the gateway can read and forge every message.");
  else if (identity.isNew) {
    reports.say(
      `Made a new identity in ${state.folder}. ` +
        `Compare its verification code in Pacerelle: ${identity.verificationCode}`,
    );
  }
  return { mailbox, targets, sender, connection, reports, identity };
}
