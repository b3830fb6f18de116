import { apiOf, type Connection } from "../agent/connection.ts";
import { isApiError } from "../papaya/api_error.ts";
import { textAt, triggerTextOf, workItemIdOf } from "../papaya/events.ts";
import { ReportsApi } from "../papaya/reports_api.ts";
import type { JobInput } from "./job.ts";
import type { SubjectFacts } from "./worktrees/choice.ts";

/** What may say which repository a job is for. An event has only a summary of its item. */
export async function subjectFacts(
  input: JobInput,
  connection: Connection,
  signal: AbortSignal | undefined,
): Promise<SubjectFacts> {
  const event = "event" in input ? input.event : undefined;
  const dispatched = "dispatched" in input ? input.dispatched : undefined;
  const itemId = event ? workItemIdOf(event) : dispatched?.source_work_item_id;
  const api = new ReportsApi(apiOf(connection).http, connection.workspaceId);
  const item = itemId && await api.workItem(itemId, { signal }).catch((error) => {
        if (!isApiError(error, 403)) throw error;
      }) || event?.payload.work_item;
  const said = event
    ? [triggerTextOf(event), JSON.stringify(event.payload.references)]
    : [dispatched?.prompt];
  return {
    records: [event?.payload, item],
    about: [textAt(item, "title"), textAt(item, "description")].join("\n"),
    latest: said.join("\n"),
  };
}
