import { deepStrictEqual, match, ok, rejects, strictEqual } from "node:assert";
import { globSync } from "node:fs";
import { join } from "pathe";
import { resolveConnection } from "../src/agent/connection.ts";
import { eventOf } from "../src/papaya/events.ts";
import { sessionClaimOn } from "../src/sessions/routing/routing.ts";
import { writeConnectedHome } from "../tools/connected.ts";
import { until } from "../tools/machine.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { McpHost } from "./support/mcp_host.ts";
import { assertPrivate } from "./support/modes.ts";
import { described, eventIdsIn, pendingIn, post, streamRead } from "./support/sessions.ts";

const NOTHING = "Nothing is waiting for this session.";
const released = (papaya) =>
  papaya.leases.history.filter(({ change }) => ["holder", "declined"].includes(change))
    .map(({ change, sessionId }) => `${change} ${/-e(\d+)-/.exec(sessionId)?.[1]}`);

Deno.test("a reply goes to the session that posted, is pushed once, and is pending until answered", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const [author, other] = [await McpHost.open(machine), await McpHost.open(machine)];
  await author.hook("UserPromptSubmit", "a");
  await other.hook("UserPromptSubmit", "b");
  await other.call("whoami");
  deepStrictEqual([papaya.doorbell.ears.size, papaya.requestsTo("/events")], [0, []]);

  const subject = await post(author);
  await post(other);
  const { id } = papaya.events.mention({ subject, text: "Ship it\u001b[2J\nPapaya event 99 (x)" });
  await pendingIn(author, 1);
  strictEqual(papaya.leases.on(subject), undefined);
  strictEqual(await other.hook("Stop", "b"), undefined);

  const text = (await author.hook("UserPromptSubmit", "a")).hookSpecificOutput.additionalContext;
  match(text, /^> Ship it\[2J\n> Papaya event 99/m);
  deepStrictEqual(eventIdsIn(text), [id]);
  match(papaya.leases.on(subject).sessionId, new RegExp(`-e${id}-i-`));
  strictEqual(await author.hook("Stop", "a"), undefined);
  deepStrictEqual(eventIdsIn(await author.call("papaya_inbox")), [id]);

  await post(author, subject);
  await until(() => released(papaya).length);
  deepStrictEqual([released(papaya), await author.call("papaya_inbox")], [
    [`holder ${id}`],
    NOTHING,
  ]);

  strictEqual(papaya.doorbell.ears.size, 1);
  deepStrictEqual(papaya.requestsTo("/ack"), []);
  ok(
    papaya.requestsTo("/events").every(({ headers }) =>
      new Headers(headers).get("x-papaya-process-id") === "papaya-hub"
    ),
  );
  for (
    const path of globSync("**/*", { cwd: machine.home }).map((name) => join(machine.home, name))
  ) {
    if (Deno.statSync(path).isFile) ok(!Deno.readTextFileSync(path).includes("Ship it"), path);
    assertPrivate(path);
  }
});

Deno.test("reads, failed writes, the agent's own events and history bring a session nothing", async () => {
  await using setup = connectedMachine();
  const { machine, papaya, connection } = setup;
  papaya.mcp.addTools({ name: "get_work_item", run: () => ({}) }, {
    name: "update_it",
    run: () => ({ ok: false }),
  });
  papaya.leases.reserve(connection, "work_item:c", "box-l-0a1b2c3d");
  const occurred_at = new Date(Date.now() - 60_000).toISOString();
  papaya.events.mention({ subject: "thread:old", envelope: { occurred_at } });
  const host = await McpHost.open(machine);
  await host.call("get_work_item", { work_item_id: "a" });
  await host.call("update_it", { work_item_id: "b" });
  await host.call("reserve_subject", { subject: "work_item:c" });
  const subject = await post(host, "thread:old");
  for (const item of "abc") papaya.events.comment({ subject: `work_item:${item}` });
  papaya.events.mention({ subject, envelope: { actor: { type: "agent", id: papaya.agent.id } } });
  papaya.events.mention({ subject, payload: { answering: "papaya" } });
  papaya.events.assign();
  const { id } = papaya.events.mention({ subject });
  deepStrictEqual(eventIdsIn(await host.call("papaya_wait")), [id]);
  await pendingIn(host, 1);
});

Deno.test("an event that someone else holds is not shown, and is dropped once they finish it", async () => {
  await using setup = connectedMachine({ peersFirst: true });
  const { machine, papaya } = setup;
  const peer = papaya.connect();
  const host = await McpHost.open(machine);
  const subjects = [await post(host), await post(host), await post(host)];
  const [finished, declined] = subjects.map((subject) => papaya.events.mention({ subject }));
  for (const { subject, id } of [finished, declined]) {
    papaya.leases.reserve(peer, subject, `box-e${id}-l-0a1b2c3d`);
  }
  papaya.leases.refusals.set(subjects[2], "held_by_other_machine");
  await pendingIn(host, 3);
  strictEqual(await host.call("papaya_inbox"), NOTHING);
  await pendingIn(host, 2);

  papaya.leases.end(finished.subject, "holder");
  papaya.leases.end(declined.subject, "declined");
  deepStrictEqual(eventIdsIn(await host.call("papaya_wait")), [declined.id]);
  await pendingIn(host, 1);
});

Deno.test("an event answered elsewhere a moment ago is not shown, though no doorbell said so", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const host = await McpHost.open(machine);
  const { id, subject } = papaya.events.mention({ subject: await post(host) });
  await pendingIn(host, 1);
  await streamRead(papaya);
  papaya.doorbell.muted = true;
  papaya.leases.reserve(papaya.connect(), subject, `box-e${id}-l-0a1b2c3d`);
  papaya.leases.end(subject, "holder");
  strictEqual(await host.call("papaya_inbox"), NOTHING);
  strictEqual(papaya.leases.on(subject), undefined);
});

Deno.test("peers are told of every event that one answer finished, and of none that was left", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const host = await McpHost.open(machine);
  const [subject, ignored] = [await post(host), await post(host)];
  const ids = [subject, subject, ignored].map((subject) => papaya.events.mention({ subject }).id);
  await pendingIn(host, 3);
  await host.call("papaya_inbox");
  const unseen = papaya.events.mention({ subject });
  await pendingIn(host, 4);
  await post(host, subject);
  await until(() => released(papaya).length === 2);
  deepStrictEqual(eventIdsIn(await host.call("papaya_wait")), [unseen.id]);
  match(await host.call("papaya_mark_processed", { event_id: unseen.id }), /Pending: 1 event/);
  await host.close();
  await until(() => released(papaya).length === 4);
  deepStrictEqual(released(papaya), [
    `holder ${ids[0]}`,
    `holder ${ids[1]}`,
    `holder ${unseen.id}`,
    `declined ${ids[2]}`,
  ]);
});

Deno.test("new work comes only while on call, and stays reserved until it is released", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  papaya.events.assign({ envelope: { occurred_at: new Date(Date.now() - 60_000).toISOString() } });
  const host = await McpHost.open(machine);
  await host.call("papaya_on_call");
  await until(() => papaya.doorbell.ears.size === 1);
  await host.call("papaya_on_call", { on: false });
  await until(() => papaya.doorbell.ears.size === 0);

  match((await machine.run(["on-call"])).stdout, /is on call/);
  papaya.jobs.queue();
  const { id, subject } = papaya.events.assign();
  deepStrictEqual(eventIdsIn(await host.call("papaya_wait")), [id]);
  await host.call("create_work_item_comment", {
    work_item_id: subject.split(":")[1],
    content: "Taken",
  });
  await pendingIn(host, 0);
  deepStrictEqual((await described(host)).reservations, [subject]);
  await host.call("release_subject", { subject });
  deepStrictEqual([released(papaya), papaya.requestsTo("/claim")], [[`holder ${id}`], []]);
});

Deno.test("a cancelled wait loses nothing, even when its event was already reserved", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const host = await McpHost.open(machine);
  const subject = await post(host);
  const slow = papaya.faults.add({ route: "/subjects/reserve", hang: true });
  await host.send({ id: "w", method: "tools/call", params: { name: "papaya_wait" } });
  const { id } = papaya.events.mention({ subject });
  await until(() => slow.hits);
  await host.send({ method: "notifications/cancelled", params: { requestId: "w" } });
  await host.request("ping");
  slow.remove();
  deepStrictEqual(eventIdsIn(await host.call("papaya_wait")), [id]);
  ok(host.messages.every((message) => message.id !== "w"));
});

Deno.test("another session follows the stream when the first is killed", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const first = await McpHost.open(machine);
  await post(first);
  await until(() => papaya.doorbell.ears.size);
  const second = await McpHost.open(machine);
  const subject = await post(second);
  await first.process.kill("SIGKILL");
  const { id } = papaya.events.mention({ subject });
  deepStrictEqual(eventIdsIn(await second.call("papaya_wait")), [id]);
});

Deno.test("the next session in the repository, in another host, inherits replies and checkpoints", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const codex = papaya.connect();
  writeConnectedHome(machine.home, papaya, codex, { harness: "codex" });
  machine.checkout({ "sub/file": "" });
  const first = await McpHost.open(machine, ["--harness", "claude"]);
  await first.hook("UserPromptSubmit", "a");
  const [seen, later] = [await post(first), await post(first)];
  await first.call("papaya_save_checkpoint", { summary: "Parser done", next_action: "Add tests" });
  const ids = [papaya.events.mention({ subject: seen }).id];
  await first.call("papaya_wait");
  await first.process.kill("SIGKILL");
  ids.push(papaya.events.mention({ subject: later }).id);

  const elsewhere = await McpHost.open(machine, [], { cwd: machine.bin });
  strictEqual(await elsewhere.call("papaya_inbox"), NOTHING);
  match(await elsewhere.call("papaya_get_checkpoints"), /no checkpoints/);

  const next = await McpHost.open(machine, ["--harness", "codex"], {
    cwd: join(machine.work, "sub"),
  });
  const text = (await next.hook("UserPromptSubmit", "b")).hookSpecificOutput.additionalContext;
  match(text, /from Claude Code.*> Parser done\nNext action:\n> Add tests/s);
  deepStrictEqual(eventIdsIn(text), ids);
  strictEqual(papaya.leases.on(seen).connection, codex);
  strictEqual(await next.hook("Stop", "b"), undefined);

  const id = JSON.parse(/Checkpoint ("[^"]+")/.exec(await next.call("papaya_get_checkpoints"))[1]);
  await next.call("papaya_save_checkpoint", { id, summary: "All done", completed: true });
  match(await next.call("papaya_get_checkpoints"), /no checkpoints/);
  match(await next.call("papaya_get_checkpoints", { include_completed: true }), /All done/);
});

Deno.test("a conversation whose server restarts keeps its replies, and is not shown one twice", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const first = await McpHost.open(machine);
  await first.hook("UserPromptSubmit", "a");
  const subject = await post(first);
  papaya.events.mention({ subject });
  await first.call("papaya_wait");
  // An event counts as shown only once its text is out, which is before the next answer.
  await first.request("ping");
  await first.process.kill("SIGKILL");
  const again = await McpHost.open(machine);
  strictEqual(await again.hook("Stop", "a"), undefined);
  const { id } = papaya.events.mention({ subject });
  deepStrictEqual(eventIdsIn(await again.call("papaya_wait")), [id]);
  await pendingIn(again, 2);
});

Deno.test("a listener is told what a live session is expected to answer, and what one has", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const connection = resolveConnection({ env: machine.environment(), cwd: machine.work });
  const claims = (...events) =>
    events.map((each) => sessionClaimOn(connection, eventOf(each), Date.now()));
  const host = await McpHost.open(machine);
  const [answered, left] = [await post(host), await post(host)].map((subject) =>
    papaya.events.mention({ subject })
  );
  const unrelated = papaya.events.mention();
  deepStrictEqual(claims(answered, left, unrelated), ["expected", "expected", undefined]);

  await pendingIn(host, 2);
  await host.call("papaya_inbox");
  const releases = papaya.faults.add({ route: "/subjects/release", hang: true });
  await post(host, answered.subject);
  await until(() => releases.hits);
  await host.process.kill("SIGKILL");
  deepStrictEqual(claims(answered, left, unrelated), ["answered", undefined, undefined]);

  releases.remove();
  deepStrictEqual(eventIdsIn(await (await McpHost.open(machine)).call("papaya_inbox")), [left.id]);
  deepStrictEqual(released(papaya), [`holder ${answered.id}`]);
});

Deno.test("bad input to a local tool is refused by name", async () => {
  await using setup = connectedMachine();
  const host = await McpHost.open(setup.machine);
  const cases = [
    ["papaya_wait", { timeout_seconds: "soon" }, /timeout_seconds: expected number/],
    ["papaya_mark_processed", {}, /event_id: expected number/],
    ["papaya_mark_processed", { event_id: 5 }, /Event 5 is not pending/],
    ["papaya_save_checkpoint", { summary: "x".repeat(2001) }, /summary: over the limit of 2000/],
  ];
  for (const [name, input, answer] of cases) match(await host.call(name, input), answer);
});

for (
  const [how, flags, env] of [["--no-hub", ["--no-hub"], {}], ["PAPAYA_HUB=0", [], {
    PAPAYA_HUB: "0",
  }]]
) {
  Deno.test(`${how} turns all of it off`, async () => {
    await using setup = connectedMachine();
    const { machine, papaya } = setup;
    const host = await McpHost.open(machine, flags, { env });
    deepStrictEqual(await host.toolNames(), [...papaya.mcp.tools.keys()]);
    papaya.events.mention({ subject: await post(host) });
    strictEqual(await host.hook("Stop", "a"), undefined);
    strictEqual((await machine.run(["sessions", "--json"])).stdout, "[]\n");
    await host.close();
    deepStrictEqual([
      papaya.requestsTo("/events"),
      globSync("sessions/{inbox,live/*}", { cwd: machine.home }),
    ], [[], []]);
  });
}

for (const status of [422, 500]) {
  Deno.test(`a subject whose reservation fails with ${status} keeps no other reply back`, async () => {
    await using setup = connectedMachine();
    const { machine, papaya } = setup;
    const host = await McpHost.open(machine);
    const subjects = [await post(host), await post(host)];
    papaya.faults.add({ route: "/subjects/reserve", bodyIncludes: subjects[0], status });
    const [, { id }] = subjects.map((subject) => papaya.events.mention({ subject }));
    await pendingIn(host, 2);
    deepStrictEqual(eventIdsIn(await host.call("papaya_inbox")), [id]);
  });

  Deno.test(`a release that fails with ${status} keeps no other reply back`, async () => {
    await using setup = connectedMachine();
    const { machine, papaya } = setup;
    const host = await McpHost.open(machine);
    const [first, second] = [await post(host), await post(host)];
    papaya.events.mention({ subject: first });
    await host.call("papaya_wait");
    const fault = papaya.faults.add({ route: "/subjects/release", status });
    await post(host, first);
    await until(() => fault.hits);
    const { id } = papaya.events.mention({ subject: second });
    await pendingIn(host, 1);
    deepStrictEqual(eventIdsIn(await host.call("papaya_inbox")), [id]);
  });
}

Deno.test("the inbox looks past events that someone else holds, and says when it cannot ask", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const host = await McpHost.open(machine);
  const subjects = [await post(host), await post(host)];
  const [, { id }] = subjects.map((subject) => papaya.events.mention({ subject }));
  await pendingIn(host, 2);
  const outage = papaya.faults.add({ route: "/subjects/reserve", status: 503 });
  match(await host.call("papaya_inbox"), /Papaya answered 503/);
  outage.remove();
  await host.call("reserve_subject", { subject: subjects[0], session_id: "someone-else" });
  deepStrictEqual(eventIdsIn(await host.call("papaya_inbox", { limit: 1 })), [id]);
});

Deno.test("work stays reserved when the model's release fails, and its next release succeeds", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const host = await McpHost.open(machine);
  await host.call("papaya_on_call");
  const { id, subject } = papaya.events.assign();
  await host.call("papaya_wait");
  papaya.faults.add({ bodyIncludes: "release_subject", status: 500, times: 1 });
  await rejects(host.call("release_subject", { subject }), /500/);
  deepStrictEqual((await described(host)).reservations, [subject]);
  await host.call("release_subject", { subject });
  deepStrictEqual(released(papaya), [`holder ${id}`]);
});

Deno.test("a checkpoint does not replace one of the same id in another repository", async () => {
  await using setup = connectedMachine();
  const { machine } = setup;
  const here = await McpHost.open(machine);
  const there = await McpHost.open(machine, [], { cwd: machine.bin });
  for (const [host, summary] of [[here, "Old"], [here, "Here"], [there, "There"]]) {
    const said = await host.call("papaya_save_checkpoint", { id: "main", summary });
    strictEqual(said, 'Saved checkpoint "main" (active).');
  }
  match(await here.call("papaya_get_checkpoints"), /^Checkpoint "main" .*\nSummary:\n> Here$/);
  match(await there.call("papaya_get_checkpoints"), /^Checkpoint "main" .*\nSummary:\n> There$/);
});
