import { deepStrictEqual, match, strictEqual } from "node:assert";
import * as fc from "fast-check";
import { recordingChannel } from "../../../tests/support/recording_channel.ts";
import { CodexProtocol } from "./runner_protocol.ts";

const completed = (turn, threadId = "t") => ({
  method: "turn/completed",
  params: { threadId, turn: { id: "1", status: "completed", ...turn } },
});
const item = (stage, item) => ({ method: `item/${stage}`, params: { threadId: "t", item } });
const receipt = (clientId) => item("completed", { type: "userMessage", clientId });

function connected(settings = {}) {
  const channel = recordingChannel();
  const protocol = new CodexProtocol(channel, settings, undefined);
  const hear = (...lines) => lines.forEach((line) => protocol.receive(line));
  const last = () => channel.written.at(-1);
  const answer = (reply) => hear({ id: last().id, ...reply });
  protocol.deliver({ id: "prompt", text: "Go." });
  answer({ result: {} });
  answer({ result: { thread: { id: "t" } } });
  return { channel, protocol, hear, answer, last };
}

function running() {
  const host = connected();
  host.answer({ result: { turn: { id: "1" } } });
  host.hear(receipt("prompt"));
  return host;
}

const passing = (fault, more) => ({ kind: "passing_fault", fault, ...more });
const final = (fault) => ({ kind: "final_fault", fault });

const endings = [
  ["usageLimitExceeded", passing("usage_limit", { retryAt: 9000 })],
  ["projectSpendLimitExceeded", passing("usage_limit")],
  ["rateLimitExceeded", passing("rate_limit")],
  [{ responseTooManyFailedAttempts: { httpStatusCode: 429 } }, passing("rate_limit")],
  ["serverOverloaded", passing("capacity")],
  [{ httpConnectionFailed: { httpStatusCode: 502 } }, passing("capacity")],
  [{ httpConnectionFailed: { httpStatusCode: 401 } }, passing("signed_out")],
  [{ httpConnectionFailed: { httpStatusCode: null } }, passing("offline")],
  [{ responseStreamDisconnected: { httpStatusCode: 200 } }, passing("broken_stream")],
  ["other", passing("broken_stream"), "stream disconnected before completion"],
  ["other", passing("signed_out"), "Missing environment variable: `KEY`."],
  ["other", final("failed"), "usage limit, please sign in"],
  ["contextWindowExceeded", final("failed")],
  ["bioPolicy", final("refused")],
  [{ notYetInvented: [] }, final("failed")],
];

for (const [codexErrorInfo, expected, message = "No."] of endings) {
  Deno.test(`Codex's ${JSON.stringify(codexErrorInfo)} is ${expected.fault}`, () => {
    const { channel, hear } = running();
    const rateLimits = {
      primary: { usedPercent: 100, resetsAt: 9 },
      secondary: { usedPercent: 40, resetsAt: 99 },
    };
    hear({ method: "account/rateLimits/updated", params: { rateLimits } });
    hear(completed({ status: "failed", error: { message, codexErrorInfo } }));
    deepStrictEqual(channel.told("ending"), [{ cause: expected, error: message }]);
    strictEqual(channel.isClosed, true);
  });
}

const commands = [
  ["/bin/bash -lc ls", "ls"],
  [`/bin/zsh -c 'npm test'`, "npm test"],
  [`/bin/bash -lc "grep 'a b' "'$HOME/x'`, "grep 'a b' $HOME/x"],
  [`/bin/bash -lc "echo \\"a\\""`, 'echo "a"'],
  ["/bin/bash -lc 'cut short", "/bin/bash -lc 'cut short"],
];

for (const [command, shown] of commands) {
  Deno.test(`Codex's ${command} is shown as the model wrote it`, () => {
    const { channel, hear } = running();
    hear(item("started", { id: "c", type: "commandExecution", command }));
    strictEqual(channel.told("progress").at(-1).text, `$ ${shown}`);
  });
}

const asks = [
  ["item/commandExecution/requestApproval", { decision: "decline" }, ["commandExecution"]],
  ["item/fileChange/requestApproval", { decision: "decline" }, ["/a", "/b"], { itemId: "c" }],
  ["item/permissions/requestApproval", { permissions: {}, scope: "turn" }, ["permissions"]],
  ["mcpServer/elicitation/request", { action: "decline" }, ["elicitation"]],
  ["not/yet/invented", undefined, []],
];

for (const [method, result, targets, params] of asks) {
  Deno.test(`Codex is refused ${method}`, () => {
    const { channel, hear, last } = running();
    hear(item("started", { id: "c", changes: [{ path: "/a" }, { path: "/b" }] }));
    hear({ id: 0, method, params });
    deepStrictEqual([last().id, last().result, "error" in last()], [0, result, !result]);
    deepStrictEqual(channel.told("denial").map(({ target }) => target), targets);
  });
}

for (const reply of [{ error: { message: "no active turn to steer" } }, { result: {} }]) {
  Deno.test(`a steer that misses its turn, with ${Object.keys(reply)}, starts another`, () => {
    const { channel, protocol, hear, answer, last } = running();
    protocol.deliver({ id: "m", text: "Stop." });
    hear(completed());
    answer(reply);
    deepStrictEqual([last().method, last().params.clientUserMessageId], ["turn/start", "m"]);
    answer({ result: { turn: { id: "2" } } });
    hear(receipt("m"), completed({ id: "2" }));
    deepStrictEqual([channel.told("receipt"), channel.isClosed], [["prompt", "m"], true]);
  });
}

Deno.test("a steer that Codex records as its turn ends is put to the model", () => {
  const { channel, protocol, hear, answer, last } = running();
  protocol.deliver({ id: "m", text: "Stop." });
  answer({ result: {} });
  hear(receipt("m"), completed());
  match(last().params.input[0].text, /Act on it/);
  strictEqual(channel.isClosed, false);
});

Deno.test("the end of a subagent's turn does not end Codex's run", () => {
  const { channel, hear } = running();
  hear(completed({}, "another"));
  deepStrictEqual([channel.told("ending"), channel.isClosed], [[], false]);
});

Deno.test("a turn that ends before Codex has named it ends the run", () => {
  const { channel, hear, answer } = connected();
  hear(completed());
  answer({ result: { turn: { id: "1" } } });
  strictEqual(channel.isClosed, true);
});

Deno.test("Codex gets no prompt in a thread that is outside the job's sandbox", () => {
  const { channel, last } = connected({ permissions: "papaya-job" });
  deepStrictEqual([last().method, channel.isClosed], ["thread/start", true]);
});

Deno.test("no line of Codex's makes its reader throw", async () => {
  const method = fc.constantFrom("item/started", "item/completed", "turn/completed", "error");
  const params = fc.dictionary(fc.constantFrom("item", "turn", "error"), fc.jsonValue());
  await fc.assert(fc.property(method, params, fc.jsonValue(), (method, params, id) => {
    running().hear({ method, params }, { id, method, params }, { id, result: params });
  }));
});
