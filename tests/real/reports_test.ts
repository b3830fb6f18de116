/** What people see of a real host's runs. */

import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { until } from "../../tools/machine.ts";
import { realListener } from "../support/real_listener.ts";

const finish = (outcome, summary) => ({ papaya: "papaya_finish", input: { outcome, summary } });
const REFUSED = {
  status: 400,
  body: { error: { type: "invalid_request_error", message: "No credit for ana@example.com" } },
};

for (const host of ["claude", "codex"]) {
  Deno.test(`${host} asks in mid-job, frees its slot, and goes on with the answer`, async () => {
    await using rig = await realListener(host);
    const { papaya, machine, model } = rig;
    const ended = (count) =>
      until(
        () => papaya.leases.history.filter(({ change }) => change === "holder").length === count,
        () => `${count} releases: ${listener.stdout}${listener.stderr}`,
        120_000,
      );
    const [asking, other] = [papaya.events.assign(), papaya.events.assign()];
    model.script(
      { shell: "echo half > notes.txt" },
      finish("question", "Postgres or SQLite?"),
      { say: "I have asked about the database." },
      { say: "Nothing needed changing." },
    );
    const listener = machine.start([...rig.listen, "--max-concurrent", "1"]);
    await ended(2);
    const asked = ["status: in_progress", "comment: Postgres or SQLite?", "status: blocked"];
    deepStrictEqual(papaya.seen.on(asking.subject), asked);
    deepStrictEqual(papaya.seen.on(other.subject), [
      "status: in_progress",
      "comment: Nothing needed changing.",
      "status: review",
    ]);

    model.script(
      { shell: "cat notes.txt && git add -A && git commit -qm 'Use SQLite'" },
      finish("done", "It uses SQLite now."),
      { say: "Finished." },
    );
    papaya.events.comment({ subject: asking.subject, text: "SQLite, please" });
    await ended(3);
    match(model.last.text, /I have asked about the database[^]*> SQLite, please/);
    match(model.last.results.at(-2), /half/);
    const [resumed, closing, status] = papaya.seen.on(asking.subject).slice(asked.length);
    deepStrictEqual([resumed, status], ["status: in_progress", "status: review"]);
    const [, branch] = /^comment: It uses SQLite now\.\n\n.*`(papaya\/.+)`/.exec(closing);
    strictEqual(await machine.git(["log", "-1", "--format=%s", branch]), "Use SQLite");
  });

  Deno.test(`${host}'s instruction gets its reply and result before its release, even if it fails`, async () => {
    await using rig = await realListener(host);
    const { papaya, model } = rig;
    const origin = { kind: "thread", ref: "root" };
    const done = papaya.events.instruct({ origin });
    model.script({ say: "There is one file." });
    await rig.work();
    const order = papaya.requests
      .flatMap(({ route }) => /^POST .*\/(messages|result|release)$/.exec(route)?.[1] ?? []);
    deepStrictEqual(order, ["messages", "result", "release"]);
    const { id, content, kind } = papaya.content.messages[0];
    deepStrictEqual([content, kind], ["There is one file.", "final"]);
    deepStrictEqual(papaya.instructions.on(done.subject).result, {
      status: "done",
      result_summary: content,
      result_message_id: id,
    });

    const failed = papaya.events.instruct({ origin });
    model.otherwise = REFUSED;
    await rig.work();
    strictEqual(papaya.instructions.on(failed.subject).status, "failed");
    const { true: owner, false: others } = Object.groupBy(
      papaya.seen.all,
      ({ subject }) => subject === "owner",
    );
    doesNotMatch(others.map(({ text }) => text).join(), /credit/);
    ok(owner.length === 1 && owner[0].text.includes("No credit for ana"));
  });
}
