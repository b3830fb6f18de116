/**
 * The routes that a connection calls with its own token.
 *
 * @module
 */

import { parseTimestamp } from "../lib/clock.ts";
import { numberOf, parseExact } from "../lib/json.ts";
import { redact } from "../lib/redact.ts";
import { oneLine } from "../lib/text.ts";
import * as answers from "./answers.ts";
import type { ContextBundle, Identity, Reservation } from "./answers.ts";
import { isApiError } from "./api_error.ts";
import { eventOf, type PapayaEvent, textAt } from "./events.ts";
import { type CallOptions, type Http, route } from "./http.ts";

export interface Declaration {
  runtime_kind: string;
  capabilities: Record<string, unknown>;
}

export interface EventPage {
  /** In ascending order. */
  events: PapayaEvent[];
  /** Where the next pull starts. Absent only if neither the request nor the answer told. */
  position: number | undefined;
  hasMore: boolean;
  serverTime: number | undefined;
}

/** A lease belongs to one session of one connection. */
export interface LeaseKey {
  readonly subject: string;
  readonly sessionId: string;
}

/** Why a subject was not granted. A proxy's 409 has none of these. */
export interface Conflict {
  reason?: string;
  holderSession?: string;
  holderConnection?: string;
  holderName?: string;
}

export type Bid =
  | { granted: true; renewed: boolean | undefined; ttlSeconds: number | undefined }
  | { granted: false; conflict: Conflict };

/** The most that the server puts on one page. */
const PAGE_SIZE = 200;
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

  constructor(http: Http, workspaceId: string) {
    this.http = http;
    this.#subjects = route`/workspaces/${workspaceId}/subjects`;
    this.#me = route`/workspaces/${workspaceId}/polyweave-agents/me`;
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
  async pull(since: number | undefined, options?: CallOptions): Promise<EventPage> {
    const page = await this.http.request("GET", `${this.#me}/events`, {
      ...options,
      query: { limit: PAGE_SIZE, since },
      schema: answers.page(),
      parse: parseExact,
    });
    const events = page.events.flatMap((envelope) => eventOf(envelope) ?? [])
      .filter((event) => since === undefined || event.id > since).sort((a, b) => a.id - b.id);
    const marks = [since, numberOf(page.next_cursor), events.at(-1)?.id]
      .filter((mark) => mark !== undefined);
    const position = marks.length ? Math.max(...marks) : undefined;
    return {
      events,
      position,
      // Asking again for a page that moved nothing would never end.
      hasMore: page.has_more === true && position !== since,
      serverTime: parseTimestamp(page.server_time),
    };
  }

  async ack(cursor: number, options?: CallOptions): Promise<void> {
    await this.http.request("POST", `${this.#me}/events/ack`, { ...options, body: { cursor } });
  }

  /** Acquires the lease, or extends it if this session has it. */
  async reserve(lease: LeaseKey & { ttlSeconds?: number }, options?: CallOptions): Promise<Bid> {
    try {
      const { reservation } = await this.http.request("POST", `${this.#subjects}/reserve`, {
        ...options,
        body: { ...wireKey(lease), ttl_seconds: lease.ttlSeconds },
        schema: answers.reserved(),
      });
      const ttl = reservation?.granted_ttl_seconds ?? 0;
      return {
        granted: true,
        renewed: reservation?.renewed,
        ttlSeconds: ttl > 0 ? ttl : undefined,
      };
    } catch (error) {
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
