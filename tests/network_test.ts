import { deepStrictEqual, match, ok, rejects, strictEqual } from "node:assert";
import { join } from "pathe";
import { readText } from "../src/lib/files.ts";
import { until } from "../tools/machine.ts";
import { McpHost } from "./support/mcp_host.ts";
import { has } from "./support/needs.ts";
import { proxied } from "./support/proxied.ts";

const POST = "POST /mcp tools/call post_message";
const REJECTION = { kind: "page", status: 401, json: { detail: "Not authenticated" } };

Deno.test("a call that ran before its connection closed is not sent again", async () => {
  await using it = proxied();
  const host = await McpHost.open(it.machine);
  await host.call("whoami");
  it.proxy.once(POST, { kind: "cut", after: true });
  await rejects(host.call("post_message", { content: "Once" }), /may have been carried out/);
  strictEqual(it.papaya.content.messages.length, 1);
});

Deno.test("a redirect is followed within the origin, and the token goes nowhere else", async () => {
  await using it = proxied();
  const host = await McpHost.open(it.machine);
  it.proxy.once(POST, { kind: "redirect", status: 308 });
  await host.call("post_message", { content: "Moved" });
  it.proxy.once(POST, { kind: "redirect", location: `${it.papaya.url}/api/v1/mcp/` });
  await rejects(host.call("post_message", { content: "Elsewhere" }), /redirect/);
  deepStrictEqual(it.papaya.content.messages.map(({ content }) => content), ["Moved"]);
});

for (
  const [what, page] of [
    ["200 page", { status: 200 }],
    ["404 page", { status: 404 }],
    ["error in JSON", { status: 200, json: { error: "Blocked by policy" } }],
  ]
) {
  Deno.test(`a proxy's ${what} settles neither a release nor a result`, async () => {
    await using it = proxied();
    const unanswered = new Set(["POST /release", "POST /complete"]);
    it.proxy.faultFor = (name) => unanswered.delete(name) && { kind: "page", ...page };
    const job = it.papaya.jobs.queue({ prompt: "Go" });
    it.papaya.events.assign();
    await it.listen();
    await until(() => it.endings().length && job.status === "completed");
    deepStrictEqual([it.endings()[0].change, it.lines("runs").length], ["holder", 2]);
    strictEqual(unanswered.size, 0);
  });
}

Deno.test("a proxy's JSON grants no lease", async () => {
  await using it = proxied();
  it.proxy.once("POST /reserve", { kind: "page", status: 200, json: { status: "ok" } });
  it.job(`await gate("go")`);
  const { subject } = it.papaya.events.assign();
  await it.listen();
  await it.ran(1);
  ok(it.papaya.leases.on(subject));
});

Deno.test("a proxy's JSON does not pass for the end of a webhook", async () => {
  await using it = proxied();
  it.proxy.once("PATCH /connection", { kind: "page", status: 200, json: { status: "ok" } });
  const { code, stdout } = await it.machine.run(["webhook", "clear"]);
  deepStrictEqual([code, stdout], [2, ""]);
});

Deno.test("a listener outlives one 401, one close 4001 and a captive portal", async () => {
  await using it = proxied();
  const { papaya, proxy } = it;
  const listener = await it.listen(["--poll-interval", "3600"]);
  const rejection = proxy.once("GET /events", REJECTION);
  papaya.events.assign();
  await it.ended(1);
  ok(rejection.hit);

  papaya.doorbell.hangUp(undefined, 4001);
  await until(() => papaya.doorbell.ears.size);
  let pages = 0;
  proxy.faultFor = (name) => name === "GET /events" && pages++ < 4 && { kind: "page", status: 200 };
  await until(() => papaya.doorbell.ring(papaya.agent, "papaya.events_available") ?? pages > 4);
  papaya.events.assign();
  await it.ended(2);
  const { code } = await listener.kill();
  if (has("signals")) strictEqual(code, 0);
});

Deno.test("a session keeps its tools through one 401, and gets them back after many", async () => {
  await using it = proxied();
  const host = new McpHost(it.machine, ["--plugin"]);
  await host.initialize();
  it.proxy.once(POST, REJECTION);
  await host.call("post_message", { content: "Once" });
  strictEqual(it.papaya.content.messages.length, 1);

  it.proxy.faultFor = () => REJECTION;
  match(await host.call("whoami"), /Run papaya-agent connect/);
  it.proxy.faultFor = () => undefined;
  await host.receives(({ method }) => method === "notifications/tools/list_changed");
  strictEqual(JSON.parse(await host.call("whoami")).connection.id, it.connection.id);
});

Deno.test("a doorbell that does not ring for an event is opened again", async () => {
  await using it = proxied();
  await it.listen(["--poll-interval", "0.5"]);
  it.proxy.blackHole({ onlySockets: true });
  const sockets = () => it.proxy.seen.filter((name) => name === "GET /ws").length;
  for (let runs = 1; sockets() < 2; runs++) {
    ok(runs < 40, "the socket was never replaced");
    it.papaya.events.assign();
    await it.ran(runs);
  }
});

for (const retryAfter of ["86400", "1798761600", "Fri, 31 Dec 2100 23:59:59 GMT"]) {
  Deno.test(`Retry-After: ${retryAfter} is cut to five minutes, and status shows it`, async () => {
    await using it = proxied();
    it.papaya.faults.add({ route: /GET .*\/events$/, status: 429, retryAfter });
    await (await it.listen()).shows(/could not pull/);
    const { stdout } = await it.machine.run(["status"]);
    const waitMs = Date.parse(/429.*next pull is at (\S+Z)/.exec(stdout)[1]) - Date.now();
    ok(waitMs > 240_000 && waitMs < 302_000, stdout);
  });
}

for (
  const [what, fault] of [
    ["an error", { status: 400, json: { jsonrpc: "2.0", id: 1, error: { message: "No seats" } } }],
    ["a 403", { status: 403, json: { detail: "No seats" } }],
  ]
) {
  Deno.test(`a handshake refused with ${what} is logged, told to the model, and found by doctor`, async () => {
    await using it = proxied();
    it.proxy.faultFor = (name) => name.startsWith("POST /mcp") && { kind: "page", ...fault };
    const host = new McpHost(it.machine, ["--plugin"]);
    const refusal = /refused the MCP handshake: .*No seats/;
    match((await host.initialize()).instructions, refusal);
    ok((await host.toolNames()).includes("papaya_status"));
    match(await host.call("papaya_status"), refusal);
    match(readText(join(it.machine.home, "hook.log")), refusal);
    match((await it.machine.run(["doctor"])).stdout, /FAIL +mcp +Papaya refused .*No seats/);

    it.proxy.faultFor = () => undefined;
    await host.receives(({ method }) => method === "notifications/tools/list_changed");
    const names = await host.toolNames();
    deepStrictEqual([names.includes("whoami"), names.includes("papaya_status")], [true, false]);
  });
}
