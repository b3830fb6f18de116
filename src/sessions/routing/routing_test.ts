import { deepStrictEqual, strictEqual } from "node:assert";
import { eventOf } from "../../papaya/events.ts";
import { dataOf, writeKeys } from "./keys.ts";
import { routeOf } from "./routing.ts";

const HOUR = 3_600_000;
const session = (id, { wrote, live = true, onCallSince } = {}) => ({
  entry: { id, agentId: "a", workspaceId: "w", connectionId: id },
  live,
  onCallSince,
  interests: new Map(wrote ? [["thread:t", { since: wrote, latest: wrote }]] : []),
});
const writer = session("writer", { wrote: 1 });
const ended = session("ended", { wrote: 5, live: false });
const onCall = session("on call", { onCallSince: 1 });

const cases = [
  ["the newest writer", [writer, session("newer", { wrote: 2 })], {}, "newer"],
  ["a writer before one on call", [onCall, writer], {}, "writer"],
  ["a live writer before one that ended", [ended, writer], {}, "writer"],
  ["one on call before a writer that ended", [ended, onCall], {}, "on call"],
  ["a writer that ended, for the next session", [ended], {}, "ended"],
  ["nobody who wrote only afterwards", [session("late", { wrote: 11 })], {}, undefined],
  ["nobody who went on call afterwards", [session("late", { onCallSince: 11 })], {}, undefined],
  ["the less busy of two on call", [session("busy", { onCallSince: 1 }), onCall], {}, "on call"],
  ["a writer that slept, however old it is", [writer], { now: HOUR }, "writer"],
  ["nobody else once it is stale", [ended, onCall], { now: HOUR }, undefined],
  ["nobody on call if it needs no action", [onCall], { action: "acknowledge" }, undefined],
  ["nobody if the playbook ignores it", [writer], { action: "ignore" }, undefined],
  ["only the connection that Papaya chose to answer", [writer, onCall], {
    payload: { answering: "you", answerer_connection_id: "on call" },
  }, "on call"],
];

for (const [whom, candidates, { payload, ...arrival }, expected] of cases) {
  Deno.test(`a mention goes to ${whom}`, () => {
    const event = eventOf({ id: 1, kind: "mention.you", subject: "thread:T", payload });
    const load = ({ id }) => ({ sameSubject: 0, total: id === "busy" ? 3 : 0 });
    const route = routeOf({ event, action: "act", at: 10, now: 10, ...arrival }, candidates, load);
    strictEqual(route?.to.id, expected);
  });
}

const writes = [
  ["post_message", {}, { id: "M" }, ["thread:m"]],
  ["post_message", { parent_id: "p", channel_id: "c" }, { id: "m" }, ["thread:p", "dmchannel:c"]],
  ["create_work_item", {}, { id: "w", short_id: "ACME-1" }, ["work_item:w", "work_item:acme-1"]],
  ["add_label", { work_item_id: "ACME-1" }, { id: "l", work_item_id: "w" }, [
    "work_item:acme-1",
    "work_item:w",
  ]],
  ["reply_in_agent_dm", { conversation_id: "d" }, {}, ["dm:d"]],
  ["reply_to_machine_task", { machine_task_id: "k" }, {}, ["task:k"]],
  ["get_work_item", { work_item_id: "w" }, {}, []],
  ["post_message", {}, { id: "m", status_code: 403 }, []],
  ["post_message", {}, { id: "m", error: "no" }, []],
];

for (const [tool, input, answer, keys] of writes) {
  Deno.test(`${tool} answered with ${JSON.stringify(answer)} touches ${keys.join(" and ") || "nothing"}`, () => {
    const data = dataOf({ content: [{ type: "text", text: JSON.stringify(answer) }] });
    deepStrictEqual(data ? writeKeys(tool, input, data) : [], keys);
  });
}
