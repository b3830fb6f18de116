/** Which hosts are answered from the last handshake, and how what has changed reaches them. */

import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { exists } from "../src/lib/files.ts";
import { until } from "../tools/machine.ts";
import { connectedMachine } from "./support/connected_machine.ts";
import { McpHost } from "./support/mcp_host.ts";

const CLAUDE = { name: "claude-code", version: "2" };
const PLUGIN = { flags: ["--harness", "claude", "--plugin"], clientInfo: CLAUDE };
const JOB = { flags: [], env: { PAPAYA_JOB_ID: "event-1" }, clientInfo: CLAUDE };

const changes = (host) => host.messages.filter(({ method }) => /list_changed/.test(method));
const told = async (host) =>
  (await host.hook("UserPromptSubmit", "s"))?.hookSpecificOutput.additionalContext ?? "";

async function start({ machine }, { flags, env, clientInfo }) {
  const host = new McpHost(machine, flags, { env });
  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo };
  const { instructions } = (await host.request("initialize", params)).result;
  await host.send({ method: "notifications/initialized" });
  return { host, instructions, names: await host.toolNames() };
}

/** A machine on which a host has started once. */
async function usedOnce(how) {
  const setup = connectedMachine();
  const { machine, papaya, connection } = setup;
  papaya.agent.context.rendered = "You write prose.";
  await machine.run(["context"]);
  const { host } = await start(setup, how);
  const cached = (entry) =>
    exists(join(machine.home, "context-cache", `${connection.id}.${entry}`));
  await until(() => cached("validity") && cached("tools_list"));
  await host.close();
  return setup;
}

for (
  const [who, first, second, isAtOnce] of [
    ["Claude Code's plugin", PLUGIN, PLUGIN, true],
    ["a job on Claude Code", JOB, JOB, true],
    [
      "an updated Claude Code",
      PLUGIN,
      { ...PLUGIN, clientInfo: { ...CLAUDE, version: "3" } },
      false,
    ],
    ["Claude Code without the plugin", PLUGIN, { ...PLUGIN, flags: ["--harness=claude"] }, false],
    ["Codex's plugin", PLUGIN, { ...PLUGIN, flags: ["--harness=codex", "--plugin"] }, false],
    ["a job on Codex", JOB, { ...JOB, clientInfo: { ...CLAUDE, name: "codex" } }, false],
  ]
) {
  Deno.test(`${who} is ${isAtOnce ? "told of a new tool" : "given a new tool at its start"}`, async () => {
    await using setup = await usedOnce(first);
    setup.papaya.mcp.addTools({ name: "brand_new", run: () => "" });
    const { host, names } = await start(setup, second);
    strictEqual(names.includes("brand_new"), !isAtOnce);
    if (isAtOnce) await until(() => changes(host).length);
    ok((await host.toolNames()).includes("brand_new"));
  });
}

Deno.test("a start at which nothing has changed announces nothing", async () => {
  await using setup = await usedOnce(PLUGIN);
  const { host } = await start(setup, PLUGIN);
  ok(!/out of date/.test(await told(host)));
  await host.call("whoami");
  deepStrictEqual(changes(host), []);
});

Deno.test("instructions that have changed are told at the first prompt, once", async () => {
  await using setup = await usedOnce(PLUGIN);
  setup.papaya.agent.context.rendered = "You write verse.";
  const { host, instructions } = await start(setup, PLUGIN);
  match(instructions, /You write prose/);
  match(await until(() => told(host)), /out of date.*You write verse/s);
  ok(!/out of date/.test(await told(host)));
});

Deno.test("a job, which has no hooks, waits for the instructions of a changed context", async () => {
  await using setup = await usedOnce(JOB);
  setup.papaya.agent.context.rendered = "You write verse.";
  await setup.machine.run(["context", "--refresh"]);
  match((await start(setup, JOB)).instructions, /You write verse/);
});

Deno.test("a revoked token takes the tools away, is told once, and is known at the next start", async () => {
  await using setup = await usedOnce(PLUGIN);
  setup.papaya.directory.revoke(setup.connection);
  const { host, names } = await start(setup, PLUGIN);
  ok(names.includes("whoami"));
  await until(() => changes(host).length);
  deepStrictEqual(await host.toolNames(), ["papaya_status"]);
  match(await told(host), /Run papaya-agent connect/);
  strictEqual(await told(host), "");
  const validity = join(setup.machine.home, "context-cache", `${setup.connection.id}.validity`);
  await until(() => Deno.readTextFileSync(validity) === "{}");
  match((await start(setup, PLUGIN)).instructions, /Run papaya-agent connect/);
});

Deno.test("a job's pass-through exits when its token turns out to be revoked", async () => {
  await using setup = await usedOnce(JOB);
  setup.papaya.directory.revoke(setup.connection);
  const { code, stderr } = await (await start(setup, JOB)).host.process.finished;
  strictEqual(code, 1);
  match(stderr, /Run papaya-agent connect/);
});

Deno.test("a handshake that is refused after the start adds a tool that says so", async () => {
  await using setup = await usedOnce(PLUGIN);
  setup.papaya.faults.add({ bodyIncludes: '"initialize"', status: 400 });
  const { host, names } = await start(setup, PLUGIN);
  ok(!names.includes("papaya_status"));
  await until(() => changes(host).length);
  ok((await host.toolNames()).includes("papaya_status"));
  match(await host.call("papaya_status"), /refused the MCP handshake/);
});
