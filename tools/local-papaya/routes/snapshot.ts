/** A connection's status snapshot, checked against every limit that the makers document. @module */

import * as z from "zod/mini";
import { checked, invalidField, textUpTo } from "../http.ts";
import { asAgent, ME, recent, type Routes } from "./route.ts";

const MAX_BYTES = 64 * 1024;

const time = z.iso.datetime({ offset: true });
const count = z.int().check(z.gte(0));
const [ref, line, url] = [textUpTo(200), textUpTo(300), z.nullable(z.string())];

function rows(most: number, row: z.core.$ZodLooseShape): z.ZodMiniType {
  return z.array(z.strictObject(row)).check(z.maxLength(most));
}

const waits = rows(25, {
  kind: z.enum(["decision", "capability", "pull_request", "question", "blocker"]),
  ref,
  text: textUpTo(500),
  how: line,
  since: time,
});

const snapshot = z.strictObject({
  as_of: time,
  summary: line,
  capacity: z.strictObject({ max_concurrent: count, in_use: count }),
  health: z.strictObject({ state: z.enum(["ready", "degraded", "blocked"]), headline: line }),
  in_flight: rows(25, {
    ref,
    title: line,
    phase: textUpTo(100),
    since: time,
    about: z.nullable(z.strictObject({
      kind: z.enum(["work_item", "machine_instruction"]),
      short_id: textUpTo(40),
      url,
    })),
  }),
  needs_you: waits,
  blocked: waits,
  recently_finished: rows(10, { ref, title: line, outcome: line, url, at: time }),
});

export const snapshotRoutes: Routes = {
  [`PUT ${ME}/connection/status`]: recent(asAgent(({ body }, connection) => {
    const bytes = new TextEncoder().encode(JSON.stringify(body)).length;
    if (bytes > MAX_BYTES) throw invalidField("body", "At most 64 KiB");
    connection.snapshot = checked(snapshot, body);
    return new Response(null, { status: 204 });
  })),
};
