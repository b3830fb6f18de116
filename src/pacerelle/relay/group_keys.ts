/**
 * The groups' keys, fetched from the gateway, and the ciphertexts that have been seen under them.
 *
 * @module
 */

import type { Inbox } from "../../inbox/inbox.ts";
import type { Records } from "../../inbox/records.ts";
import { UserError } from "../../lib/errors.ts";
import type { DirectCipher } from "../crypto/direct.ts";
import * as groups from "../crypto/groups.ts";
import type { KeyStore } from "../crypto/key_store.ts";
import type { Diagnostics } from "../diagnostics.ts";
import { badFrame, isStoreFault } from "../errors.ts";
import type { GatewayApi } from "./api.ts";

export interface GroupKeysOptions {
  inbox: Pick<Inbox<unknown>, "records">;
  api: GatewayApi;
  keyStore: KeyStore;
  direct: DirectCipher;
  diagnostics: Diagnostics;
}

export class GroupKeys {
  readonly #options: GroupKeysOptions;
  readonly #seenTags: Records<true>;

  constructor(options: GroupKeysOptions) {
    this.#options = options;
    this.#seenTags = options.inbox.records("group ciphertexts");
  }

  held(name: groups.KeyName): groups.GroupKey | undefined {
    return groups.heldKey(this.#options.keyStore.committed, name);
  }

  /** Never an older key than the newest listed: someone who has left may hold that one. */
  async forSending(conversation: string): Promise<groups.GroupKey> {
    const listed = await this.fetch(conversation);
    const key = groups.newestKey(this.#options.keyStore.committed, conversation);
    if (key && listed.every(({ epoch }) => epoch <= key.epoch)) return key;
    throw missingKey(conversation);
  }

  /** Keeps each key that the gateway lists and that we can open. */
  async fetch(conversation: string): Promise<groups.KeyName[]> {
    const { api, keyStore, direct, diagnostics } = this.#options;
    const listed = await api.groupKeys(conversation);
    for (const item of listed) {
      const { sender_id: from, sender_device_id: device, envelope_b64: envelope } = item;
      const id = `group key ${item.key_id}, epoch ${item.epoch}`;
      try {
        await keyStore.transaction(async (keys) => {
          if (!groups.isWanted(keys, item)) return;
          const opened = await direct.decrypt(keys, { user: from, conversation, device }, envelope);
          groups.keepKey(keys, item, opened);
        });
        diagnostics.accepted(id);
      } catch (error) {
        if (isStoreFault(error)) throw error;
        diagnostics.refused({ id, conversation_id: conversation, from }, error);
      }
    }
    return listed;
  }

  /**
   * A group ciphertext names neither its sender nor its id, so the gateway could present an old one,
   * or one of ours, as a new request. Its key may be in use for ever, so no tag is forgotten.
   * Call this in the transaction that stores or sends it.
   */
  useOnce(tag: string): void {
    if (this.#seenTags.get(tag)) throw badFrame("It repeats an earlier message of the group.");
    this.#seenTags.set(tag, true);
  }
}

export function missingKey(conversation: string): UserError {
  return new UserError(`This agent has not been given the key of the group ${conversation}.`, {
    hint: "A member's Pacerelle app has to send it. Try again after one has written there.",
  });
}
