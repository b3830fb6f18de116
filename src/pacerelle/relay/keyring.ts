/**
 * The keys that pass through the gateway: ours going out, and groups' coming in.
 *
 * @module
 */

import type { Clock } from "../../lib/clock.ts";
import { UserError } from "../../lib/errors.ts";
import type { DirectCipher } from "../crypto/direct.ts";
import * as groups from "../crypto/groups.ts";
import * as ownKeys from "../crypto/own_keys.ts";
import type { Vault } from "../crypto/vault.ts";
import { isRefusal } from "../refusal.ts";
import type { Reports } from "../reports.ts";
import type { GatewayApi } from "./api.ts";

export interface KeyringOptions {
  api: GatewayApi;
  vault: Vault;
  direct: DirectCipher;
  reports: Reports;
  clock: Clock;
}

/** The gateway does not say how many it has left, so we count the sessions that they started. */
const LOW_ON_KEYS = 10;

export class Keyring {
  readonly #options: KeyringOptions;
  #bundle: { value: unknown; published: boolean } | undefined;
  #unpublished: ownKeys.OneTimeKey[] | undefined;
  #keysLeft = 0;
  #publishing: Promise<void> | undefined;

  constructor(options: KeyringOptions) {
    this.#options = options;
  }

  /** Publishes what the gateway lacks: all of it at start, and one-time keys when few are left. */
  publish(): Promise<void> {
    return this.#publishing ??= this.#publish().finally(() => this.#publishing = undefined);
  }

  /** Private halves are saved first, and a retry sends the same keys rather than making more. */
  async #publish(): Promise<void> {
    const { api, vault, clock } = this.#options;
    this.#bundle ??= {
      value: await vault.change((draft) => ownKeys.createBundle(draft, clock.now())),
      published: false,
    };
    if (!this.#bundle.published) await api.publishBundle(this.#bundle.value);
    this.#bundle.published = true;
    while (this.#keysLeft <= LOW_ON_KEYS) {
      this.#unpublished ??= await vault.change(ownKeys.createOneTimeKeys);
      await api.publishOneTimeKeys(this.#unpublished);
      this.#keysLeft += this.#unpublished.length;
      this.#unpublished = undefined;
    }
  }

  noteSessionStarted(): void {
    this.#keysLeft--;
    this.publish().catch((error) => this.#options.reports.failure(error));
  }

  async keyToRead(name: groups.KeyName): Promise<groups.GroupKey> {
    const held = (): Promise<groups.GroupKey | undefined> =>
      this.#options.vault.change((draft) => groups.heldKey(draft, name));
    let key = await held();
    if (!key) {
      await this.#fetchGroupKeys(name.conversation_id);
      key = await held();
    }
    return key ?? missingKey(name.conversation_id);
  }

  /** Never an older key than the newest listed: someone who has left may hold that one. */
  async keyToWrite(conversation: string): Promise<groups.GroupKey> {
    const listed = await this.#fetchGroupKeys(conversation);
    const key = await this.#options.vault.change((draft) => groups.newestKey(draft, conversation));
    return key && listed.every(({ epoch }) => epoch <= key.epoch) ? key : missingKey(conversation);
  }

  async #fetchGroupKeys(conversation: string): Promise<groups.KeyEnvelope[]> {
    const { api, vault, direct, reports } = this.#options;
    const listed = await api.groupKeys(conversation);
    for (const item of listed) {
      const from = item.sender_id;
      const sender = { user: from, conversation, device: item.sender_device_id || undefined };
      await vault.change(async (draft) => {
        if (groups.heldKey(draft, item)) return;
        groups.keepKey(draft, item, await direct.decrypt(draft, sender, item.envelope_b64));
      }).catch((error) => {
        if (!isRefusal(error)) throw error;
        const id = `group key ${item.key_id}, epoch ${item.epoch}`;
        reports.refused({ id, conversation_id: conversation, from }, error);
      });
    }
    return listed;
  }
}

function missingKey(conversation: string): never {
  throw new UserError(`This agent has not been given the key of the group ${conversation}.`, {
    hint: "A member's Pacerelle app has to send it. Try again after one has written there.",
  });
}
