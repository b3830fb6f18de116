/**
 * One conversation in a host, as its hooks and its pass-through both know it.
 *
 * Hooks may be separate short-lived processes, so all that they share is this small file. Only
 * `apply` writes it.
 *
 * @module
 */

import { inHome } from "../../home/home.ts";
import type { Connection } from "../../agent/connection.ts";
import { newSessionId } from "../../agent/leases/ids.ts";
import type { Clock } from "../../lib/clock.ts";
import { changedAt, filesIn, readText, remove, writeAtomic } from "../../lib/files.ts";
import { tryParse } from "../../lib/json.ts";
import { lock, tryLock } from "../../lib/lock.ts";
import { join } from "../../lib/paths.ts";
import { fileSafe } from "../../lib/text.ts";
import { announceSessionChange } from "../changes.ts";
import { type Change, type ConversationState, newState, reduce, stateSchema } from "./state.ts";

type Owner = Pick<Connection, "home" | "id">;

function folderOf({ home, id }: Owner): string {
  return inHome(home, "sessions", "conversations", fileSafe(id));
}

function stateIn(path: string): ConversationState | undefined {
  return stateSchema().safeParse(tryParse(readText(path) ?? "null")).data;
}

export class Conversation {
  /** The host's own id for it. */
  readonly id: string;
  readonly #clock: Clock;
  readonly #home: string;
  readonly #lock: string;
  readonly #path: string;
  readonly #stamp: string;
  readonly #reservationId: string | undefined;

  /** `reservationId` is for a conversation that turns out to be new. */
  constructor(
    { connection: owner, clock }: { connection: Owner; clock: Clock },
    id: string,
    reservationId?: string,
  ) {
    const name = fileSafe(id).slice(0, 200);
    this.id = id;
    this.#clock = clock;
    this.#home = owner.home;
    this.#lock = join(folderOf(owner), `${name}.lock`);
    this.#path = join(folderOf(owner), `${name}.json`);
    this.#stamp = inHome(owner.home, `renew-${name}.stamp`);
    this.#reservationId = reservationId;
  }

  /** Every conversation of a connection, the most recently active first. */
  static all(owner: Owner): ConversationState[] {
    return filesIn(folderOf(owner)).filter((path) => path.endsWith(".json"))
      .flatMap((path) => stateIn(path) ?? []).sort((a, b) => b.activeAt - a.activeAt);
  }

  read(): ConversationState | undefined {
    return stateIn(this.#path);
  }

  /** Like `read`, but it begins a conversation that is new. */
  async state(): Promise<ConversationState> {
    return this.read() ?? await this.apply();
  }

  /** Applies `changes` to the state as it is on disk now, and returns the result. */
  async apply(...changes: Change[]): Promise<ConversationState> {
    const clock = this.#clock;
    using _lock = tryLock(this.#lock) ?? await lock(this.#lock, { timeoutMs: 2000, clock });
    const before = this.read() ??
      newState(this.id, this.#reservationId ?? newSessionId("i"), clock.now());
    const state = changes.reduce(reduce, before);
    writeAtomic(this.#path, JSON.stringify(state), { durable: false });
    // The pass-through keeps leases alive, whichever process took them.
    const isNewWork = ({ type }: Change): boolean => type === "reserved" || type === "answered";
    if (changes.some(isNewWork)) announceSessionChange(this.#home);
    return state;
  }

  /** Only one process at a time gives leases back, or their requests would cross. */
  lockReturning(): Promise<Disposable> {
    return lock(`${this.#lock}-returning`, { timeoutMs: 30_000, clock: this.#clock });
  }

  /**
   * When Papaya was last asked about its leases. This is a file's time of change, because the
   * Python client's plugin reads it so to decide whether to run us at all.
   */
  checkedAt(): number {
    return changedAt(this.#stamp);
  }

  markChecked(): void {
    const now = new Date(this.#clock.now());
    Deno.writeTextFileSync(this.#stamp, `${now.toISOString()}\n`, { mode: 0o600 });
    Deno.utimeSync(this.#stamp, now, now);
  }

  markCheckDue(): void {
    remove(this.#stamp);
  }

  forget(): void {
    for (const path of [this.#path, this.#lock, `${this.#lock}-returning`, this.#stamp]) {
      remove(path);
    }
  }
}
