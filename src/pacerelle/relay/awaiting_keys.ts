/**
 * Group frames that wait for their key. However many there are, a group has one fetch at a time.
 *
 * @module
 */

import type { World } from "../../lib/world.ts";
import { type KeyName, sameKey } from "../crypto/groups.ts";
import type { Diagnostics } from "../diagnostics.ts";
import { badFrame } from "../errors.ts";
import { backOff } from "./api.ts";
import type { Frame } from "./frame.ts";
import { type GroupKeys, missingKey } from "./group_keys.ts";

export interface AwaitingKeysOptions {
  groupKeys: GroupKeys;
  diagnostics: Diagnostics;
  world: Pick<World, "clock" | "signal">;
  /** Gets the frames whose key has come, in their order of arrival. */
  onReady(frames: Frame[]): void;
}

interface Group {
  frames: Map<string, { frame: Frame; key: KeyName }>;
  fetching: boolean;
  /** Why the last fetch left them waiting. */
  failure?: unknown;
}

/** Past any of these, a frame is left to the gateway's next replay. */
const MOST = { groups: 100, frames: 10_000, characters: 32 * 2 ** 20 };

export class AwaitingKeys {
  readonly #options: AwaitingKeysOptions;
  readonly #groups = new Map<string, Group>();
  #frames = 0;
  #characters = 0;

  constructor(options: AwaitingKeysOptions) {
    this.#options = options;
  }

  /** Whether a frame under `key` would overtake one that waits, if it were read now. */
  wouldOvertake(key: KeyName): boolean {
    const group = this.#groups.get(key.conversation_id);
    return group !== undefined &&
      (group.fetching || group.frames.values().some((each) => sameKey(each.key, key)));
  }

  add(frame: Frame, { conversation_id, key_id, epoch }: KeyName): void {
    const known = this.#groups.get(conversation_id);
    if (known?.frames.has(frame.id)) return;
    const full = this.#frames >= MOST.frames || this.#characters >= MOST.characters;
    if (full || !known && this.#groups.size >= MOST.groups) {
      throw badFrame("Too many messages are waiting for a group's key.");
    }
    const group: Group = known ?? { frames: new Map(), fetching: false };
    group.frames.set(frame.id, { frame, key: { conversation_id, key_id, epoch } });
    this.#count(frame, 1);
    if (group.failure && !group.fetching) this.#options.diagnostics.refused(frame, group.failure);
    if (known) return;
    this.#groups.set(conversation_id, group);
    this.#fetchUntilReady(conversation_id, group);
  }

  #count(frame: Frame, change: 1 | -1): void {
    this.#frames += change;
    this.#characters += change * frame.payload_b64.length;
  }

  async #fetchUntilReady(conversation: string, group: Group): Promise<void> {
    const { groupKeys, diagnostics, onReady, world: { clock, signal } } = this.#options;
    for (let failures = 1; !signal.aborted; failures++) {
      group.fetching = true;
      group.failure = await groupKeys.fetch(conversation)
        .then(() => missingKey(conversation), (error) => error);
      group.fetching = false;
      if (signal.aborted) break;
      const ready = this.#takeReady(group);
      if (!group.frames.size) this.#groups.delete(conversation);
      onReady(ready);
      if (!group.frames.size) break;
      for (const { frame } of group.frames.values()) diagnostics.refused(frame, group.failure);
      await backOff(group.failure, failures, { clock, signal });
    }
  }

  #takeReady({ frames }: Group): Frame[] {
    const ready: Frame[] = [];
    for (const { frame, key } of frames.values()) {
      try {
        if (!this.#options.groupKeys.held(key)) continue;
      } catch {
        // The store cannot be read just now, so it waits for the next round.
        continue;
      }
      frames.delete(frame.id);
      this.#count(frame, -1);
      ready.push(frame);
    }
    return ready;
  }
}
