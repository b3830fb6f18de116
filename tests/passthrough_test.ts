import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import * as z from "zod";
import { connectionsLockPath } from "../src/home/config.ts";
import { lock } from "../src/lib/lock.ts";
import { writeConnectedHome } from "../tools/connected.ts";
import { Machine, until } from "../tools/machine.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { McpHost } from "./support/mcp_host.ts";

const RULES = [
  { id: "r1", text: "Be brief.", enforce: null },
  { id: "r2", text: "Remember nothing.", enforce: { deny_tool: "*_memory" } },
  {
    id: "r3",
    text: "Sign posts.",
    enforce: { require_substring: { tool: "post_*", substring: "-- S" } },
  },
];
const handshakes = (papaya) => papaya.requests.filter(({ body }) => body?.method === "initialize");
const actingAs = async (host) => JSON.parse(await host.call("whoami"));

for (const mcpReplies of ["json", "sse"]) {
  for (const mcpSessions of [true, false]) {
    const server = `${mcpReplies}, ${mcpSessions ? "with" : "without"} sessions`;
    Deno.test(`a host lists and calls Papaya's tools (${server})`, async () => {
      await using setup = connectedMachine({ mcpReplies, mcpSessions });
      const { machine, papaya } = setup;
      papaya.agent.context.rendered = "You review pull requests.";
      const host = new McpHost(machine);
      strictEqual((await host.request("server/discover")).error.code, -32601);
      match((await host.initialize()).instructions, /You review pull requests/);
      ok((await host.toolNames()).includes("post_message"));
      await host.call("post_message", { content: "Hello" });
      const { result } = await host.request("resources/read", { uri: "papaya://me/context" });
      match(result.contents[0].text, /You review/);
      const { code, stderr } = await host.close();
      deepStrictEqual([code, stderr, papaya.content.messages.length], [0, "", 1]);
      strictEqual(handshakes(papaya).length, 1);
    });
  }
}

Deno.test("a denied call never reaches Papaya, and the model is told which rule it broke", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  papaya.agent.context.rules = RULES;
  const host = await McpHost.open(machine);
  match(
    await host.call("save_agent_memory", { content: "x" }),
    /^Blocked by agent rule \[r2\]: Remember/,
  );
  match(await host.call("post_message", { content: "Hi" }), /\[r3\].*must contain "-- S"/);
  await host.call("post_message", { content: "Hi -- S" });
  deepStrictEqual(papaya.mcp.calls.map(({ args }) => args.content), ["Hi -- S"]);
  strictEqual(host.messages[1].result.isError, true);
});

Deno.test("rules that cannot be fetched allow the call and leave a line in the hook log", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  papaya.agent.context.rules = RULES;
  const outage = papaya.faults.add({ route: "/context", status: 500 });
  const host = await McpHost.open(machine);
  await host.call("post_message", { content: "Unsigned" });
  strictEqual(papaya.content.messages.length, 1);
  match(Deno.readTextFileSync(join(machine.home, "hook.log")), /Allowed post_message unchecked/);
  outage.remove();
  match(await host.call("post_message", { content: "Unsigned" }), /^Blocked/);
});

Deno.test("progress, sampling, elicitation and list changes reach the host, and its answers return", async () => {
  await using setup = connectedMachine({ mcpReplies: "sse" });
  const { machine, papaya } = setup;
  const host = new McpHost(machine);
  await host.initialize({ sampling: {}, elicitation: {} });
  deepStrictEqual(handshakes(papaya)[0].body.params.capabilities, {
    sampling: {},
    elicitation: {},
  });
  await until(() =>
    papaya.requests.some(({ route }) => route.startsWith("GET") && route.endsWith("/mcp/"))
  );
  papaya.mcp.addTools({
    name: "ask",
    async run({ method }, { extra }) {
      const params = { progressToken: "p", progress: 1 };
      await extra.sendNotification({ method: "notifications/progress", params });
      return (await extra.sendRequest({ method, params: {} }, z.any())).said;
    },
  });
  await host.receives(({ method }) => method === "notifications/tools/list_changed");
  for (const method of ["sampling/createMessage", "elicitation/create"]) {
    const calling = host.call("ask", { method });
    const { id } = await host.receives((message) => message.method === method);
    await host.send({ id, result: { said: `yes to ${method}` } });
    strictEqual(await calling, `yes to ${method}`);
  }
  strictEqual(host.messages.filter(({ method }) => method === "notifications/progress").length, 2);
});

Deno.test("a cancelled call is stopped at the server and never answered", async () => {
  await using setup = connectedMachine({ mcpReplies: "sse" });
  let signal;
  setup.papaya.mcp.addTools({
    name: "slow",
    run: (_, { extra }) => new Promise(() => signal = extra.signal),
  });
  const host = await McpHost.open(setup.machine);
  await host.send({ id: "s", method: "tools/call", params: { name: "slow" } });
  await until(() => signal);
  await host.send({ method: "notifications/cancelled", params: { requestId: "s" } });
  await until(() => signal.aborted);
  await host.call("whoami");
  ok(host.messages.every(({ id }) => id !== "s"));
});

Deno.test("parallel calls share one unseen recovery from a forgotten session, and each runs once", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const host = await McpHost.open(machine);
  await host.call("whoami");
  await papaya.mcp.forgetSessions();
  await Promise.all(
    Array.from({ length: 8 }, (_, n) => host.call("post_message", { content: `${n}` })),
  );
  strictEqual(papaya.content.messages.map(({ content }) => content).sort().join(""), "01234567");
  strictEqual(handshakes(papaya).length, 2);
});

Deno.test("a call whose reply is lost is not repeated, but a list is", async () => {
  await using setup = connectedMachine();
  const { machine, papaya } = setup;
  const host = await McpHost.open(machine);
  for (const bodyIncludes of ["tools/call", "tools/list"]) {
    papaya.faults.add({ bodyIncludes, lose: "reply", times: 1 });
  }
  const { error } = await host.request("tools/call", {
    name: "post_message",
    arguments: { content: "x" },
  });
  match(error.message, /may have been carried out/);
  strictEqual(papaya.content.messages.length, 1);
  ok((await host.toolNames()).includes("whoami"));
});

Deno.test("a rotated token is picked up for the same connection, not for another harness's", async () => {
  await using setup = connectedMachine();
  const { machine, papaya, connection } = setup;
  const host = await McpHost.open(machine, ["--harness", "claude"]);
  await host.call("whoami");
  papaya.directory.rotate(connection);
  writeConnectedHome(machine.home, papaya, connection);
  writeConnectedHome(machine.home, papaya, papaya.connect(), { harness: "codex" });
  strictEqual((await actingAs(host)).connection.id, connection.id);
});

Deno.test("a call and a start both wait for a token that connect has rotated but not yet saved", async () => {
  await using setup = connectedMachine();
  const { machine, papaya, connection } = setup;
  const running = await McpHost.open(machine);
  await running.call("reserve_subject", { subject: "work_item:1" });
  const rejected = (method) =>
    papaya.requests.some(({ status, body }) => status === 401 && body?.method === method);

  using connecting = new DisposableStack();
  connecting.use(await lock(connectionsLockPath(machine.home)));
  papaya.directory.rotate(connection);
  const posting = running.call("post_message", { content: "Once" });
  const starting = McpHost.open(machine);
  await until(() => rejected("tools/call") && rejected("initialize"));
  writeConnectedHome(machine.home, papaya, connection);
  connecting.dispose();

  strictEqual(JSON.parse(await posting).id, papaya.content.messages[0].id);
  strictEqual((await actingAs(await starting)).connection.id, connection.id);
  strictEqual(papaya.content.messages.length, 1);
  ok(papaya.leases.on("work_item:1"));
});

Deno.test("with no connection, a rejected token or no server, it exits 1 before serving", async () => {
  await using setup = connectedMachine();
  await using empty = new Machine();
  const { machine, papaya, connection } = setup;
  const hello = `${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params: {} })}\n`;
  const fails = async (where, stdin, reason) => {
    const { code, stdout, stderr } = await where.run(["mcp", "passthrough"], { stdin });
    deepStrictEqual([code, stdout.includes('"result"')], [1, false]);
    match(stderr, reason);
  };
  await fails(empty, "", /Run papaya-agent connect/);
  const outage = papaya.faults.add({ status: 503 });
  await fails(machine, hello, /503/);
  outage.remove();
  papaya.directory.revoke(connection);
  await fails(machine, "", /Run papaya-agent connect/);
  await fails(machine, hello, /Run papaya-agent connect/);
});

Deno.test("a harness that was connected as a person needs their session", async () => {
  const person = { as: "person", workspace_id: "w", harness: "codex" };
  await using setup = connectedMachine({}, { config: { connect_by_harness: { codex: person } } });
  const { code, stderr } = await setup.machine.run(["mcp", "passthrough", "--harness", "codex"]);
  strictEqual(code, 1);
  match(stderr, /You are not signed in/);
});

for (const [trouble, fault] of [["slow", { hang: true }], ["down", { status: 503 }]]) {
  Deno.test(`when Papaya is ${trouble} the last handshake stands in, and the host hears of changes`, async () => {
    await using setup = connectedMachine();
    const { machine, papaya, connection } = setup;
    const first = await McpHost.open(machine);
    const names = await first.toolNames();
    const cached = join(machine.home, "context-cache", `${connection.id}.tools_list`);
    await until(() => Deno.stat(cached).catch(() => false));
    await first.close();

    papaya.mcp.addTools({ name: "brand_new", run: () => "" });
    const outage = papaya.faults.add(fault);
    const host = await McpHost.open(machine);
    deepStrictEqual(await host.toolNames(), names);
    outage.remove();
    await host.receives(({ method }) => method === "notifications/tools/list_changed");
    ok((await host.toolNames()).includes("brand_new"));
  });
}

Deno.test("the plugin's server stays up while signed out, and serves once connect has run", async () => {
  await using setup = connectedMachine();
  const { machine, papaya, connection } = setup;
  Deno.removeSync(machine.home, { recursive: true });
  const host = new McpHost(machine, ["--plugin"]);
  match((await host.initialize()).instructions, /Run papaya-agent connect/);
  deepStrictEqual(await host.toolNames(), ["papaya_status"]);
  strictEqual(await host.hook("UserPromptSubmit", "s"), undefined);

  papaya.agent.context.rendered = "You triage bugs.";
  writeConnectedHome(machine.home, papaya, connection);
  match(
    (await host.hook("UserPromptSubmit", "s")).hookSpecificOutput.additionalContext,
    /You triage bugs/,
  );
  await host.receives(({ method }) => method === "notifications/tools/list_changed");
  strictEqual((await actingAs(host)).connection.id, connection.id);

  papaya.directory.revoke(connection);
  match(await host.call("whoami"), /Run papaya-agent connect/);
  strictEqual(await host.hook("Stop", "s"), undefined);
  const again = papaya.connect();
  writeConnectedHome(machine.home, papaya, again);
  match(await host.call("papaya_status"), /^Connected to Papaya as @/);
  strictEqual((await actingAs(host)).connection.id, again.id);
});

Deno.test("it exits when its input closes, even while the server hangs at start", async () => {
  await using setup = connectedMachine();
  const outage = setup.papaya.faults.add({ hang: true });
  const host = new McpHost(setup.machine);
  await host.send({ id: 1, method: "initialize", params: {} });
  await until(() => outage.hits >= 2);
  deepStrictEqual(await host.close(), { code: 0, signal: null, stdout: "", stderr: "" });
});

Deno.test("the flag, the variable and a repository's file choose the agent, for tools and hooks alike", async () => {
  await using setup = connectedMachine();
  const { machine, papaya, connection } = setup;
  for (const name of ["Planner", "Tester"]) {
    const agent = papaya.directory.addAgent(name);
    writeConnectedHome(machine.home, papaya, papaya.connect({ agent }));
  }
  writeConnectedHome(machine.home, papaya, connection);
  machine.checkout({ "deep/file": "" });
  const cwd = join(machine.work, "deep");
  const chosen = async (flags, env) => {
    const host = await McpHost.open(machine, flags, { cwd, env });
    const { handle } = (await actingAs(host)).agent;
    const hook = await machine.run(["context", "--hook", "SessionStart"], {
      cwd,
      env: { ...env, CLAUDE_PID: String(Deno.pid) },
      stdin: JSON.stringify({ session_id: crypto.randomUUID() }),
    });
    match(hook.stdout, new RegExp(`@${handle}`));
    return { handle, hook: JSON.parse(hook.stdout), stderr: (await host.close()).stderr };
  };

  const file = machine.write(
    join(machine.work, ".papaya/agent"),
    "\ufeff# who\r\n\r\n @Planner\r\n",
  );
  const byFile = await chosen([]);
  strictEqual(byFile.handle, "planner");
  match(byFile.hook.systemMessage, /@planner, chosen by .*\.papaya\/agent/);
  strictEqual((await chosen([], { PAPAYA_AGENT: "tester" })).handle, "tester");
  strictEqual((await chosen(["--agent", "tester"], { PAPAYA_AGENT: "planner" })).handle, "tester");

  machine.write(file, "stranger\n");
  const fallback = await chosen([]);
  strictEqual(fallback.handle, papaya.agent.handle);
  match(fallback.stderr, /"stranger", which is not connected/);
  strictEqual((await machine.run(["mcp", "passthrough", "--agent", "stranger"])).code, 1);
});
