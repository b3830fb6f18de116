import { deepStrictEqual, doesNotMatch, match, strictEqual } from "node:assert";
import { listening } from "./support/listening.ts";
import { supervise, supervisedScenario } from "./support/supervising.ts";

Deno.test("a supervised listener runs only what its parent allows", async () => {
  const { code, stderr, messages, releases, ran, allowed } = await supervisedScenario();
  const told = (type, key) =>
    messages.filter((each) => each.type === type).map((each) => each[key]);
  deepStrictEqual([code, ran, messages[0].type], [0, allowed, "hello"]);
  deepStrictEqual(told("job.skipped", "reason"), [
    "denied",
    "invalid_message",
    "invalid_message",
    "timeout",
    "shutdown",
  ]);
  deepStrictEqual(told("job.finished", "outcome"), ["succeeded", "handed_back"]);
  deepStrictEqual(told("error", "code"), [
    "invalid_message",
    "invalid_message",
    "unknown_job",
    "unknown_message_type",
    "invalid_subject",
  ]);
  deepStrictEqual(releases, ["holder", ...Array(5).fill("declined")]);
  strictEqual(told("status", "phase").at(-1), "idle");
  doesNotMatch(JSON.stringify(messages), /pagc_a|working"/);
  match(stderr, /working/);
});

Deno.test("a job that waits ends with its lease or its parent, and none is claimed unasked", async () => {
  await using it = listening();
  const { papaya, machine } = it;
  const dispatched = papaya.jobs.queue({ prompt: "x" });
  const { child, next } = supervise(it, ["--working-directory", machine.work]);
  await next("status", { phase: "listening" });
  papaya.events.mention({
    envelope: { occurred_at: new Date(Date.now() - 1_200_000).toISOString() },
  });
  papaya.events.mention({ payload: { answering: "hosted" } });
  papaya.events.assign({ envelope: { agent_id: "another" } });
  const { subject } = papaya.events.assign();
  await next("job.request");
  await next("job.skipped", { reason: "stale" });
  await next("job.skipped", { reason: "answered_elsewhere" });
  await next("error", { code: "identity_mismatch" });
  papaya.leases.end(subject);
  await next("job.skipped", { reason: "lease_lost" });

  const { id } = papaya.events.assign();
  await next("job.request");
  await child.closeStdin();
  await next("job.skipped", { reason: "stdin_closed" });
  deepStrictEqual([(await child.finished).code, it.runs(), dispatched.results], [0, [], []]);
  await supervise(it, ["--working-directory", machine.work]).next("job.request", {
    job_id: `event-${id}`,
  });
});

const fatal = [
  ["working_directory_required", 1, () => []],
  ["working_directory_refused", 2, () => ["--working-directory", "/"]],
  ["harness_missing", 1, ({ machine }) => ["--working-directory", machine.work, "--run", "gone"]],
  [
    "token_rejected",
    1,
    (
      { papaya, connection, machine },
    ) => (papaya.directory.revoke(connection), ["--working-directory", machine.work]),
  ],
];
for (const [name, status, prepare] of fatal) {
  Deno.test(`a supervised listener greets, then fails with ${name}`, async () => {
    await using it = listening();
    const { child, messages } = supervise(it, prepare(it));
    strictEqual((await child.finished).code, status);
    const { code, fatal } = messages().findLast(({ type }) => type === "error");
    deepStrictEqual([messages()[0].type, code, fatal], ["hello", name, true]);
  });
}
