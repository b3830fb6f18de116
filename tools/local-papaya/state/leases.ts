/**
 * Leases and holds. A lease belongs to one session of one connection, and every change of hands is
 * announced on the agent's event stream.
 *
 * @module
 */

import { type Json, Refusal } from "../http.ts";
import type { Connection } from "./directory.ts";
import type { World } from "./world.ts";

export interface Lease {
  subject: string;
  connection: Connection;
  sessionId: string;
  ttlSeconds: number;
  expiresAt: number;
}

export type Ending = "holder" | "declined" | "expired" | "revoked" | "human";

export interface LeaseChange {
  change: "acquired" | "renewed" | Ending;
  subject: string;
  connection: Connection;
  sessionId: string;
  at: number;
  /** The reason given with a decline. */
  note?: string;
}

export function isListeners({ sessionId }: Lease): boolean {
  return /-l-[0-9a-f]{8}$/.test(sessionId);
}

export class Leases {
  readonly history: LeaseChange[] = [];
  /** Subject → the connection whose listener last took that work item. */
  readonly holds = new Map<string, Connection>();
  /** Subject → the `reason` with which every bid for it is refused. */
  readonly refusals = new Map<string, string>();
  readonly #active = new Map<string, Lease>();

  constructor(private readonly world: World) {}

  active(): Lease[] {
    this.expireDue();
    return [...this.#active.values()];
  }

  on(subject: string): Lease | undefined {
    this.expireDue();
    return this.#active.get(subject);
  }

  /** Acquires or extends a lease and returns it in wire form, or throws a 409. */
  reserve(connection: Connection, subject: string, sessionId: string, ttl?: number): Json {
    this.world.catchUp();
    const held = this.#active.get(subject);
    const refusal = this.#refusal(connection, subject, sessionId, held);
    if (refusal) {
      const reason = this.world.settings.oldServer ? undefined : refusal;
      // An older server gives no reason, and has only this placeholder to say it with.
      const holder = refusal.startsWith("hosted_")
        ? { connection_id: "papaya-hosted" }
        : { session_id: refusal.endsWith("_by_other_machine") ? "held" : "routed" };
      throw new Refusal(409, { subject, holder, ...(held && describeLease(held)), reason });
    }
    const ttlSeconds = Math.min(ttl ?? Infinity, this.world.settings.leaseTtlSeconds);
    const expiresAt = this.world.settings.now() + ttlSeconds * 1000;
    const lease = { subject, connection, sessionId, ttlSeconds, expiresAt };
    this.#active.set(subject, lease);
    this.#record(lease, held ? "renewed" : "acquired");
    if (!held) this.#announce(lease, "subject.reserved");
    if (subject.startsWith("work_item:") && isListeners(lease)) this.holds.set(subject, connection);
    if (!held) this.world.routing.pickedUp(lease);
    return { ...describeLease(lease), renewed: held !== undefined };
  }

  /** Ends a lease if this session holds it. Anyone else's release changes nothing. */
  release(
    connection: Connection,
    subject: string,
    sessionId: string,
    { declined, note }: { declined?: boolean; note?: string } = {},
  ): boolean {
    const held = this.on(subject);
    if (held?.connection !== connection || held.sessionId !== sessionId) return false;
    this.#end(held, declined ? "declined" : "holder", note);
    return true;
  }

  /** Ends a lease from outside: by default, a person takes the subject away. */
  end(subject: string, ending: Ending = "human"): void {
    const held = this.on(subject);
    if (held) this.#end(held, ending);
  }

  /** Gives up one hold along with its lease, or with no subject every hold and no lease. */
  handBack(connection: Connection, subject?: string): Json {
    const subjects = (subject ? [subject] : [...this.holds.keys()])
      .filter((each) => this.holds.get(each) === connection);
    for (const each of subjects) this.holds.delete(each);
    const running = subject !== undefined && this.on(subject)?.connection === connection;
    if (running) this.end(subject, "declined");
    else if (subject && subjects.length) this.world.routing.handedBack(subject);
    return { handed_back: subjects.length, released_run: running };
  }

  expireDue(): void {
    const now = this.world.settings.now();
    for (const lease of this.#active.values()) {
      if (lease.expiresAt <= now) this.#end(lease, "expired");
    }
  }

  #refusal(bidder: Connection, subject: string, session: string, held?: Lease): string | undefined {
    if (this.refusals.has(subject)) return this.refusals.get(subject);
    if (held) {
      return held.connection === bidder && held.sessionId === session ? undefined : "leased";
    }
    return this.world.routing.refusal(subject, bidder);
  }

  #end(lease: Lease, ending: Ending, note?: string): void {
    this.#active.delete(lease.subject);
    this.#record(lease, ending, note);
    this.#announce(lease, "subject.released", ending);
    this.world.routing.ended(lease, ending, note);
  }

  #record(lease: Lease, change: LeaseChange["change"], note?: string): void {
    const { subject, connection, sessionId } = lease;
    this.history.push({
      change,
      subject,
      connection,
      sessionId,
      at: this.world.settings.now(),
      note,
    });
  }

  #announce(lease: Lease, kind: string, reason?: Ending): void {
    const { subject, connection: { agent } } = lease;
    this.world.events.append({
      kind,
      subject,
      reservable: false,
      actor: { type: "agent", id: agent.id, display_name: agent.name },
      payload: { subject, holder: describeLease(lease).holder, reason },
    }, { agent });
  }
}

export function describeLease(
  { subject, connection, sessionId, ttlSeconds, expiresAt }: Lease,
): Json {
  return {
    subject,
    granted_ttl_seconds: ttlSeconds,
    lease_expires_at: new Date(expiresAt).toISOString(),
    holder: {
      connection_id: connection.id,
      connection_name: connection.name,
      session_id: sessionId,
    },
  };
}
