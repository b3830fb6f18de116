/**
 * Who gets the work: one person's machines if one of them is on call and reserves it in time, and
 * otherwise the hosted agent.
 *
 * No server was seen. This follows what the makers' clients expect, and where they leave doubt it
 * takes the reading that is hardest on a client, with a setting for the other.
 *
 * @module
 */

import { found } from "../http.ts";
import type { Agent, Connection, Person } from "./directory.ts";
import { isOpen } from "./instructions.ts";
import { type Ending, isListeners, type Lease } from "./leases.ts";
import type { World } from "./world.ts";

const ON_CALL_MS = 90_000;
const HOSTED_RUN_MS = 60_000;
const BAR_MS = 24 * 3_600_000;

interface Route {
  agent: Agent;
  /** Whose machines may reserve it. */
  person?: Person;
  /** The latest lease that took waiting work. */
  pickup?: Lease;
  /** How many comments the work item had at its latest reserve. */
  commentsAtReserve?: number;
  /** Its holder gave it up, so the hold refuses nobody. */
  openToPeers?: boolean;
  /** The hosted agent has stood in since the holder last reserved it. */
  covered?: boolean;
  takenOverAt?: number;
}

export class Routing {
  readonly #routes = new Map<string, Route>();
  /** Subject → when its pickup window closes, soonest first. */
  readonly #windows = new Map<string, number>();

  constructor(private readonly world: World) {}

  /** Records a listener's pull, which is its only heartbeat. */
  pulled(connection: Connection): void {
    connection.pulledAt = this.#now;
  }

  isOnCall({ pulledAt = -Infinity, revoked }: Connection): boolean {
    return !revoked && this.#now - pulledAt <= ON_CALL_MS;
  }

  /** Decides who gets an event that `cause` has just brought about. */
  route(subject: string, agent: Agent, cause: Person): void {
    const { settings, leases, items } = this.world;
    if (!settings.routing) return;
    const route = this.#routes.get(subject) ?? { agent };
    this.#routes.set(subject, route);
    // Whoever is at work on the subject gets what follows.
    if (leases.on(subject) || this.#hostedRefusal(route)) return;

    const holder = this.#holder(subject, route);
    if (holder) {
      const online = this.#machines(agent).some((each) => isSameMachine(each, holder));
      route.person = holder.owner;
      if (online) return this.#openWindow(subject);
      if (!route.covered) this.#takeOver(subject, "cover", "The machine that has it is offline.");
      route.covered = true;
      return;
    }
    const owners = this.#machines(agent).map(({ owner }) => owner);
    route.person = [cause, items.find(subject)?.assigner]
      .find((person) => person && owners.includes(person));
    if (route.person) this.#openWindow(subject);
    else this.#takeOver(subject, "takeover", "No machine is on call.");
  }

  /** Why a subject that has no lease is refused to `bidder`, if it is. */
  refusal(subject: string, bidder: Connection): string | undefined {
    const route = this.#routes.get(subject);
    if (!route || !this.world.settings.routing) return undefined;
    const instruction = this.world.instructions.on(subject);
    if (instruction && !isOpen(instruction)) {
      return instruction.result ? "item_closed" : "handoff_withdrawn";
    }
    if (bidder.agent !== route.agent) return "not_agents_item";
    if (this.world.items.find(subject)?.record.status === "done") return "item_closed";
    const hosted = this.#hostedRefusal(route);
    if (hosted) return hosted;
    const holder = this.#holder(subject, route);
    if (holder && !isSameMachine(holder, bidder)) {
      return instruction ? "picked_up_by_other_machine" : "held_by_other_machine";
    }
    return route.person && route.person !== bidder.owner ? "belongs_to_other_person" : undefined;
  }

  pickedUp(lease: Lease): void {
    const { subject, connection } = lease;
    const instruction = this.world.instructions.on(subject);
    if (instruction && isOpen(instruction)) {
      instruction.status = "picked_up";
      instruction.pickedUpBy = connection;
    }
    const route = this.#routes.get(subject);
    if (!route) return;
    if (this.#windows.delete(subject)) route.pickup = lease;
    route.commentsAtReserve = this.world.items.find(subject)?.comments.length;
    route.openToPeers = route.covered = false;
  }

  ended(lease: Lease, ending: Ending, reason?: string): void {
    const { settings, instructions, seen } = this.world;
    const { subject } = lease;
    const route = this.#routes.get(subject);
    if (!route || !settings.routing || ending === "human") return;
    // A session that reserved a subject of its own accord was given no work.
    if (!isListeners(lease) && route.pickup?.sessionId !== lease.sessionId) return;
    const instruction = instructions.on(subject);
    if (instruction && !isOpen(instruction)) return;

    if (ending === "holder") {
      const unfinished = instruction !== undefined || this.#looksUnfinished(subject, route);
      if (settings.releaseRestartsWindow && unfinished) this.#openWindow(subject);
      return;
    }
    if (instruction || reason) seen.add("declined", subject, reason ?? "The machine declined.");
    if (!settings.peersFirst) return this.#takeOver(subject, "takeover", `The lease: ${ending}.`);
    route.openToPeers = true;
    if (instruction) instruction.status = "routed";
    this.#openWindow(subject);
  }

  /** A hold was given up while nothing ran. */
  handedBack(subject: string): void {
    if (this.#windows.has(subject)) this.#takeOver(subject, "takeover", "It was handed back.");
  }

  closeDueWindows(): void {
    for (const [subject, closesAt] of this.#windows) {
      if (closesAt > this.#now) return;
      this.#takeOver(subject, "takeover", "No machine reserved it in time.");
    }
  }

  /** A person sends a work item to their machines, past any bar or hold. */
  runOnThisMac(subject: string): void {
    const { items, leases, events } = this.world;
    const { agent, record } = found(items.find(subject), "Work item");
    this.#routes.delete(subject);
    leases.holds.delete(subject);
    events.assign({ subject, agent, text: record.title });
  }

  /** A machine asks for an item that it, or a dead connection of its owner's, still holds. */
  reclaim(subject: string, by: Connection): { reclaimed: boolean; reason?: string } {
    const { leases } = this.world;
    this.world.catchUp();
    const [route, holder] = [this.#routes.get(subject), leases.holds.get(subject)];
    const own = holder &&
      (isSameMachine(holder, by) || holder.revoked && holder.owner === by.owner);
    if (!own) return { reclaimed: false, reason: holder ? "held_by_other_machine" : "not_held" };
    if (route && this.#hostedRefusal(route) === "hosted_running") {
      return { reclaimed: false, reason: "hosted_running" };
    }
    leases.holds.set(subject, by);
    if (route) route.takenOverAt = undefined;
    return { reclaimed: true };
  }

  get #now(): number {
    return this.world.settings.now();
  }

  /** The agent's machines that are on call. */
  #machines(agent: Agent): Connection[] {
    return this.world.directory.connections
      .filter((each) => each.agent === agent && this.isOnCall(each));
  }

  #holder(subject: string, { openToPeers }: Route): Connection | undefined {
    const { leases, instructions } = this.world;
    return openToPeers
      ? undefined
      : leases.holds.get(subject) ?? instructions.on(subject)?.pickedUpBy;
  }

  #hostedRefusal({ takenOverAt = -Infinity }: Route): string | undefined {
    const since = this.#now - takenOverAt;
    if (since < HOSTED_RUN_MS) return "hosted_running";
    const barred = this.world.settings.barAfterTakeover && since < BAR_MS;
    return barred ? "hosted_fallback_guard" : undefined;
  }

  /** A work item that is still to do, on which no machine has said a word since it was reserved. */
  #looksUnfinished(subject: string, { commentsAtReserve }: Route): boolean {
    const item = this.world.items.find(subject);
    return item !== undefined && ["todo", "in_progress"].includes(item.record.status) &&
      !item.comments.slice(commentsAtReserve).some((each) => each.author_actor?.via_connection);
  }

  #openWindow(subject: string): void {
    if (this.#windows.has(subject)) return;
    this.#windows.set(subject, this.#now + this.world.settings.pickupWindowSeconds * 1000);
  }

  #takeOver(subject: string, what: "takeover" | "cover", why: string): void {
    const { instructions, items, seen } = this.world;
    const route = this.#routes.get(subject)!;
    // The clock may have jumped well past the end of the window.
    const at = Math.min(this.#now, this.#windows.get(subject) ?? Infinity);
    this.#windows.delete(subject);
    const instruction = instructions.on(subject);
    if (instruction) {
      if (!isOpen(instruction)) return;
      instruction.status = "not_picked_up";
      return seen.add("not_picked_up", subject, why);
    }
    route.takenOverAt = at;
    seen.add(what, subject, why);
    const item = items.find(subject);
    if (!item) return;
    items.addComment(item, {
      body: `${why} The hosted agent ${what === "cover" ? "stands in for it" : "has taken over"}.`,
      author: { type: "agent", id: route.agent.id },
      metadata: { system_type: "on_call_fallback", handoff_id: crypto.randomUUID() },
    });
  }
}

/** A new connection inherits the holds of an old one with the same machine id. */
function isSameMachine(one: Connection, other: Connection): boolean {
  return one === other ||
    one.machineId !== undefined && one.machineId === other.machineId && one.owner === other.owner;
}
