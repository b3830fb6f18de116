import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { readClosing } from "../src/jobs/finish.ts";
import { writeConnectedHome } from "../tools/connected.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { McpHost } from "./support/mcp_host.ts";
import { has } from "./support/needs.ts";

Deno.test("in a job the model can decline, and the pass-through adds nothing else", async () => {
  await using setup = connectedMachine();
  const { machine, papaya, connection } = setup;
  const declineFile = join(machine.root, "decline");
  const host = await McpHost.open(machine, ["--agent", papaya.agent.handle], {
    env: {
      PAPAYA_JOB_ID: "event-7",
      PAPAYA_SESSION_ID: "box-e7-l-0a1b2c3d",
      PAPAYA_DECLINE_FILE: declineFile,
      PAPAYA_CONNECTION_ID: connection.id,
    },
  });
  const added = (await host.toolNames()).filter((name) => !papaya.mcp.tools.has(name));
  deepStrictEqual(added, ["papaya_decline"]);

  await host.call("post_message", { content: "On it" });
  await host.call("reserve_subject", { subject: "thread:1" });
  await host.call("papaya_decline", { reason: "wrong\nrepository" });
  strictEqual(Deno.readTextFileSync(declineFile), "wrong repository\n");
  strictEqual((await host.close()).code, 0);

  strictEqual(papaya.leases.on("thread:1").sessionId, "box-e7-l-0a1b2c3d");
  ok(papaya.requests.every(({ route }) => /\/(mcp\/|context)$/.test(route)));
});

for (const name of ["PAPAYA_AGENT_ID", "PAPAYA_WORKSPACE_ID", "PAPAYA_CONNECTION_ID"]) {
  Deno.test(`a job's pass-through refuses to serve when ${name} is another's`, async () => {
    await using setup = connectedMachine();
    const env = { PAPAYA_JOB_ID: "event-7", [name]: "someone-else" };
    const { code, stdout, stderr } = await setup.machine.run(["mcp", "passthrough"], { env });
    deepStrictEqual([code, stdout, setup.papaya.requests], [1, "", []]);
    match(stderr, new RegExp(name));
  });
}

Deno.test("a job keeps its listener's connection when its host is connected later", async () => {
  await using setup = connectedMachine();
  const { machine, papaya, connection } = setup;
  writeConnectedHome(machine.home, papaya, papaya.connect(), { harness: "codex" });
  const host = await McpHost.open(machine, ["--harness", "codex"], {
    env: { PAPAYA_JOB_ID: "event-7", PAPAYA_CONNECTION_ID: connection.id },
  });
  await host.call("post_message", { content: "On it" });
  const tokens = new Set(papaya.requests.map(({ headers }) => headers.authorization));
  deepStrictEqual([...tokens], [`Bearer ${connection.token}`]);
});

async function inJob({ machine, papaya }, envelope) {
  const [finishFile, eventFile] = ["finish", "event.json"].map((name) => join(machine.root, name));
  machine.write(eventFile, JSON.stringify(envelope));
  const host = await McpHost.open(machine, ["--agent", papaya.agent.handle], {
    env: { PAPAYA_JOB_ID: "event-1", PAPAYA_FINISH_FILE: finishFile, PAPAYA_EVENT_FILE: eventFile },
  });
  return { host, finishFile, closing: () => readClosing(finishFile) };
}

Deno.test("a job's finish is checked, obeys the rules, and is never written through a link", async () => {
  await using setup = connectedMachine();
  const enforce = { require_substring: { tool: "create_*_comment", substring: "-- Scout" } };
  setup.papaya.agent.context.rules = [{ id: "r1", text: "Sign.", enforce }];
  const { host, finishFile, closing } = await inJob(setup, setup.papaya.events.assign());
  const other = join(setup.machine.root, "other");
  const linked = JSON.stringify({ outcome: "done", summary: "Not the job's" });
  setup.machine.write(other, linked);
  if (has("symbolic links")) Deno.symlinkSync(other, finishFile);

  const finish = (input) => host.call("papaya_finish", { outcome: "done", ...input });
  match(await finish({ outcome: "fine", summary: "Ok -- Scout" }), /do not fit \(outcome/);
  match(await finish({ summary: " " }), /summary is empty/);
  match(await finish({ summary: "x".repeat(4001) }), /over 4000 characters/);
  match(await finish({ summary: "Unsigned" }), /Blocked by agent rule \[r1\]/);
  strictEqual(closing().finish, undefined);

  const summary = `${"😀".repeat(3990)} -- Scout`;
  match(await finish({ summary, title: "Fix\nlogin" }), /Stop now/);
  deepStrictEqual(closing().finish, { outcome: "done", summary, title: "Fix login" });
  strictEqual(Deno.readTextFileSync(other), linked);
});

const places = {
  "a work item": [
    (events) => events.assign(),
    ({ work_item }) => ["create_work_item_comment", { work_item_id: work_item.short_id }],
  ],
  "an instruction's thread": [
    (events) => events.instruct({ origin: { kind: "thread", ref: "root" } }),
    () => ["post_message", { channel_id: "general", parent_id: "root" }],
  ],
};
for (const [place, [happen, postThere]] of Object.entries(places)) {
  Deno.test(`a job has posted only when a post on ${place} succeeded`, async () => {
    await using setup = connectedMachine();
    const envelope = happen(setup.papaya.events);
    const { host, closing } = await inJob(setup, envelope);
    const [tool, input] = postThere(envelope.payload);
    await host.call("post_message", { channel_id: "general", content: "Elsewhere" });
    await host.call(tool, { ...input, content: "" });
    strictEqual(closing().lastPost, undefined);
    await host.call(tool, { ...input, content: "Here" });
    strictEqual(closing().lastPost, "Here");
  });
}
