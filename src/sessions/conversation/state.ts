/**
 * What is known of one conversation in a host, and every way in which that can change.
 *
 * What was held is remembered, since the server simply stops listing a lease that has ended.
 *
 * @module
 */

import * as z from "zod/mini";
import { onDemand } from "../../lib/schema.ts";

const heldSchema = onDemand(() =>
  z.object({
    /** The conversation's reservation id, or that id tagged with an event. */
    sessionId: z.string(),
    ttlSeconds: z.optional(z.number()),
    renewedAt: z.number(),
    /** Whether it lasts until the model releases it, rather than until its events are answered. */
    kept: z.boolean(),
    /** The events shown under it that still wait for an answer, and those that have one. */
    open: z.array(z.number()),
    finished: z.array(z.number()),
  })
);

export const stateSchema = onDemand(() =>
  z.object({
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
    leases: z.record(z.string(), heldSchema()),
    /** Leases that we are done with, until Papaya has been told. */
    returning: z.array(z.object({ subject: z.string(), held: heldSchema() })),
    /** Leases that were lost, of which the model has yet to hear. */
    losses: z.array(z.object({ subject: z.string(), how: z.string() })),
  })
);

export type Held = z.infer<ReturnType<typeof heldSchema>>;
export type ConversationState = Readonly<z.infer<ReturnType<typeof stateSchema>>>;

export type Change =
  /** Without `inTurn`, the conversation is starting, perhaps in the middle of a turn. */
  | { type: "hook_ran"; at: number; host?: string; inTurn?: boolean }
  | { type: "context_seen"; at: number; hash: string }
  /** We hold it, for these events too. */
  | { type: "reserved"; subject: string; held: Held }
  | { type: "renewed"; subject: string; at: number; ttlSeconds?: number }
  | { type: "lost"; subject: string; held: Held; how: string }
  | { type: "losses_told"; subjects: readonly string[] }
  /** The lease is to be returned once nothing is left to hold it for, or regardless. */
  | { type: "answered"; subject: string; events: readonly number[]; giveUp?: boolean }
  /** The work that it was kept for is over. */
  | { type: "work_ended"; subject: string }
  /** The model is releasing it, so its absence will be no loss. */
  | { type: "forgotten"; subject: string }
  /** To be returned, though it is not among `leases`. */
  | { type: "to_return"; subject: string; held: Held }
  | { type: "returned"; subject: string };

export function newState(id: string, reservationId: string, now: number): ConversationState {
  const empty = { leases: {}, returning: [], losses: [] };
  return { id, reservationId, hooked: false, inTurn: false, activeAt: now, ...empty };
}

export function newHeld(sessionId: string, ttlSeconds: number | undefined, at: number): Held {
  return { sessionId, ttlSeconds, renewedAt: at, kept: false, open: [], finished: [] };
}

export function reduce(state: ConversationState, change: Change): ConversationState {
  const subject = "subject" in change ? change.subject : "";
  const { [subject]: held, ...others } = state.leases;
  const { returning, losses } = state;
  const holding = (held: Held): ConversationState => ({
    ...state,
    leases: { ...others, [subject]: held },
  });
  switch (change.type) {
    case "hook_ran": {
      const { at, host = state.host, inTurn = state.inTurn } = change;
      return { ...state, hooked: true, activeAt: at, host, inTurn };
    }
    case "context_seen":
      return { ...state, seen: { hash: change.hash, at: change.at } };
    case "reserved": {
      const { renewedAt, kept, open } = change.held;
      const merged = held
        ? {
          ...held,
          renewedAt,
          kept: kept || held.kept,
          open: [...new Set([...held.open, ...open])],
        }
        : change.held;
      return {
        ...holding(merged),
        losses: losses.filter((loss) => !kept || loss.subject !== subject),
      };
    }
    case "renewed":
      return held
        ? holding({ ...held, renewedAt: change.at, ttlSeconds: change.ttlSeconds })
        : state;
    case "lost":
      // Nothing is lost if the conversation has meanwhile let the lease go or taken it anew.
      if (held?.renewedAt !== change.held.renewedAt) return state;
      return { ...state, leases: others, losses: [...losses, { subject, how: change.how }] };
    case "losses_told":
      return { ...state, losses: losses.filter((loss) => !change.subjects.includes(loss.subject)) };
    case "answered": {
      if (!held) return state;
      const open = new Set(held.open);
      const finished = [...held.finished, ...change.events.filter((id) => open.delete(id))];
      const rest = { ...held, open: [...open], finished };
      if (!change.giveUp && (held.kept || open.size)) return holding(rest);
      return { ...state, leases: others, returning: [...returning, { subject, held: rest }] };
    }
    case "work_ended":
      return held ? holding({ ...held, kept: false }) : state;
    case "forgotten":
      return { ...state, leases: others };
    case "to_return":
      return { ...state, returning: [...returning, { subject, held: change.held }] };
    case "returned": {
      const first = returning.find((entry) => entry.subject === subject);
      return { ...state, returning: returning.filter((entry) => entry !== first) };
    }
  }
}
