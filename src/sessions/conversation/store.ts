/**
 * One conversation in a host, as its hooks and its pass-through both know it.
 *
 * Hooks may be separate short-lived processes, so all that they share is this small file.
 *
 * @module
 */

import { join } from "pathe";
import { inHome } from "../../home/home.ts";
import * as z from "zod/mini";
import type { Connection } from "../../agent/connection.ts";
import { newSessionId } from "../../agent/leases/ids.ts";
import { filesIn, ifExists, readText, remove, writeAtomic } from "../../lib/files.ts";
import { tryParse } from "../../lib/json.ts";
import { lock, tryLock } from "../../lib/lock.ts";
import { fileSafe } from "../../lib/text.ts";

const heldSchema = z.object({
  /** The conversation's reservation id, or that id tagged with an event. */
  sessionId: z.string(),
  ttlSeconds: z.optional(z.number()),
  renewedAt: z.number(),
  /** Whether it lasts until the model releases it, rather than until its events are answered. */
  kept: z.boolean(),
  /** The events shown under it that still wait for an answer, and those that have one. */
  open: z.array(z.number()),
  finished: z.array(z.number()),
});

const stateSchema = z.object({
  id: z.string(),
  reservationId: z.string(),
  /** Names the host's process, by which a pass-through that gets no hook calls finds us. */
  host: z.optional(z.string()),
  /** Whether hooks run, and so will release the leases at the end. */
  hooked: z.boolean(),
  inTurn: z.boolean(),
  /** The last sign that the model was working. */
  activeAt: z.number(),
  /** The context that the model last saw. */
  seen: z.optional(z.object({ hash: z.string(), at: z.number() })),
  leases: z.record(z.string(), heldSchema),
  /** Leases that we are done with, until Papaya has been told. */
  returning: z.array(z.object({ subject: z.string(), held: heldSchema })),
  /** Leases that were lost, of which the model has yet to hear. */
  losses: z.array(z.object({ subject: z.string(), how: z.string() })),
});

export type Held = z.infer<typeof heldSchema>;
export type ConversationState = z.infer<typeof stateSchema>;

/** A conversation that never ended properly is forgotten after this long. */
const KEPT_MS = 7 * 24 * 3_600_000;

export function sessionsFolder(home: string): string {
  return inHome(home, "sessions");
}

type Owner = Pick<Connection, "home" | "id">;

function folderOf({ home, id }: Owner): string {
  return join(sessionsFolder(home), "conversations", fileSafe(id));
}

function stateIn(path: string): ConversationState | undefined {
  return stateSchema.safeParse(tryParse(readText(path) ?? "null")).data;
}

export class Conversation {
  /** The host's own id for it. */
  readonly id: string;
  readonly #lock: string;
  readonly #path: string;
  readonly #stamp: string;
  readonly #reservationId: string | undefined;

  /** `reservationId` is for a conversation that turns out to be new. */
  constructor(owner: Owner, id: string, reservationId?: string) {
    const name = fileSafe(id).slice(0, 200);
    this.id = id;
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

  static prune(owner: Owner, now: number): void {
    for (const { id, activeAt } of Conversation.all(owner)) {
      if (now - activeAt > KEPT_MS) new Conversation(owner, id).forget();
    }
  }

  read(): ConversationState | undefined {
    return stateIn(this.#path);
  }

  /** Like `read`, but it begins a conversation that is new. */
  async state(): Promise<ConversationState> {
    return this.read() ?? await this.update(() => {});
  }

  /** Applies `change` to the state as it is on disk now, and returns the result. */
  async update(change: (state: ConversationState) => unknown): Promise<ConversationState> {
    using _lock = tryLock(this.#lock) ?? await lock(this.#lock, { timeoutMs: 2000 });
    const state = this.read() ?? {
      id: this.id,
      reservationId: this.#reservationId ?? newSessionId("i"),
      hooked: false,
      inTurn: false,
      activeAt: Date.now(),
      leases: {},
      returning: [],
      losses: [],
    };
    change(state);
    writeAtomic(this.#path, JSON.stringify(state), { durable: false });
    return state;
  }

  /** Only one process at a time gives leases back, or their requests would cross. */
  turnToReturn(): Promise<Disposable> {
    return lock(`${this.#lock}-returning`, { timeoutMs: 30_000 });
  }

  /**
   * When Papaya was last asked about its leases. This is a file's time of change, because the
   * Python client's plugin reads it so to decide whether to run us at all.
   */
  checkedAt(): number {
    return ifExists(() => Deno.statSync(this.#stamp))?.mtime?.getTime() ?? 0;
  }

  markChecked(): void {
    Deno.writeTextFileSync(this.#stamp, `${new Date().toISOString()}\n`, { mode: 0o600 });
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
