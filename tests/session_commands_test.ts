import { deepStrictEqual, match, strictEqual } from "node:assert";
import { createHmac } from "node:crypto";
import { until } from "../tools/machine.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { McpHost } from "./support/mcp_host.ts";
import { described, eventIdsIn, pendingIn, post } from "./support/sessions.ts";

Deno.test("inbox peeks, shows once, waits and follows", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const host = await McpHost.open(machine);
  const subject = await post(host);
  const first = papaya.events.mention({ subject });
  await pendingIn(host, 1);

  const peeked = JSON.parse((await machine.run(["inbox", "--peek", "--json"])).stdout);
  deepStrictEqual([peeked.event, peeked.route.route, papaya.leases.active()], [
    first,
    "origin",
    [],
  ]);
  deepStrictEqual(eventIdsIn((await machine.run(["inbox"])).stdout), [first.id]);
  const empty = await machine.run(["inbox"]);
  deepStrictEqual([empty.code, empty.stdout], [0, ""]);

  const waiting = machine.run(["inbox", "--wait", "60"]);
  const second = papaya.events.mention({ subject });
  deepStrictEqual(eventIdsIn((await waiting).stdout), [second.id]);

  const following = machine.start(["inbox", "--follow", "--json"]);
  for (const text of ["third", "fourth"]) {
    papaya.events.mention({ subject, text });
    await following.shows(new RegExp(text));
  }
  await pendingIn(host, 4);
  await host.close();
  const { code, stdout } = await following.finished;
  deepStrictEqual([code, stdout.trim().split("\n").length], [0, 2]);
});

Deno.test("sessions lists the live ones, and the other commands say which they need", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const fails = async (args, code, reason) => {
    const finished = await machine.run(args);
    strictEqual(finished.code, code);
    match(finished.stderr, reason);
  };
  await fails(["inbox"], 1, /No session is live/);
  const hosts = [await McpHost.open(machine, ["--harness", "claude"]), await McpHost.open(machine)];
  await (await McpHost.open(machine)).process.kill("SIGKILL");
  await fails(["on-call"], 1, /Several sessions.*\n.*--session/);
  await fails(["on-call", "maybe"], 2, /on or off/);
  await fails(["inbox", "--session", "../x"], 1, /No live session is called/);

  const { session_id } = await described(hosts[0]);
  await machine.run(["on-call", "--session", session_id]);
  papaya.events.assign();
  await pendingIn(hosts[0], 1);
  const rows = JSON.parse((await machine.run(["sessions", "--json"])).stdout);
  deepStrictEqual(rows.map((row) => [row.harness, row.on_call, row.pending]), [[null, false, 0], [
    "claude",
    true,
    1,
  ]]);
  match(
    (await machine.run(["sessions"])).stdout,
    new RegExp(`${session_id} +\\S+ +claude +yes +1 `),
  );
});

Deno.test("in Cursor an event waits for the end of the turn, since a prompt cannot carry it", async () => {
  await using setup = connectedMachine({}, { harness: "cursor" });
  const { machine, papaya } = setup;
  const hook = async (hook_event_name) => {
    const stdin = JSON.stringify({
      hook_event_name,
      conversation_id: "c",
      workspace_roots: [machine.work],
    });
    return (await machine.run(["hooks", "run", "--harness", "cursor"], { stdin, cwd: "/" })).stdout;
  };
  const env = { PAPAYA_PROJECT_DIR: machine.work };
  const host = await McpHost.open(machine, ["--harness", "cursor"], { env, cwd: "/" });
  const start = await hook("sessionStart");
  const { id, subject } = papaya.events.mention({ subject: await post(host) });
  await pendingIn(host, 1);
  strictEqual(await hook("beforeSubmitPrompt"), "");
  deepStrictEqual(eventIdsIn(JSON.parse(await hook("stop")).followup_message), [id]);
  match(start, new RegExp(papaya.leases.on(subject).sessionId.slice(-11)));
  strictEqual(await hook("stop"), "");
  await post(host, subject);
  await until(() => !papaya.leases.on(subject));
});

Deno.test("inbox hook delivers at a prompt, and waits at a stop while the session is on call", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const hook = async (event) => {
    const options = { stdin: '{"session_id":"s"}', env: { CLAUDE_PID: String(Deno.pid) } };
    const { stdout } = await machine.run(
      ["inbox", "hook", "--harness", "claude", "--event", event],
      options,
    );
    return stdout && JSON.parse(stdout);
  };
  const host = await McpHost.open(machine);
  strictEqual(await hook("stop"), "");
  const { id } = papaya.events.mention({ subject: await post(host) });
  await pendingIn(host, 1);
  deepStrictEqual(eventIdsIn((await hook("prompt")).hookSpecificOutput.additionalContext), [id]);

  await host.call("papaya_on_call");
  const parked = hook("stop");
  const work = papaya.events.assign();
  deepStrictEqual(eventIdsIn((await parked).reason), [work.id]);
});

Deno.test("inbox --json ends though a checkpoint was left, and leaves that to the model", async () => {
  await using setup = connectedMachine();
  const { machine } = setup;
  const earlier = await McpHost.open(machine);
  await earlier.call("papaya_save_checkpoint", { summary: "Schema drafted" });
  await earlier.close();
  const host = await McpHost.open(machine);
  let finished;
  machine.run(["inbox", "--json", "--wait", "1"]).then((result) => finished = result);
  const { code, stdout } = await until(() => finished);
  deepStrictEqual([code, stdout], [0, ""]);
  const told = await host.hook("UserPromptSubmit", "s");
  match(told.hookSpecificOutput.additionalContext, /> Schema drafted/);
  strictEqual(await host.hook("Stop", "s"), undefined);
});

Deno.test("checkpoints too long for one hook are each told once", async () => {
  await using setup = connectedMachine();
  const { machine } = setup;
  const earlier = await McpHost.open(machine);
  const [summary, next_action] = ["s".repeat(2000), "n".repeat(2000)];
  for (const id of ["a", "b"]) {
    await earlier.call("papaya_save_checkpoint", { id, summary, next_action });
  }
  await earlier.close();
  const host = await McpHost.open(machine);
  let told = "";
  for (let prompt = 0; prompt < 3; prompt++) {
    told += (await host.hook("UserPromptSubmit", "s"))?.hookSpecificOutput.additionalContext;
  }
  deepStrictEqual(told.match(/(?<=Checkpoint ")./g).sort(), ["a", "b"]);
});

Deno.test("inbox --forward-to posts events signed and in order, until each is taken or refused", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const [received, statuses] = [[], [500, 500, 410, 200]];
  await using receiver = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    async (request) => {
      received.push({ headers: request.headers, text: await request.text() });
      return new Response("", { status: statuses.shift() });
    },
  );
  const args = ["inbox", "--forward-to", `http://127.0.0.1:${receiver.addr.port}/in?key=1`];
  const host = await McpHost.open(machine);
  const subject = await post(host);
  const [first, second] = [1, 2].map(() => papaya.events.mention({ subject }));
  await pendingIn(host, 2);

  const once = await machine.run(args);
  strictEqual(once.code, 1);
  match(once.stderr, /unsigned.*did not take event \d+ \(500\)/s);
  const env = { PAPAYA_WEBHOOK_SECRET: `whsec_${btoa("a key")}` };
  const following = machine.start([...args, "--follow"], { env });
  await until(() => received.length === 4);
  const bodies = received.map(({ text }) => JSON.parse(text));
  deepStrictEqual(bodies.map(({ cursor }) => Number(cursor)), [
    first.id,
    first.id,
    first.id,
    second.id,
  ]);
  const { eventId, name, data } = bodies[3];
  deepStrictEqual([name, data.event, eventIdsIn(data.text)], ["papaya.mention.you", second, [
    second.id,
  ]]);
  const { headers, text } = received[3];
  const signed = `${eventId}.${headers.get("webhook-timestamp")}.${text}`;
  strictEqual(
    headers.get("webhook-signature"),
    `v1,${createHmac("sha256", "a key").update(signed).digest("base64")}`,
  );
  match(following.stderr, /refused with 410/);
  strictEqual((await machine.run(["inbox", "--forward-to", "http://receiver.invalid/"])).code, 2);
});

Deno.test("--channel pushes each event to the host, once", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const host = new McpHost(machine, ["--channel"]);
  deepStrictEqual((await host.initialize()).capabilities.experimental, { "claude/channel": {} });
  const { id } = papaya.events.mention({ subject: await post(host) });
  const { params } = await host.receives(({ method }) => method === "notifications/claude/channel");
  deepStrictEqual(params.meta, { event_id: String(id), kind: "mention_you", route: "origin" });
  deepStrictEqual(eventIdsIn(params.content), [id]);
  strictEqual(await host.hook("Stop", "a"), undefined);
});

Deno.test("PAPAYA_HUB_SESSION names a session, and finds it from a shell", async () => {
  await using setup = connectedMachine();
  const { machine } = setup;
  const env = { PAPAYA_HUB_SESSION: "review.1" };
  const [other, named] = [await McpHost.open(machine), await McpHost.open(machine, [], { env })];
  match((await machine.run(["on-call"], { env })).stdout, /Session review\.1 is on call/);
  const { session_id, on_call } = await described(named);
  deepStrictEqual([session_id, on_call, (await described(other)).on_call], [
    "review.1",
    true,
    false,
  ]);
  match((await machine.run(["on-call", "off", "--session", "review.1"])).stdout, /is off call/);
  const refused = await machine.run(["mcp", "passthrough"], {
    env: { PAPAYA_HUB_SESSION: "../x" },
  });
  match(refused.stderr, /PAPAYA_HUB_SESSION is not a session's name/);
});
