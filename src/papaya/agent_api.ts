/**
 * The routes that a connection calls with its own token.
 *
 * @module
 */

import * as z from "zod/mini";
import { parseTimestamp } from "../lib/clock.ts";
import { numberOf, parseExact } from "../lib/json.ts";
import { redact } from "../lib/redact.ts";
import { lenient, maybeText } from "../lib/schema.ts";
import { oneLine } from "../lib/text.ts";
import { isApiError } from "./api_error.ts";
import { eventOf, type PapayaEvent, textAt } from "./events.ts";
import { type CallOptions, type Http, route } from "./http.ts";

const named = lenient(z.looseObject({
  id: maybeText,
  name: maybeText,
  display_name: maybeText,
  handle: maybeText,
  slug: maybeText,
}));
const identityFields = { agent: named, workspace: named, connection: named };
const identitySchema = z.looseObject({
  ...identityFields,
  kind: maybeText,
  context_preview: maybeText,
});
const contextSchema = z.looseObject({
  ...identityFields,
  rendered: maybeText,
  content_hash: maybeText,
  as_of: maybeText,
  rules: lenient(z.array(z.unknown())),
  playbook: lenient(z.record(z.string(), z.unknown())),
});
const pageSchema = z.object({
  events: z.array(z.unknown()),
  next_cursor: z.optional(z.unknown()),
  has_more: lenient(z.boolean()),
  server_time: maybeText,
});
const reservationSchema = z.looseObject({
  subject: maybeText,
  renewed: lenient(z.boolean()),
  granted_ttl_seconds: lenient(z.number()),
  holder: lenient(z.looseObject({ session_id: maybeText })),
});
const reservedSchema = z.object({ reservation: lenient(reservationSchema) });
const reservationsSchema = z.object({ reservations: z.array(reservationSchema) });
const handBackSchema = z.object({
  handed_back: lenient(z.coerce.number()),
  released_run: lenient(z.boolean()),
});

export type Identity = z.infer<typeof identitySchema>;
export type ContextBundle = z.infer<typeof contextSchema>;
export type Reservation = z.infer<typeof reservationSchema>;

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
    schema: identitySchema,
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
      schema: contextSchema,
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
      schema: pageSchema,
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
        schema: reservedSchema,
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
    return (await this.http.request("GET", path, { ...options, schema: reservationsSchema }))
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
      schema: handBackSchema,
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
