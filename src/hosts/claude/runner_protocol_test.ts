import { deepStrictEqual, match, strictEqual } from "node:assert";
import * as fc from "fast-check";
import { recordingChannel } from "../../../tests/support/recording_channel.ts";
import { ClaudeProtocol } from "./runner_protocol.ts";

const system = (subtype, more) => ({ type: "system", subtype, ...more });
const started = (id) => ({ type: "command_lifecycle", command_uuid: id, state: "started" });
const reply = (block, more) => ({ type: "assistant", message: { content: [block] }, ...more });
const result = (more) => ({ type: "result", is_error: false, ...more });
const tasks = (...ids) =>
  system("background_tasks_changed", {
    tasks: ids.map((id) => ({ task_id: id, description: id })),
  });
const [RUNNING, IDLE] = ["running", "idle"].map((state) =>
  system("session_state_changed", { state })
);

/** A host that has started on its prompt. */
function running() {
  const channel = recordingChannel();
  const timers = new Set();
  const protocol = new ClaudeProtocol(channel, {
    after: (_ms, action) => (timers.add(action), () => timers.delete(action)),
  });
  const hear = (...lines) => lines.forEach((line) => protocol.receive(line));
  const wait = () => [...timers].forEach((action) => timers.delete(action) && action());
  protocol.deliver({ id: "prompt", text: "Go." });
  hear(started("prompt"));
  return { channel, protocol, hear, wait };
}

const passing = (fault, more) => ({ kind: "passing_fault", fault, ...more });
const final = (fault) => ({ kind: "final_fault", fault });
const limit = (status) => ({ type: "rate_limit_event", rate_limit_info: { status, resetsAt: 9 } });

const endings = [
  ["rate_limit", { api_error_status: 429 }, passing("rate_limit"), limit("allowed")],
  ["rate_limit", {}, passing("usage_limit", { retryAt: 9000 }), limit("rejected")],
  ["billing_error", { api_error_status: 400 }, passing("usage_limit")],
  ["unknown", { api_error_status: 400, result: "API usage limits" }, passing("usage_limit")],
  ["server_error", { api_error_status: 500 }, passing("capacity")],
  ["server_error", {}, passing("broken_stream")],
  ["server_error", { api_error: "connection_failed" }, passing("offline")],
  ["authentication_failed", { api_error: "no_credential" }, passing("signed_out")],
  ["model_not_found", { api_error_status: 404 }, passing("cannot_start")],
  ["unknown", { api_error_status: 400, result: "rate limit, overloaded" }, final("failed")],
  ["invalid_request", { stop_reason: "refusal" }, final("refused")],
  [undefined, { subtype: "error_max_budget_usd" }, final("cost_limit")],
  [undefined, { subtype: "error_during_execution" }, final("failed")],
];

for (const [error, fields, expected, earlier = {}] of endings) {
  Deno.test(`Claude Code's ${error} with ${JSON.stringify(fields)} is ${expected.fault}`, () => {
    const { channel, hear } = running();
    hear(earlier, reply({ text: "No." }, { error }), result({ is_error: true, ...fields }), IDLE);
    deepStrictEqual([channel.told("ending")[0].cause, channel.isClosed], [expected, true]);
  });
}

const asks = [
  ["SandboxNetworkAccess", { host: "a.test" }, { kind: "host", target: "a.test" }],
  ["Grep", { path: "/a" }, { kind: "read", target: "/a" }],
  ["NotebookEdit", { notebook_path: "/a" }, { kind: "write", target: "/a" }],
  ["mcp__own__save", { path: "/a" }, { kind: "tool", target: "mcp__own__save" }],
  ["AskUserQuestion", "odd", { kind: "tool", target: "AskUserQuestion" }],
];

for (const [tool_name, input, expected] of asks) {
  Deno.test(`Claude Code is refused ${tool_name}`, () => {
    const { channel, hear } = running();
    const request = { subtype: "can_use_tool", tool_name, input };
    hear({ type: "control_request", request_id: "r", request });
    const { request_id, response } = channel.written.at(-1).response;
    deepStrictEqual([request_id, response.behavior], ["r", "deny"]);
    deepStrictEqual(channel.told("denial"), [expected]);
  });
}

Deno.test("a message counts as taken only once Claude Code has had time to save it", () => {
  const { channel, protocol, hear, wait } = running();
  protocol.deliver({ id: "m", text: "Stop." });
  hear({ ...started("m"), state: "queued" }, result(), IDLE);
  strictEqual(channel.isClosed, false);
  hear(started("m"));
  wait();
  deepStrictEqual(channel.told("receipt"), []);
  hear({ type: "control_response", response: { request_id: channel.written.at(-1).request_id } });
  deepStrictEqual(channel.told("receipt"), ["m"]);
});

Deno.test("Claude Code's last words are not those of a subagent", () => {
  const { channel, hear } = running();
  hear(reply({ text: "Mine." }), reply({ text: "Theirs." }, { parent_tool_use_id: "t" }));
  deepStrictEqual(channel.told("said"), ["Mine."]);
});

const answers = [
  ["DONE", ["server"], true],
  ["Nothing more to do.", ["server"], true],
  ["WAIT", ["server"], false],
  ["**Wait**.", ["server"], false],
  ["I started a build too.", ["server", "build"], false],
];

for (const [answer, left, ends] of answers) {
  Deno.test(`with ${left} in the background, "${answer}" ${ends ? "ends" : "keeps"} the run`, () => {
    const { channel, hear, wait } = running();
    hear(tasks("server"), result(), IDLE);
    strictEqual(channel.isClosed, false);
    wait();
    const { uuid, message } = channel.written.at(-1);
    match(message.content, /- server/);
    hear(RUNNING, started(uuid), tasks(...left));
    hear(result({ result: answer, user_message_uuids: [uuid] }), IDLE);
    strictEqual(channel.isClosed, ends);
  });
}

Deno.test("the turn that follows a background command is not cut off", () => {
  const { channel, hear, wait } = running();
  hear(tasks("build"), result(), IDLE, tasks(), RUNNING);
  wait();
  strictEqual(channel.isClosed, false);
  hear(result(), IDLE);
  strictEqual(channel.isClosed, true);
});

Deno.test("no line of Claude Code's makes its reader throw", async () => {
  const type = fc.constantFrom("assistant", "user", "result", "control_request", "system");
  const keys = fc.constantFrom("subtype", "message", "request", "tasks", "errors", "result");
  await fc.assert(fc.property(type, fc.dictionary(keys, fc.jsonValue()), (type, fields) => {
    running().hear({ type, ...fields });
  }));
});

Deno.test("the end of a task is shown only if its command ran in the background", () => {
  const { channel, hear } = running();
  const ended = (summary) => system("task_notification", { tool_use_id: "call", summary });
  hear(reply({ id: "call", name: "Bash", input: { command: "make" } }), ended("make"));
  hear({
    type: "user",
    message: { content: [{ tool_use_id: "call" }] },
    tool_use_result: { backgroundTaskId: "task" },
  }, ended("make completed"));
  deepStrictEqual(channel.told("progress").map(({ text }) => text), ["$ make", "make completed"]);
});
