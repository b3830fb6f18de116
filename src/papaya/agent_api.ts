/**
 * The routes that a connection calls with its own token.
 *
 * @module
 */

import { redact } from "../lib/redact.ts";
import { oneLine } from "../lib/text.ts";
import * as answers from "./answers.ts";
import type { ContextBundle, Identity, Reservation } from "./answers.ts";
import { isApiError } from "./api_error.ts";
import type { EventPage } from "./event_page.ts";
import { EventPager } from "./event_pager.ts";
import { textAt } from "./events.ts";
import { agentRoute, type CallOptions, type Http, route } from "./http.ts";

export interface Declaration {
  runtime_kind: string;
  capabilities: Record<string, unknown>;
}

export type { EventPage };

/** A lease belongs to one session of one connection. */
export interface LeaseKey {
  readonly subject: string;
  readonly sessionId: string;
}

/** Why a subject was not granted. An older server may say none of this. */
export interface Conflict {
  reason?: string;
  holderSession?: string;
  holderConnection?: string;
  holderName?: string;
}

export type Bid =
  | { granted: true; renewed: boolean | undefined; ttlSeconds: number | undefined }
  | { granted: false; conflict: Conflict };

/** So that a bid on a dead connection is soon made again. After one such, a bid gets the full time. */
const BID_MS = 6000;
const QUICK_MS = 15_000;

export function whoami(http: Http, options?: CallOptions): Promise<Identity> {
  return http.request("GET", "/whoami", {
    timeoutMs: QUICK_MS,
    ...options,
    schema: answers.identity(),
  });
}

export class AgentApi {
  readonly http: Http;
  readonly #subjects: string;
  readonly #me: string;
  readonly #pager: EventPager;
  #bidUnanswered = false;

  constructor(http: Http, workspaceId: string) {
    this.http = http;
    this.#subjects = route`/workspaces/${workspaceId}/subjects`;
    this.#me = agentRoute(workspaceId);
    this.#pager = new EventPager(http, `${this.#me}/events`);
  }

  context(options?: CallOptions): Promise<ContextBundle> {
    return this.http.request("GET", `${this.#me}/context`, {
      timeoutMs: QUICK_MS,
      ...options,
      query: { max_records: 24, include_sensitive: "false" },
      schema: answers.context(),
    });
  }

  async declare(body: Declaration, options?: CallOptions): Promise<void> {
    await this.http.request("PATCH", `${this.#me}/connection`, { ...options, body });
  }

  /** The events after `since`, or without it after this connection's last ack. */
  pull(since: number | undefined, options?: CallOptions): Promise<EventPage> {
    return this.#pager.pull(since, options);
  }

  async ack(cursor: number, options?: CallOptions): Promise<void> {
    await this.http.request("POST", `${this.#me}/events/ack`, { ...options, body: { cursor } });
  }

  /** Acquires the lease, or extends it if this session has it. */
  async reserve(lease: LeaseKey & { ttlSeconds?: number }, options?: CallOptions): Promise<Bid> {
    try {
      const { reservation } = await this.http.request("POST", `${this.#subjects}/reserve`, {
        timeoutMs: this.#bidUnanswered ? undefined : BID_MS,
        ...options,
        body: { ...wireKey(lease), ttl_seconds: lease.ttlSeconds },
        schema: answers.reserved(),
      });
      this.#bidUnanswered = false;
      const ttl = reservation.granted_ttl_seconds ?? 0;
      return {
        granted: true,
        renewed: reservation.renewed,
        ttlSeconds: ttl > 0 ? ttl : undefined,
      };
    } catch (error) {
      this.#bidUnanswered = isApiError(error) && error.status === undefined;
      if (!isApiError(error, 409)) throw error;
      const conflict = {
        reason: textAt(error.detail, "reason"),
        holderSession: textAt(error.detail, "holder", "session_id"),
        holderConnection: textAt(error.detail, "holder", "connection_id"),
        holderName: textAt(error.detail, "holder", "connection_name"),
      };
      return { granted: false, conflict };
    }
  }

  /** Safe to repeat. With a `decline` reason, peers are invited to take the subject. */
  async release(lease: LeaseKey, options: CallOptions & { decline?: string } = {}): Promise<void> {
    const body = { ...wireKey(lease), declined: options.decline !== undefined };
    const send = (reason?: string): Promise<unknown> =>
      this.http.request("POST", `${this.#subjects}/release`, {
        ...options,
        body: { ...body, reason },
      });
    const reason = oneLine(redact(options.decline ?? ""), 280) || undefined;
    try {
      await send(reason);
    } catch (error) {
      // Older servers refuse the reason.
      if (!reason || !isApiError(error, 422)) throw error;
      await send();
    }
  }

  /** The live leases of every session of this connection. */
  async reservations(options?: CallOptions): Promise<Reservation[]> {
    const path = `${this.#subjects}/reservations`;
    return (await this.http.request("GET", path, { ...options, schema: answers.reservations() }))
      .reservations;
  }

  /** Ends this connection's hold on one work item, or with no subject on all of them. */
  async handBack(
    subject: string | undefined,
    options?: CallOptions,
  ): Promise<{ holdsEnded: number; releasedRun: boolean }> {
    const answer = await this.http.request("POST", `${this.#subjects}/hand-back`, {
      ...options,
      body: { subject },
      schema: answers.handBack(),
    });
    return { holdsEnded: answer.handed_back ?? 0, releasedRun: answer.released_run ?? false };
  }

  async reportActivity(subject: string, detail: string, options?: CallOptions): Promise<void> {
    const body = { detail: oneLine(redact(detail), 140), subject };
    await this.http.request("POST", `${this.#me}/activity`, { ...options, body });
  }
}

function wireKey({ subject, sessionId }: LeaseKey): { subject: string; session_id: string } {
  return { subject, session_id: sessionId };
}
