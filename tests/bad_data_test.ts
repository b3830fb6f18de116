import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { DatabaseSync } from "node:sqlite";
import { join } from "pathe";
import { readText } from "../src/lib/files.ts";
import { ledgerPath } from "../src/listener/ledger/ledger.ts";
import { EXECUTABLE, until } from "../tools/machine.ts";
import { listening } from "./support/listening.ts";
import { McpHost } from "./support/mcp_host.ts";
import { needs } from "./support/needs.ts";
import { eventIdsIn, post } from "./support/sessions.ts";

const DEEP = `${"[".repeat(4000)}1.0${"]".repeat(4000)}`;

/** Appends assignments that cannot be used, and returns what is to be said of each. */
function appendOddEvents({ events }) {
  const odd = (fields) =>
    events.appendText((id) =>
      `{"id":${id},"kind":"work_item.assigned","subject":"work_item:${id}","reservable":true,${fields}}`
    );
  odd(`"id":9007199254740993`);
  odd(`"id":5000000000`);
  return [
    /9007199254740993.* no usable id/,
    /5000000000.* far above the rest/,
    new RegExp(`${odd(`"payload":{"a":${DEEP}}`)}\\b.* nested more than 200 deep`),
    new RegExp(`${odd(`"payload":{"a":NaN}`)}\\b.* holds NaN`),
    new RegExp(`${odd(`"hold_off_ms":1e18`)}\\b.* hold-off`),
    new RegExp(`${odd(`"subject":"${"x".repeat(200_000)}"`)}\\b.* subject`),
    new RegExp(`${odd(`"payload":{"a":"${"x".repeat(9_000_000)}"}`)}\\b.* larger than 8 MB`),
  ];
}

Deno.test("a listener names each event that cannot be used, and runs the others", async () => {
  await using it = listening();
  const before = it.papaya.events.assign();
  const complaints = appendOddEvents(it.papaya);
  const after = it.papaya.events.assign();
  const { code, stderr } = await it.once();
  strictEqual(code, 0, stderr);
  for (const complaint of complaints) match(stderr, complaint);
  const later = it.papaya.events.assign();
  await it.once();
  deepStrictEqual(it.runs().sort((a, b) => a - b), [before.id, after.id, later.id]);
  ok(it.connection.acked <= it.papaya.events.head);
});

Deno.test("a session logs each event that cannot be used, and hears the others", async () => {
  await using it = listening();
  const host = await McpHost.open(it.machine);
  const subject = await post(host);
  const heard = async () => {
    const { id } = it.papaya.events.mention({ subject });
    await until(async () => eventIdsIn(await host.call("papaya_inbox")).includes(id));
  };
  await heard();
  const complaints = appendOddEvents(it.papaya);
  await heard();
  for (const complaint of complaints) match(readText(join(it.machine.home, "hook.log")), complaint);
});

Deno.test("large events come in small pages, and small ones in full pages again", async () => {
  await using it = listening();
  const { events } = it.papaya;
  const news = { kind: "work_item.status_changed", subject: "work_item:1" };
  for (let n = 0; n < 30; n++) events.append({ ...news, payload: { text: "x".repeat(1e6) } });
  for (let n = 0; n < 600; n++) events.append(news);
  const last = events.assign();
  strictEqual((await it.once()).code, 0);
  deepStrictEqual(it.runs(), [last.id]);
  const pulls = it.papaya.requests.filter(({ route }) => /^GET .*\/events$/.test(route));
  const limitAt = (id) =>
    Number(pulls.findLast(({ query }) => (query.since ?? 0) < id).query.limit);
  deepStrictEqual([limitAt(10), limitAt(20), limitAt(last.id)], [1, 1, 200]);
});

Deno.test("an input too deep to check is denied, by the pass-through and by guard", async () => {
  await using it = listening();
  const enforce = { require_substring: { tool: "post_*", substring: "-- S" } };
  it.papaya.agent.context.rules = [{ id: "r1", text: "Sign posts.", enforce }];
  const input = `{"content":"Unsigned","extra":${DEEP}}`;
  const denial = /Blocked by agent rule \[r1\].*nested at most 200 deep/;

  const host = await McpHost.open(it.machine);
  const params = `{"name":"post_message","arguments":${input}}`;
  await host.process.write(`{"id":"deep","method":"tools/call","params":${params}}\n`);
  match((await host.response("deep")).result.content[0].text, denial);
  deepStrictEqual(it.papaya.mcp.calls, []);

  const { code, stderr } = await it.machine.run(["guard", "--hook", "PreToolUse"], {
    stdin: `{"tool_name":"mcp__papaya__post_message","tool_input":${input}}`,
  });
  strictEqual(code, 2);
  match(stderr, denial);
});

/** Leaves three events in the ledger, of which the second has one wrong byte. */
async function withDamagedEnvelope(it) {
  const events = it.papaya.events.assignMany(3);
  const outage = it.papaya.faults.add({ route: "/reserve", status: 503 });
  const listener = await it.listen();
  await until(() => outage.hits);
  await listener.kill();
  outage.remove();
  using ledger = new DatabaseSync(ledgerPath(it.machine.home, it.connection.id));
  ledger.exec("UPDATE envelopes SET json = CAST(x'ff' || substr(json, 2) AS TEXT) WHERE id = 2");
  return events[1];
}

Deno.test("a damaged envelope is named by doctor, and read from the stream again", async () => {
  await using it = listening();
  const { subject } = await withDamagedEnvelope(it);
  const doctor = async () => (await it.machine.run(["doctor"])).stdout;
  match(await doctor(), new RegExp(`event 2, on ${subject}, is damaged`));
  match((await it.machine.run(["status"])).stdout, /event-2 +\(damaged\)/);
  match((await it.once()).stderr, /event=2 was damaged on disk, and was read from Papaya again/);
  deepStrictEqual(it.runs().sort(), [1, 2, 3]);
  ok(!(await doctor()).includes("damaged"));
});

Deno.test("a damaged envelope that the stream no longer has is set aside, and the rest run", async () => {
  await using it = listening();
  await withDamagedEnvelope(it);
  const { events } = it.papaya;
  const page = events.page.bind(events);
  events.page = (connection, since, limit) => page(connection, Math.max(since, 2), limit);
  const { code, stderr } = await it.once();
  strictEqual(code, 0, stderr);
  deepStrictEqual(it.runs().sort(), [1, 3]);
  match((await it.machine.run(["doctor"])).stdout, /Event 2, on .* set aside without being run/);
});

needs("deletion of open files").test(
  "a listener whose home is deleted stops, and acknowledges nothing more",
  async () => {
    await using it = listening();
    const listener = await it.listen();
    it.papaya.events.assign();
    await it.ended(1);
    await it.acked();
    const { acked } = it.connection;
    Deno.removeSync(it.machine.home, { recursive: true });
    it.papaya.events.assign();
    const { code, stderr } = await listener.finished;
    match(stderr, /ledger .* has been deleted/);
    deepStrictEqual([code, it.runs(), it.connection.acked], [1, [1], acked]);
  },
);

/** Runs `listen --once` under a limit of the shell's `ulimit`. */
function onceUnder(it, limit) {
  const script = `trap '' XFSZ; ulimit ${limit}; exec "$0" listen --once --run harness`;
  return it.machine.run(["-c", script, EXECUTABLE], { program: "/bin/sh" });
}

needs("resource limits").test(
  "a listener that cannot write its ledger says so and exits 1, and no event is lost",
  async () => {
    await using it = listening();
    const text = "x".repeat(50_000);
    const ids = it.papaya.events.assignMany(12, { text }).map(({ id }) => id);
    const { code, stderr } = await onceUnder(it, "-f 600");
    strictEqual(code, 1);
    match(stderr, /ledger .* cannot be used.*\n.*(free space|disk)/);
    strictEqual((await it.once()).code, 0);
    deepStrictEqual(it.runs().sort((a, b) => a - b), ids);
  },
);

needs("resource limits").test(
  "--once never exits 0 with events waiting, however few files it may open",
  async () => {
    const outcomes = await Promise.all([22, 26, 30, 34, 38, 42, 200].map(async (limit) => {
      await using it = listening();
      it.papaya.events.assignMany(2);
      const { code, stderr } = await onceUnder(it, `-n ${limit}`);
      strictEqual(code === 0, it.runs().length === 2 && code !== 1, `${limit} files:\n${stderr}`);
      return { code, stderr };
    }));
    ok(outcomes.some(({ code, stderr }) => code === 1 && /waiting: .*open files/.test(stderr)));
    strictEqual(outcomes.at(-1).code, 0);
  },
);
