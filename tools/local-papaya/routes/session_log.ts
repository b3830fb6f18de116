/** The session log: pings, and entries, each kept once. @module */

import * as z from "zod/mini";
import { checked, Refusal, textUpTo } from "../http.ts";
import { asAgent, asUser, type Handler, ME, recent, type Routes } from "./route.ts";

const batch = z.object({
  client_now: z.iso.datetime({ offset: true }),
  entries: z.array(z.looseObject({
    client_entry_id: z.uuid(),
    client_seq: z.int().check(z.gte(1)),
    epoch: z.int(),
    source: z.enum(["agent", "gateway"]),
    summary: textUpTo(240),
  })).check(z.maxLength(50)),
});

const ping: Handler = ({ world: { sessionLog: { visibility, epoch } } }) => ({ visibility, epoch });

const addEntries: Handler = ({ world: { sessionLog: log }, params: { key }, body }) => {
  if (log.visibility === "off") throw new Refusal(403, { code: "session_log_off" });
  const results = checked(batch, body).entries.map((entry) => {
    const { client_entry_id } = entry;
    const known = log.entries.some((each) => each.client_entry_id === client_entry_id);
    const status = known ? "duplicate" : entry.epoch === log.epoch ? "accepted" : "stale";
    if (status === "accepted") log.entries.push({ key, ...entry });
    return { client_entry_id, status };
  });
  return { results };
};

const OWN = "/agent-client/workspaces/:workspace/me";

export const sessionLogRoutes: Routes = {
  [`POST ${ME}/sessions/:key/ping`]: recent(asAgent(ping)),
  [`POST ${ME}/sessions/:key/entries`]: recent(asAgent(addEntries)),
  [`POST ${OWN}/sessions/:key/ping`]: recent(asUser(ping)),
  [`POST ${OWN}/sessions/:key/entries`]: recent(asUser(addEntries)),
};
