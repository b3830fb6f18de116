import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { until } from "../tools/machine.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { McpHost } from "./support/mcp_host.ts";
import { needs } from "./support/needs.ts";
import { post } from "./support/sessions.ts";

const subject = "work_item:1";
const changes = (papaya, how) => papaya.leases.history.filter(({ change }) => change === how);
const command = (machine, args, session_id) =>
  machine.run(args.split(" "), {
    stdin: JSON.stringify({ session_id }),
    env: { CLAUDE_PID: String(Deno.pid) },
  });

Deno.test("the model reserves without an id, and the session's last hook releases", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const host = await McpHost.open(machine);
  const { result } = await host.request("tools/list");
  deepStrictEqual(
    result.tools.find(({ name }) => name === "reserve_subject").inputSchema.required,
    ["subject"],
  );

  // No hook calls the server here, as with the Python client's plugin. The second is after /clear.
  for (const session of ["first", "second"]) {
    const { stdout } = await command(machine, "context --hook SessionStart", session);
    await host.call("reserve_subject", { subject });
    ok(stdout.includes(papaya.leases.on(subject).sessionId));
    await command(machine, "hooks stop --hook SessionEnd", session);
    await until(() => !papaya.leases.on(subject));
  }
});

Deno.test("leases are renewed through a long tool call, and released once the session is idle", async () => {
  await using setup = connectedMachine({ leaseTtlSeconds: 3 });
  const { machine, papaya } = setup;
  const host = await McpHost.open(machine);
  await host.hook("UserPromptSubmit", "s");
  await host.call("reserve_subject", { subject });
  await until(() => changes(papaya, "renewed").length >= 3);
  strictEqual(await host.hook("Stop", "s"), undefined);
  await until(() => changes(papaya, "holder").length);
  const told = await host.hook("UserPromptSubmit", "s");
  match(
    told.hookSpecificOutput.additionalContext,
    /lost its Papaya reservation on:\n- work_item:1 .*idle/,
  );
  strictEqual(changes(papaya, "acquired").length, 1);
});

Deno.test("a subject that a person takes is told at the next tool call, and one released is not", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const host = await McpHost.open(machine);
  await host.hook("UserPromptSubmit", "s");
  for (const each of [subject, "thread:2"]) await host.call("reserve_subject", { subject: each });
  await host.call("release_subject", { subject: "thread:2" });
  strictEqual(await host.hook("Stop", "s"), undefined);

  papaya.leases.end(subject);
  const bySubagent = await until(() => host.hook("PostToolUse", "s", { agent_id: "helper" }));
  const told = await host.hook("PostToolUse", "s", { agent_id: "" });
  deepStrictEqual(told, bySubagent);
  match(told.hookSpecificOutput.additionalContext, /on:\n- work_item:1 .*\nStop that work/);
  strictEqual(await host.hook("Stop", "s"), undefined);
});

Deno.test("hooks with nothing to do make no request, and a hanging server does not stop them", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const host = await McpHost.open(machine);
  await host.hook("UserPromptSubmit", "s");
  const outage = papaya.faults.add({ route: "/subjects/", hang: true });
  for (let call = 0; call < 30; call++) {
    for (const event of ["PostToolUse", "Stop", "UserPromptSubmit"]) {
      strictEqual(await host.hook(event, "s"), undefined);
    }
  }
  strictEqual(outage.hits, 1);
  strictEqual(papaya.requestsTo("/context").length, 1);
});

for (
  const [ending, end, ...features] of [["closes its input", (host) => host.close()], [
    "signals",
    (host) => host.process.kill("SIGINT"),
    "signals",
  ]]
) {
  needs(...features).test(
    `a host without hooks has its leases released when it ${ending}`,
    async () => {
      await using setup = connectedMachine();
      const host = await McpHost.open(setup.machine);
      await host.call("reserve_subject", { subject }, { threadId: "t1" });
      ok(setup.papaya.leases.on(subject));
      strictEqual((await end(host)).code, 0);
      await until(() => changes(setup.papaya, "holder").length);
    },
  );
}

Deno.test("restarting the server of a hooked session keeps its leases", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const first = await McpHost.open(machine);
  await first.hook("UserPromptSubmit", "s");
  await first.call("reserve_subject", { subject });
  await first.close();
  strictEqual(await (await McpHost.open(machine)).hook("Stop", "s"), undefined);
  deepStrictEqual(papaya.leases.history.map(({ change }) => change), ["acquired", "renewed"]);
});

Deno.test("a release that keeps failing does not stop other leases being renewed", async () => {
  await using setup = connectedMachine({ leaseTtlSeconds: 3 });
  const { machine, papaya } = setup;
  const host = await McpHost.open(machine);
  await host.hook("UserPromptSubmit", "s");
  const thread = await post(host);
  papaya.events.mention({ subject: thread });
  await host.call("papaya_wait");
  const fault = papaya.faults.add({ route: "/subjects/release", status: 500 });
  await post(host, thread);
  await until(() => fault.hits);
  await host.call("reserve_subject", { subject });
  await until(() => changes(papaya, "renewed").filter((each) => each.subject === subject)[1]);
});
