import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { DatabaseSync } from "node:sqlite";
import { join } from "pathe";
import { exists, remove } from "../src/lib/files.ts";
import { writeConnectedHome } from "../tools/connected.ts";
import { until } from "../tools/machine.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { McpHost } from "./support/mcp_host.ts";
import { needs } from "./support/needs.ts";
import { described, eventIdsIn, pendingIn, post } from "./support/sessions.ts";

const inboxOf = ({ machine, papaya }) => join(machine.home, "sessions/inbox", papaya.agent.id);

async function doctorSays(machine) {
  const { stdout } = await machine.run(["doctor"]);
  return stdout.split("\n").filter((line) => /inbox/.test(line)).join("\n");
}

for (const file of ["inbox.sqlite", "inbox.key"]) {
  Deno.test(`a damaged ${file} is named by doctor and set aside, and its replies still come`, async () => {
    await using setup = connectedMachine();
    const { machine, papaya } = setup;
    const first = await McpHost.open(machine);
    const { id } = papaya.events.mention({ subject: await post(first) });
    await pendingIn(first, 1);
    await first.close();
    strictEqual(await doctorSays(machine), "");
    remove(join(inboxOf(setup), "inbox.sqlite-wal"));
    machine.write(join(inboxOf(setup), file), "rubbish");
    match(await doctorSays(machine), /is damaged/);

    deepStrictEqual(eventIdsIn(await (await McpHost.open(machine)).call("papaya_inbox")), [id]);
    match(await doctorSays(machine), /A damaged inbox was set aside as .*\.damaged-/);
  });
}

Deno.test("a damaged record keeps no other event back, and doctor names it", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const host = await McpHost.open(machine);
  const subject = await post(host);
  const [, { id }] = [1, 2].map(() => papaya.events.mention({ subject }));
  await pendingIn(host, 2);
  using database = new DatabaseSync(join(inboxOf(setup), "inbox.sqlite"), { timeout: 5000 });
  database.exec("UPDATE items SET sealed = randomblob(60) WHERE sequence = 1");
  deepStrictEqual(eventIdsIn(await host.call("papaya_inbox")), [id]);
  match(await doctorSays(machine), /has set aside 1 damaged record/);
});

Deno.test("a session that cannot write keeps its tools, says so once, and catches up", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  // A file in the folder's place fails every write, as a full disk does, even for root.
  const obstacle = machine.write(join(machine.home, "sessions"), "");
  const host = await McpHost.open(machine);
  ok((await host.toolNames()).includes("papaya_inbox"));
  const subject = await post(host);
  const told = await host.hook("UserPromptSubmit", "a");
  match(told.hookSpecificOutput.additionalContext, /cannot save this session's state/);
  strictEqual(await host.hook("PostToolUse", "a"), undefined);
  const { id } = papaya.events.mention({ subject });
  remove(obstacle);
  deepStrictEqual(eventIdsIn(await host.call("papaya_wait")), [id]);
});

needs("deletion of open files").test(
  "a session whose home is deleted stops, leaves it deleted, and goes on after connect",
  async () => {
    await using setup = connectedMachine();
    const { machine, papaya, connection } = setup;
    const host = await McpHost.open(machine);
    await host.hook("UserPromptSubmit", "a");
    const subject = await post(host);
    await until(() => papaya.doorbell.ears.size && papaya.requestsTo("/events").length > 1);
    Deno.renameSync(machine.home, join(machine.root, "deleted"));
    papaya.events.mention({ subject });
    match(await host.call("papaya_inbox"), /has been deleted/);
    match(JSON.stringify(await host.hook("UserPromptSubmit", "a")), /has been deleted/);
    await until(() => !papaya.doorbell.ears.size);
    deepStrictEqual([exists(machine.home), papaya.leases.history], [false, []]);

    writeConnectedHome(machine.home, papaya, connection);
    const { id } = papaya.events.mention({ subject: await post(host) });
    deepStrictEqual(eventIdsIn(await host.call("papaya_wait")), [id]);
  },
);

Deno.test("an event that cannot be used is named in the log, and later ones still come", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const host = await McpHost.open(machine);
  const subject = await post(host);
  const deep = JSON.parse("[".repeat(1000) + "]".repeat(1000));
  const odd = [{ payload: { deep } }, { envelope: { hold_off_ms: 1e18 } }]
    .map((fields) => papaya.events.mention({ subject, ...fields }).id);
  const { id } = papaya.events.mention({ subject });
  deepStrictEqual(eventIdsIn(await host.call("papaya_wait")), [id]);
  const log = Deno.readTextFileSync(join(machine.home, "hook.log"));
  for (const each of odd) match(log, new RegExp(`Event ${each} was passed over`));
});

Deno.test("checkpoints and pending events come in bounded pages that leave none out", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const host = await McpHost.open(machine);
  const subject = await post(host);
  const long = "word ".repeat(400);
  const numbers = Array.from({ length: 12 }, (_, n) => n);
  const ids = numbers.map(() => papaya.events.mention({ subject, text: long }).id);
  for (const n of numbers) await host.call("papaya_save_checkpoint", { id: `${n}`, summary: long });
  await pendingIn(host, 12);
  while (/to come/.test(await host.call("papaya_inbox")));

  const readAll = async (tool, offset = 0) => {
    const text = await host.call(tool, { offset });
    ok(text.length < 9500, `${text.length} characters`);
    const next = /with offset (\d+)\.$/.exec(text)?.[1];
    return next ? `${text}\n${await readAll(tool, Number(next))}` : text;
  };
  deepStrictEqual(eventIdsIn(await readAll("papaya_inbox")), ids);
  const saved = (await readAll("papaya_get_checkpoints")).matchAll(/^Checkpoint "(\d+)"/gm);
  deepStrictEqual(Array.from(saved, ([, id]) => Number(id)), numbers.toReversed());
});

Deno.test("a reply finds a session that ended long ago, behind many others", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const first = await McpHost.open(machine);
  const subject = await post(first);
  const folder = join(machine.home, "sessions/live");
  const { session_id } = await described(first);
  await first.close();
  const entry = JSON.parse(Deno.readTextFileSync(join(folder, session_id, "session.json")));
  for (let n = 0; n < 25; n++) {
    const other = { ...entry, id: `s${n}`, repository: "/elsewhere" };
    machine.write(join(folder, other.id, "session.json"), JSON.stringify(other));
    machine.write(join(folder, other.id, "used"), "\n");
  }
  await machine.run(["hooks", "run"], { stdin: '{"hook_event_name":"SessionEnd"}' });
  ok(!exists(join(folder, session_id)));
  const { id } = papaya.events.mention({ subject });
  deepStrictEqual(eventIdsIn(await (await McpHost.open(machine)).call("papaya_inbox")), [id]);
});
