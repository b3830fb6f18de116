/** Work items: the assigned list, records, statuses, comments, milestones and reclaim. @module */

import * as z from "zod/mini";
import { checked, textUpTo } from "../http.ts";
import type { Connection } from "../state/directory.ts";
import type { WorkItem } from "../state/work_items.ts";
import { asAgent, type Call, type Handler, recent, type Routes } from "./route.ts";

const ITEMS = "/workspaces/:workspace/work-items";

const change = z.strictObject({ status: z.string() });
const comment = z.strictObject({
  body: textUpTo(Infinity),
  metadata: z.optional(z.strictObject({ mentions: z.array(z.looseObject({ id: z.string() })) })),
});
const milestone = z.strictObject({ text: textUpTo(10_000), milestone: z.string() });

function onItem(handle: (item: WorkItem, call: Call, connection: Connection) => unknown): Handler {
  return asAgent((call, connection) => {
    call.world.catchUp();
    return handle(call.world.items.visibleTo(connection, call.params.item!), call, connection);
  });
}

export const workItemRoutes: Routes = {
  [`GET ${ITEMS}`]: recent(asAgent(({ world: { items }, url }, connection) => {
    const { owner_id: owner, status } = Object.fromEntries(url.searchParams);
    return items.all()
      .filter(({ agent }) => agent.workspace === connection.agent.workspace)
      .filter(({ agent, assigner }) => !owner || assigner && agent.id === owner)
      .filter(({ record }) => !status || record.status === status)
      .map((item) => items.describe(item));
  })),

  [`GET ${ITEMS}/:item`]: onItem((item, { world }) => world.items.describe(item)),

  [`PATCH ${ITEMS}/:item`]: onItem((item, { world, body }, connection) =>
    world.items.setStatus(item, checked(change, body).status, connection)
  ),

  [`GET ${ITEMS}/:item/comments`]: onItem(({ comments }) => comments),

  [`POST ${ITEMS}/:item/comments`]: onItem(({ record, comments }, call, connection) => {
    const { body, metadata } = checked(comment, call.body);
    call.world.items.commentAs(connection, { work_item_id: record.id, content: body }, metadata);
    return comments.at(-1);
  }),

  [`POST /agent-client${ITEMS}/:item/reclaim`]: recent(onItem(({ record }, call, connection) => {
    checked(z.strictObject({}), call.body);
    return call.world.routing.reclaim(`work_item:${record.id}`, connection);
  })),

  "POST /workspaces/:workspace/machine-tasks/:task/reply": recent(
    asAgent(({ world, params, body }, connection) =>
      world.tasks.reply(connection, params.task!, checked(milestone, body))
    ),
  ),
};
