/** The event stream, leases, holds and progress notes. @module */

import { invalidField, requiredText } from "../http.ts";
import { describeLease } from "../state/leases.ts";
import { asAgent, ME, recent, type Routes } from "./route.ts";

const SUBJECTS = "/workspaces/:workspace/subjects";

function refuseLonger(field: string, value: string | undefined, limit: number): void {
  if ([...value ?? ""].length > limit) throw invalidField(field, `At most ${limit} characters`);
}

export const workRoutes: Routes = {
  [`GET ${ME}/events`]: asAgent(({ world, url, processId }, connection) => {
    const limit = Number(url.searchParams.get("limit") ?? 50);
    const since = Number(url.searchParams.get("since") ?? connection.acked);
    if (!(limit >= 1 && limit <= 200)) throw invalidField("limit", "Must be from 1 to 200");
    if (!Number.isInteger(since)) throw invalidField("since", "Must be an integer");
    world.catchUp();
    // A named process that never declared itself, such as a session, is nobody's heartbeat.
    if (!processId || connection.declaredProcesses.has(processId)) world.routing.pulled(connection);
    return new Response(world.events.page(connection, since, limit), {
      headers: { "content-type": "application/json" },
    });
  }),

  [`POST ${ME}/events/ack`]: asAgent(({ body }, connection) => {
    if (!Number.isInteger(body?.cursor)) throw invalidField("cursor", "Must be an integer");
    connection.acked = Math.max(connection.acked, body.cursor);
    return { cursor: connection.acked };
  }),

  [`POST ${SUBJECTS}/reserve`]: asAgent(({ world, body }, connection) => {
    const [subject, session] = [requiredText(body, "subject"), requiredText(body, "session_id")];
    refuseLonger("session_id", session, 120);
    return { reservation: world.leases.reserve(connection, subject, session, body.ttl_seconds) };
  }),

  [`POST ${SUBJECTS}/release`]: asAgent(({ world, body }, connection) => {
    const [subject, session] = [requiredText(body, "subject"), requiredText(body, "session_id")];
    if (world.settings.oldServer && "reason" in body) throw invalidField("reason", "Unknown field");
    refuseLonger("reason", body.reason, 280);
    const how = { declined: body.declined, note: body.reason };
    return { released: world.leases.release(connection, subject, session, how) };
  }),

  [`GET ${SUBJECTS}/reservations`]: asAgent(({ world }, connection) => ({
    reservations: world.leases.active()
      .filter((lease) => lease.connection === connection)
      .map(describeLease),
  })),

  [`GET ${SUBJECTS}/reservation`]: asAgent(({ world, url }) => {
    const lease = world.leases.on(url.searchParams.get("subject") ?? "");
    return { reservation: lease ? describeLease(lease) : null };
  }),

  [`POST ${SUBJECTS}/hand-back`]: recent(asAgent(({ world, body }, connection) => {
    const subject = body?.subject;
    if (subject !== undefined && !/^work_item:[0-9a-f-]{36}$/.test(subject)) {
      throw invalidField("subject", "Only a work item can be handed back");
    }
    return world.leases.handBack(connection, subject);
  })),

  [`POST ${ME}/activity`]: recent(asAgent(({ world, body }) => {
    refuseLonger("detail", requiredText(body, "detail"), 140);
    world.content.activity.push(body);
    return { shown: true };
  })),
};
