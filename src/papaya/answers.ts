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

/** Each field may be absent, but JSON with none of them is someone else's. */
function someOf<Shape extends z.core.$ZodLooseShape>(
  shape: Shape,
): z.ZodMiniObject<Shape, z.core.$loose> {
  const isOurs = (value: Record<string, unknown>): boolean =>
    Object.keys(shape).some((name) => value[name] !== undefined);
  return z.looseObject(shape).check(z.refine(isOurs));
}

export const identity = onDemand(() =>
  someOf({ ...identityFields(), kind: maybeText, context_preview: maybeText })
);

export const context = onDemand(() =>
  someOf({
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

export const reserved = onDemand(() => z.object({ reservation: reservation() }));

export const reservations = onDemand(() => z.object({ reservations: z.array(reservation()) }));

export const handBack = onDemand(() =>
  someOf({ handed_back: lenient(z.coerce.number()), released_run: lenient(z.boolean()) })
);

export type Identity = z.infer<ReturnType<typeof identity>>;
export type ContextBundle = z.infer<ReturnType<typeof context>>;
export type PageBody = z.infer<ReturnType<typeof page>>;
export type Reservation = z.infer<ReturnType<typeof reservation>>;
