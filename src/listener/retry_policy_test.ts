import { deepStrictEqual } from "node:assert";
import { commandCause } from "../jobs/command/run.ts";
import { fateOf } from "./retry_policy.ts";

const passing = (fault, more = {}) => ({ cause: { kind: "passing_fault", fault }, ...more });
const stopped = (reason) => ({ cause: { kind: "stopped", reason } });
const ended = (kind, more = {}) => ({ cause: { kind }, ...more });
const USUAL = { work: "lasting", tries: 0, ageMs: 0, blame: "job", allFailing: false, now: 1000 };
const [message, unleased] = [{ work: "message" }, { work: "unleased" }];
const DAY = { ageMs: 86_400_000 };

function inWords({ next, release, delayMs, tries, gaveUp }) {
  const lease = release?.as ?? "kept";
  if (next === "retry") return `try ${tries + 1} in ${delayMs / 1000} s, ${lease}`;
  return `${gaveUp ? "given up" : "end"}, ${lease}`;
}

const cases = [
  ["finishes what is done", ended("done"), {}, "end, plain"],
  ["frees the subject for the answer to a question", ended("question"), {}, "end, plain"],
  ["leaves a retry possible after a final fault", ended("final_fault"), {}, "end, plain"],
  ["hands back what is not ours", ended("not_ours"), {}, "end, handed_back"],
  ["keeps an item through a shutdown", stopped("shutdown"), {}, "try 1 in 0 s, kept"],
  ["keeps an item through a lost lease", stopped("lease_lost"), {}, "try 1 in 0 s, kept"],
  ["declines a message at a shutdown", stopped("shutdown"), message, "try 1 in 0 s, declined"],
  ["ends a dispatched job at a shutdown", stopped("shutdown"), unleased, "end, plain"],
  ["ends what a person took away", stopped("taken_away"), {}, "end, plain"],
  ["ends what was given back", stopped("given_back"), {}, "end, declined"],
  ["does not give a stalled item away", stopped("stalled"), {}, "end, plain"],
  ["does not repeat what timed out", stopped("timed_out"), {}, "end, plain"],
  ["resumes soon after a host's fault", passing("capacity"), {}, "try 2 in 2 s, kept"],
  ["waits longer each time", passing("host_crashed"), { tries: 2 }, "try 4 in 32 s, kept"],
  ["declines a message that must wait", passing("capacity"), message, "try 2 in 2 s, declined"],
  ["gives up after tries with no progress", passing("capacity"), { tries: 5 }, "given up, plain"],
  [
    "starts counting again after progress",
    passing("broken_stream", { progressed: true }),
    { tries: 5 },
    "try 2 in 2 s, kept",
  ],
  [
    "waits as long as the host asks",
    { cause: { kind: "passing_fault", fault: "rate_limit", retryAt: 61_000 } },
    {},
    "try 2 in 60 s, kept",
  ],
  [
    "gives nothing up while every run fails",
    passing("capacity"),
    { tries: 5, allFailing: true },
    "try 7 in 512 s, kept",
  ],
  [
    "counts no try for the machine's fault",
    passing("usage_limit"),
    { tries: 3, blame: "machine" },
    "try 4 in 0 s, kept",
  ],
  [
    "counts no try while the blame is unsure",
    passing("usage_limit"),
    { blame: "unsure" },
    "try 1 in 900 s, kept",
  ],
  ["retries a command that failed at once", passing("failed_at_once"), {}, "try 2 in 30 s, kept"],
  ["gives such a command up", passing("failed_at_once"), { tries: 6, ...DAY }, "given up, plain"],
  [
    "does not give it up sooner for the comments that woke it",
    passing("failed_at_once"),
    { tries: 6 },
    "try 8 in 7200 s, kept",
  ],
  ["resumes at once after a crash", passing("listener_died"), {}, "try 2 in 0 s, kept"],
  ["runs a dispatched command once", passing("failed_at_once"), unleased, "end, plain"],
  [
    "fails a dispatched job at a usage limit",
    passing("usage_limit"),
    { ...unleased, blame: "machine" },
    "end, plain",
  ],
  ["resumes a dispatched job", passing("capacity"), unleased, "try 2 in 2 s, declined"],
];

for (const [behaviour, result, circumstances, expected] of cases) {
  Deno.test(`fateOf() ${behaviour}`, () => {
    deepStrictEqual(inWords(fateOf(result, { ...USUAL, ...circumstances })), expected);
  });
}

for (
  const [exitCode, ranMs, kind] of [[0, 1, "done"], [1, 9999, "passing_fault"], [
    1,
    10_000,
    "final_fault",
  ]]
) {
  Deno.test(`a command that exits ${exitCode} after ${ranMs} ms is ${kind}`, () => {
    deepStrictEqual(commandCause(exitCode, ranMs).kind, kind);
  });
}
