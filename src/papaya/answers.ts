/**
 * What we read of the answers to a connection's own routes. Unknown fields are kept or ignored.
 *
 * @module
 */

import * as z from "zod/mini";
import { lenient, maybeText, onDemand } from "../lib/schema.ts";

const identityFields = onDemand(() => {
  const named = lenient(z.looseObject({
    id: maybeText,
    name: maybeText,
    display_name: maybeText,
    handle: maybeText,
    slug: maybeText,
  }));
  return { agent: named, workspace: named, connection: named };
});

export const identity = onDemand(() =>
  z.looseObject({ ...identityFields(), kind: maybeText, context_preview: maybeText })
);

export const context = onDemand(() =>
  z.looseObject({
    ...identityFields(),
    rendered: maybeText,
    content_hash: maybeText,
    as_of: maybeText,
    rules: lenient(z.array(z.unknown())),
    playbook: lenient(z.record(z.string(), z.unknown())),
  })
);

export const page = onDemand(() =>
  z.object({
    events: z.array(z.unknown()),
    next_cursor: z.optional(z.unknown()),
    has_more: lenient(z.boolean()),
    server_time: maybeText,
  })
);

const reservation = onDemand(() =>
  z.looseObject({
    subject: maybeText,
    renewed: lenient(z.boolean()),
    granted_ttl_seconds: lenient(z.number()),
    holder: lenient(z.looseObject({ session_id: maybeText })),
  })
);

export const reserved = onDemand(() => z.object({ reservation: lenient(reservation()) }));

export const reservations = onDemand(() => z.object({ reservations: z.array(reservation()) }));

export const handBack = onDemand(() =>
  z.object({ handed_back: lenient(z.coerce.number()), released_run: lenient(z.boolean()) })
);

export type Identity = z.infer<ReturnType<typeof identity>>;
export type ContextBundle = z.infer<ReturnType<typeof context>>;
export type Reservation = z.infer<ReturnType<typeof reservation>>;
