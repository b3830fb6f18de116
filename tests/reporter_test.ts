/** The reporter against the stand-in, on a simulated clock. */

import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { Time } from "./simulation/time.ts";
import { Papaya } from "../tools/local-papaya/papaya.ts";
import { ruleCheck } from "../src/agent/rules.ts";
import { eventOf } from "../src/papaya/events.ts";
import { Http } from "../src/papaya/http.ts";
import { Ledger } from "../src/listener/ledger/ledger.ts";
import { linesOf } from "../src/listener/report/lines.ts";
import { Reporter } from "../src/listener/report/reporter.ts";

const END = { next: "end", release: { as: "plain" } };
const NEVER = new AbortController().signal;

function reporting(settings = {}) {
  const time = new Time();
  const papaya = new Papaya({ now: () => time.now, ...settings });
  const connection = papaya.connect();
  const ledger = new Ledger(":memory:");
  const it = {
    papaya,
    connection,
    ledger,
    time,
    lines: [],
    [Symbol.dispose]: () => ledger[Symbol.dispose](),
  };

  /** Kills the reporter that is running, and starts another on the same ledger. */
  it.restart = () => {
    if (it.process) time.cancelAll(it.process), it.process.dead = true;
    const process = it.process = {};
    const clock = {
      now: () => time.now,
      uptime: () => time.now,
      after: (ms, action) =>
        ms === Infinity || process.dead ? () => {} : time.after(ms, action, process),
      random: () => 0.5,
    };
    const fetch = async (url, init) => {
      const response = await papaya.handle(new Request(url, init));
      if (it.diesAt?.test(`${init.method} ${url}`)) it.diesAt = undefined, it.restart();
      return process.dead ? new Promise(() => {}) : response;
    };
    const credentials = { token: () => connection.token };
    it.reporter = new Reporter({
      clock,
      ledger,
      http: new Http({ apiUrl: "http://papaya.test", credentials, clock, fetch }),
      workspaceId: papaya.workspace.id,
      connectionId: connection.id,
      rules: () => Promise.resolve(ruleCheck(papaya.agent.context.rules)),
      limits: { slots: { work: 2 } },
      program: "claude-code",
      emit: (news) => it.lines.push(...linesOf(news).map(([, text]) => text)),
    });
    it.closing = new AbortController();
    it.running = it.reporter.run(it.closing.signal);
  };
  it.restart();

  it.pass = async (seconds) => {
    let over = false;
    time.after(seconds * 1000, () => over = true);
    await time.settle();
    while (!over) await time.step();
  };
  it.ends = (envelope, summary, outcome = "done") => {
    const result = {
      cause: { kind: "done" },
      exitCode: 0,
      closing: { finish: { outcome, summary } },
    };
    it.reporter.hear({
      type: "job_ended",
      job: { input: { event: eventOf(envelope) } },
      result,
      fate: END,
    });
    return envelope.subject;
  };
  it.said = (subject) => papaya.seen.on(subject).filter((line) => !line.startsWith("status"));
  return it;
}

const POSTS = /^POST .*(comments|channels.*messages|replies)$/;
const faults = {
  "a lost answer": { route: POSTS, lose: "reply", times: 1 },
  "a lost request": { route: POSTS, lose: "request", times: 1 },
  "a gateway's error": { route: POSTS, status: 502, times: 1 },
  "a busy server": { route: POSTS, status: 429, retryAfter: 3, times: 2 },
  "an outage": { lose: "request", times: 6 },
  "a crash before the answer": undefined,
};
for (const [trouble, fault] of Object.entries(faults)) {
  for (const happen of ["comment", "mention", "dm"]) {
    // A DM cannot be read back, so a try that may have arrived is its last.
    const lost = happen === "dm" && ["a lost request", "a gateway's error"].includes(trouble);
    Deno.test(`after ${trouble}, the reply to a ${happen} ${lost ? "goes to the owner" : "shows once"}`, async () => {
      using it = reporting();
      const subject = it.ends(it.papaya.events[happen](), "The same words");
      await it.pass(1);
      if (fault) it.papaya.faults.add(fault);
      else it.diesAt = POSTS;
      it.ends(it.papaya.events[happen]({ subject }), "The same words");
      await it.pass(300);
      strictEqual(it.said(subject).length, lost ? 1 : 2);
      if (lost) match(it.said("owner")[0], /may be lost[^]*> The same words/);
      strictEqual(it.ledger.number("SELECT count(*) FROM outbox"), 0);
    });
  }
}

Deno.test("a comment that is slow to arrive is waited for, not sent again", async () => {
  using it = reporting();
  const { subject, payload } = it.papaya.events.comment();
  it.papaya.faults.add({ route: POSTS, lose: "request", times: 1 });
  it.ends({ id: 1, subject, payload }, "Late");
  await it.pass(20);
  it.papaya.items.commentAs(it.connection, { work_item_id: payload.work_item.id, content: "Late" });
  await it.pass(300);
  deepStrictEqual(it.said(subject), ["comment: Late"]);
});

Deno.test("a status that a person chose stands, and one failing subject holds up no other", async () => {
  using it = reporting();
  const [stuck, closed] = [it.papaya.events.assign(), it.papaya.events.assign()];
  it.papaya.faults.add({ route: stuck.payload.work_item.id, status: 500 });
  it.papaya.items.find(closed.subject).record.status = "done";
  for (const envelope of [stuck, closed]) it.ends(envelope, "Fixed.");
  let released = false;
  it.reporter.beforeRelease(stuck.subject, NEVER).then((answer) => released = answer);
  await it.pass(1);
  deepStrictEqual(it.papaya.seen.on(closed.subject), ["comment: Fixed."]);
  await it.pass(290);
  strictEqual(released, false);
  await it.pass(10);
  strictEqual(released, true);
  it.papaya.faults.clear();
  it.restart();
  await it.pass(1);
  deepStrictEqual(it.papaya.seen.on(stuck.subject), ["comment: Fixed.", "status: review"]);
});

Deno.test("an instruction's release waits for its result, and a stop keeps the lease for it", async () => {
  using it = reporting();
  const envelope = it.papaya.events.instruct();
  const { subject } = envelope;
  it.papaya.leases.reserve(it.connection, subject, "box-l-0a1b2c3d");
  it.papaya.faults.add({ route: "/result", status: 500 });
  it.ends(envelope, "Ok");
  const draining = new AbortController();
  let mayRelease;
  it.reporter.beforeRelease(subject, draining.signal).then((answer) => mayRelease = answer);
  await it.pass(120);
  strictEqual(mayRelease, undefined);
  draining.abort();
  await it.pass(6);
  strictEqual(mayRelease, false);

  it.papaya.faults.clear();
  it.papaya.faults.add({ route: "/result", lose: "reply", times: 1 });
  it.lines.length = 0;
  it.restart();
  it.reporter.beforeRelease(subject, NEVER).then((answer) => mayRelease = answer);
  await it.pass(60);
  deepStrictEqual([mayRelease, it.papaya.seen.all.map(({ text }) => text)], [true, [
    "Ok",
    "done: Ok",
  ]]);
  ok(!it.lines.some((line) => line.includes("refused")));
});

Deno.test("what an agent's rule denies is withheld, and goes to the owner instead", async () => {
  using it = reporting();
  const rule = (id, deny_tool) => ({ id, text: "No.", enforce: { deny_tool } });
  it.papaya.agent.context.rules = [rule("r1", "*_work_item*"), rule("r2", "reply_*")];
  const instruction = it.papaya.events.instruct();
  it.papaya.leases.reserve(it.connection, instruction.subject, "box-l-0a1b2c3d");
  for (const envelope of [it.papaya.events.assign(), instruction]) it.ends(envelope, "Private");
  await it.pass(1);
  deepStrictEqual(
    it.papaya.seen.all.filter(({ subject }) => subject !== "owner").map(({ text }) => text),
    [
      "done: The agent's rules withhold the summary.",
    ],
  );
  match(it.said("owner").sort().join(), /withheld[^]*> Private[^]*\[r2\][^]*\[r1\]/);
});

Deno.test("an older server costs only the reports that it has no route for", async () => {
  using it = reporting({ oldServer: true });
  const event = eventOf(it.papaya.events.assign());
  const result = { cause: { kind: "final_fault", fault: "failed" }, exitCode: 1 };
  it.reporter.hear({ type: "job_ended", job: { input: { event } }, result, fate: END });
  await it.pass(3600);
  match(it.said(event.subject).join(), /^comment: I could not finish this/);
  const asked = ["owner-dm", "connection/status"].map((route) =>
    it.papaya.requestsTo(route).length
  );
  deepStrictEqual([asked, it.lines, it.ledger.number("SELECT count(*) FROM outbox")], [
    [1, 1],
    [],
    0,
  ]);
});

Deno.test("the snapshot follows the work, shows nothing private, and fits whatever it holds", async () => {
  using it = reporting();
  const { connection, ledger, papaya } = it;
  const long = "\u0001😀語".repeat(2000);
  for (let count = 0; count < 40; count++) {
    it.ends(papaya.events.assign({ record: { short_id: long } }), long, "question");
    ledger.history.start(
      { jobId: "j", subject: `work_item:${long}`, kind: "k", title: long },
      "w",
      it.time.now,
    );
  }
  it.ends(papaya.events.dm(), "A private question?", "question");
  ledger.history.start(
    { jobId: "j", subject: "dm:1", kind: "k", title: "A private word" },
    "w",
    it.time.now,
  );
  await it.pass(4);
  const { health, in_flight, needs_you } = connection.snapshot;
  deepStrictEqual([health.state, in_flight.length, needs_you.length], ["ready", 25, 25]);

  ledger.setFact("pause", {
    until: it.time.now + 60_000,
    reason: "A private account is out of credit",
  });
  const result = { cause: { kind: "passing_fault", fault: "usage_limit" }, exitCode: 1 };
  for (const _ of [1, 2]) it.reporter.hear({ type: "job_ended", job: { input: {} }, result });
  await it.pass(4);
  match(connection.snapshot.blocked[0].text, /usage limit/);
  ok(!JSON.stringify(connection.snapshot).includes("private"));
  match(
    it.said("owner").join(),
    /^owner_dm: A machine of yours has paused[^]*out of credit[^]*resets\.$/,
  );

  await it.pass(600);
  strictEqual(papaya.requestsTo("connection/status").length, 4);
  it.closing.abort();
  await it.pass(1);
  strictEqual(connection.snapshot.health.headline, "The listener is not running.");
});
