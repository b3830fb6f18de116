import { deepStrictEqual, rejects, strictEqual } from "node:assert";
import { AgentApi } from "../../src/papaya/agent_api.ts";
import { Http } from "../../src/papaya/http.ts";
import { ReportsApi } from "../../src/papaya/reports_api.ts";
import { Papaya } from "./mod.ts";

const SUBJECT = "work_item:3f6b2c1e-8a4d-4e0f-9c55-0d1e2f3a4b5c";
const ITEM = SUBJECT.split(":")[1];
const MINUTE = 60_000;

function routed(settings = {}) {
  let now = Date.UTC(2026, 0, 1);
  const papaya = new Papaya({ routing: true, now: () => now, ...settings });
  const machine = (options = {}, processId?) => {
    const connection = papaya.connect(options);
    const http = new Http({
      apiUrl: "http://papaya.test",
      credentials: { token: () => connection.token },
      processId,
      fetch: (url, init) => papaya.handle(new Request(url, init)),
    });
    const api = new AgentApi(http, papaya.workspace.id);
    const sessionId = `box-l-${connection.id.slice(0, 8)}`;
    return {
      connection,
      reports: new ReportsApi(http, papaya.workspace.id),
      pull: () => api.pull(0),
      handBack: () => api.handBack(SUBJECT),
      release: (declined, subject = SUBJECT) =>
        papaya.leases.release(connection, subject, sessionId, { declined }),
      async bid(subject = SUBJECT) {
        const bid = await api.reserve({ subject, sessionId });
        return bid.granted ? "granted" : bid.conflict.reason;
      },
    };
  };
  const pass = (ms) => (now += ms, papaya.catchUp());
  const assign = (happening?) => papaya.events.assign({ subject: SUBJECT, ...happening });
  const kinds = () => papaya.seen.all.map(({ what }) => what);
  return { papaya, machine, pass, assign, kinds };
}

Deno.test("with nobody on call the hosted agent gets the work, and machines are barred for a day", async () => {
  const { machine, pass, assign } = routed();
  const [a, session] = [machine(), machine({ onCall: false }, "papaya-hub")];
  pass(91_000);
  await session.pull();
  assign();
  strictEqual(await a.bid(), "hosted_running");
  strictEqual((await a.reports.comments(ITEM))[0].metadata.system_type, "on_call_fallback");
  pass(23 * 60 * MINUTE);
  strictEqual(await a.bid(), "hosted_fallback_guard");
  pass(60 * MINUTE);
  strictEqual(await a.bid(), "granted");
});

Deno.test("work goes to the machines of whoever caused it, else of the item's assigner", async () => {
  const { papaya, machine, assign } = routed();
  const [ana, bo] = ["Ana", "Bo"].map((name) => papaya.directory.addPerson(name));
  const [ours, anas] = [machine(), machine({ owner: ana })];
  assign({ from: ana });
  papaya.events.comment({ subject: SUBJECT, from: bo });
  deepStrictEqual([await ours.bid(), await anas.bid()], ["belongs_to_other_person", "granted"]);
});

Deno.test("only a reserve stops the pickup window, and Run on this Mac gets past the bar", async () => {
  const { papaya, machine, pass, assign, kinds } = routed();
  const a = machine();
  assign();
  const [taken, left] = [papaya.events.instruct(), papaya.events.instruct()];
  pass(11 * MINUTE);
  await a.bid(taken.subject);
  deepStrictEqual(kinds(), []);
  pass(3 * MINUTE);
  deepStrictEqual(kinds(), ["takeover", "not_picked_up"]);
  strictEqual(await a.reports.instructionStatus(taken.payload.short_id), "picked_up");
  strictEqual(await a.bid(left.subject), "handoff_withdrawn");
  strictEqual(await a.bid(), "hosted_fallback_guard");
  await a.pull();
  papaya.routing.runOnThisMac(SUBJECT);
  strictEqual(await a.bid(), "granted");
});

const decline = (a) => a.release(true);
const plainly = (a) => a.release(false);
const expire = (_, { pass }) => pass(15 * MINUTE);
const revoke = (a, { papaya }) => papaya.directory.revoke(a.connection);
const finish = async (a) => (await a.reports.setStatus(ITEM, "review"), plainly(a));
const BARRED = "hosted_fallback_guard";
const HELD = "held_by_other_machine";
/** How the lease ends, the settings, the minutes that pass, and a peer's answer. */
const endings = [
  ["a plain release keeps the hold", plainly, {}, 30, HELD],
  ["a person's release keeps the hold", (_, it) => it.papaya.leases.end(SUBJECT), {}, 30, HELD],
  ["a decline gives the work away", decline, {}, 2, BARRED],
  ["an expiry gives the work away", expire, {}, 2, BARRED],
  ["a revoked connection loses the work", revoke, {}, 2, BARRED],
  ["a hand-back gives the work away", (a) => a.handBack(), {}, 2, BARRED],
  [
    "with no bar, a hand-back frees it",
    (a) => a.handBack(),
    { barAfterTakeover: false },
    2,
    "granted",
  ],
  ["with peers first, a peer may follow a decline", decline, { peersFirst: true }, 11, "granted"],
  ["with peers first, a peer may come too late", decline, { peersFirst: true }, 14, BARRED],
  ["a plain release may restart the window", plainly, { releaseRestartsWindow: true }, 14, BARRED],
  ["finished work restarts no window", finish, { releaseRestartsWindow: true }, 14, HELD],
];
for (const [behaviour, end, settings, minutes, answer] of endings) {
  Deno.test(`in the stand-in, ${behaviour}`, async () => {
    const it = routed(settings);
    const [a, peer] = [it.machine(), it.machine()];
    it.assign();
    await a.bid();
    await end(a, it);
    it.pass(minutes * MINUTE);
    strictEqual(await peer.bid(), answer);
  });
}

Deno.test("the hosted agent covers once for an offline holder, which can reclaim the item", async () => {
  const { papaya, machine, pass, assign, kinds } = routed({ barAfterTakeover: false });
  const [a, peer] = [machine(), machine()];
  assign();
  await a.bid();
  a.release(false);
  for (let count = 0; count < 2; count++) {
    pass(2 * MINUTE);
    await peer.pull();
    papaya.events.comment({ subject: SUBJECT });
  }
  deepStrictEqual(kinds(), ["cover"]);
  const { run_on_this_mac } = await peer.reports.workItem(ITEM);
  deepStrictEqual(run_on_this_mac, { connection_id: a.connection.id, online: false });
  papaya.settings.barAfterTakeover = true;
  deepStrictEqual([await a.bid(), await peer.reports.reclaim(ITEM)], [BARRED, false]);
  deepStrictEqual([await a.reports.reclaim(ITEM), await a.bid()], [true, "granted"]);
});

Deno.test("an instruction takes one result, from its holder, and has follow-ups", async () => {
  const { papaya, machine } = routed();
  const [a, peer] = [machine(), machine()];
  const { subject, payload: { instruction_id: id } } = papaya.events.instruct();
  const report = ({ reports }) =>
    reports.reportResult(id, { status: "done", result_summary: "Ok" });
  await rejects(report(a), { detail: { reason: "not_held" } });
  await a.bid(subject);
  await rejects(report(peer), { detail: { reason: "not_holder" } });
  papaya.instructions.followUp(subject, "And the docs");
  strictEqual((await a.reports.followUps(id))[0].body, "And the docs");
  await report(a);
  await rejects(report(a), { detail: { reason: "already_reported" } });
  a.release(true, subject);
  deepStrictEqual(papaya.seen.on(subject), ["result: done: Ok"]);
});

Deno.test("milestones and the owner's messages are taken once, and bodies are checked", async () => {
  const { papaya, machine, assign } = routed();
  const { reports } = machine();
  const task = assign({ origin: { kind: "thread", ref: "t" } }).payload.machine_task.id;
  const notice = { body: "Sign in", kind: "notice", dedupe_key: "k" };
  for (let count = 0; count < 2; count++) {
    await reports.milestone(task, { text: "On it", milestone: "picked_up" });
    await reports.tellOwner(notice);
  }
  deepStrictEqual(papaya.seen.all.map(({ text }) => text), ["picked_up: On it", "Sign in"]);
  await rejects(reports.tellOwner({ ...notice, body: "x".repeat(4001) }), { status: 422 });
  await rejects(reports.replyInDm("d", { text: "Hi", content: "Hi" }), { status: 422 });
  await rejects(reports.setStatus(ITEM, "shipped"), { status: 422 });
  await rejects(reports.putSnapshot({ as_of: "today" }), { status: 422 });
});

Deno.test("an old server has no tasks, intents, reclaim, follow-ups or owner's DM", async () => {
  const { papaya, machine, assign } = routed({ oldServer: true });
  const { reports } = machine();
  assign();
  const { subject } = papaya.events.instruct();
  papaya.instructions.followUp(subject, "More");
  const [assigned, { payload }] = papaya.events.all();
  deepStrictEqual([assigned.payload.machine_task, payload.intent], [undefined, undefined]);
  deepStrictEqual([await reports.reclaim(ITEM), await reports.followUps(payload.short_id)], [
    false,
    [],
  ]);
  await rejects(reports.tellOwner({ body: "Hi", kind: "notice" }), { status: 404 });
  await rejects(reports.replyInDm("d", { text: "Hi", kind: "final" }), { status: 422 });
});
