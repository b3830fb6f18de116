import { until } from "../../tools/machine.ts";
import { McpHost } from "./mcp_host.ts";

/** Posts a message, and returns the subject of its thread. */
export async function post(host: McpHost, parent?: string): Promise<string> {
  const parent_id = parent?.replace("thread:", "");
  const { id } = JSON.parse(await host.call("post_message", { content: "Thoughts?", parent_id }));
  return `thread:${parent_id ?? id}`;
}

export async function described(host: McpHost) {
  return JSON.parse(await host.call("papaya_session"));
}

export function pendingIn(host: McpHost, count: number) {
  return until(async () => (await described(host)).pending === count, `${count} pending`);
}

export function eventIdsIn(text: string): number[] {
  return Array.from(text.matchAll(/^Papaya event (\d+) /gm), ([, id]) => Number(id));
}

/** Resolves once the sessions have taken in every event so far. */
export function streamRead(papaya) {
  const { head } = papaya.events;
  const pulls = () =>
    papaya.requestsTo("/events").filter(({ query }) => Number(query.since) >= head);
  return until(() => {
    papaya.doorbell.ring(papaya.agent, "papaya.events_available", {});
    return pulls().length;
  });
}
