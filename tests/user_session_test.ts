import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { writeConnectedHome } from "../tools/connected.ts";
import { startPapaya } from "../tools/local-papaya/mod.ts";
import { until } from "../tools/machine.ts";
import { approve, filesIn, newMachine } from "./support/signing_in.ts";

Deno.test("workspaces prints a table, JSON lines or ids, with names made harmless", async () => {
  await using setup = newMachine();
  const { papaya, machine } = setup;
  await setup.connect();
  const other = Object.assign(papaya.directory.addWorkspace("Side"), { name: "Side\x1b[2J\nB" });
  const printed = async (...flags) => (await machine.run(["workspaces", ...flags])).stdout;

  deepStrictEqual((await printed()).split("\n"), [
    `${"ID".padEnd(36)}  SLUG  NAME`,
    `${papaya.workspace.id}  acme  Acme`,
    `${other.id}  side  Side[2J B`,
    "",
  ]);
  deepStrictEqual((await printed("--json")).trim().split("\n").map((line) => JSON.parse(line)), [
    papaya.workspace,
    other,
  ]);
  strictEqual(await printed("-q"), `${papaya.workspace.id}\n${other.id}\n`);
  strictEqual((await machine.run(["workspaces", "--json", "-q"])).code, 2);
});

Deno.test("processes that find the session expired together refresh it once", async () => {
  await using setup = newMachine({ latencyMs: 30 });
  await setup.connect();
  setup.papaya.signIns.accessTokens.clear();
  const runs = await Promise.all(
    Array.from({ length: 8 }, () => setup.machine.run(["workspaces"])),
  );
  deepStrictEqual(runs.map(({ code }) => code), Array(8).fill(0));
  strictEqual(setup.papaya.requestsTo("/auth/refresh").length, 1);
  strictEqual(setup.config().session.email, setup.papaya.user.email);
});

/** Starts a command whose refresh is held at the server while `meanwhile` runs. */
async function duringRefresh({ papaya, machine }, meanwhile) {
  papaya.signIns.accessTokens.clear();
  const held = papaya.faults.add({ route: "/auth/refresh", hang: true, times: 1 });
  const running = machine.run(["workspaces"]);
  await until(() => held.hits);
  await meanwhile();
  held.remove();
  return await running;
}

Deno.test("a refused refresh takes up the newer token that another client saved", async () => {
  await using setup = newMachine();
  await setup.connect();
  const { code } = await duringRefresh(setup, () => {
    setup.papaya.signIns.refreshTokens.clear();
    const { refresh_token } = setup.papaya.signIns.openSession();
    const config = { ...setup.config(), session: { refresh_token } };
    setup.machine.write(join(setup.machine.home, "config.json"), JSON.stringify(config));
  });
  strictEqual(code, 0);
});

Deno.test("a refresh that ends after a logout does not sign back in", async () => {
  await using setup = newMachine();
  await setup.connect();
  await duringRefresh(setup, () => setup.machine.run(["logout"]));
  strictEqual(setup.config().session, null);
});

Deno.test("a dead session is reported, and connect asks for the password again", async () => {
  await using setup = newMachine();
  await setup.connect();
  setup.papaya.signIns.accessTokens.clear();
  setup.papaya.signIns.refreshTokens.clear();
  const { code, stderr } = await setup.machine.run(["workspaces"]);
  strictEqual(code, 1);
  match(stderr, /^Your Papaya session has expired.\nRun papaya-agent connect/);
  strictEqual((await setup.connect()).code, 0);
});

Deno.test("a token goes only to the server that issued it", async () => {
  await using setup = newMachine();
  await using other = startPapaya();
  const { machine, papaya } = setup;
  await setup.connect();
  const elsewhere = { env: { PAPAYA_API_URL: other.url } };

  strictEqual((await machine.run(["workspaces"], elsewhere)).code, 2);
  match((await machine.run(["mcp", "doctor"], elsewhere)).stdout, /error: invalid_endpoint/);
  strictEqual(other.requests.length, 0);

  await setup.withPassword(["connect", "--password", "--print", "--harness=codex"], "", elsewhere);
  const unset = { env: { PAPAYA_API_URL: undefined } };
  const report = JSON.parse((await machine.run(["mcp", "doctor"], unset)).stdout);
  deepStrictEqual(report.map(({ api_status }) => api_status), ["ok", "ok"]);
  for (const server of [papaya, other]) ok(server.requests.every(({ status }) => status === 200));
});

Deno.test("a token that only connect-token holds keeps its server through a sign-in elsewhere", async () => {
  await using setup = newMachine();
  await using other = startPapaya();
  const { machine, papaya } = setup;
  writeConnectedHome(machine.home, papaya, papaya.connect(), { config: { agents: {} } });
  await setup.withPassword(["login"], "\n".repeat(6), { env: { PAPAYA_API_URL: other.url } });
  const { stdout } = await machine.run(["mcp", "doctor"], { env: { PAPAYA_API_URL: undefined } });
  deepStrictEqual(JSON.parse(stdout).map(({ api_status }) => api_status), ["ok", "ok"]);
});

Deno.test("logout leaves no credential or context, even in a config that was set aside", async () => {
  await using setup = newMachine();
  const { machine } = setup;
  machine.write(join(machine.home, "config.json"), '{"client_token": "pagc_old"');
  await setup.connect();
  match((await machine.run(["context"])).stdout, /You are Scout/);

  strictEqual((await machine.run(["logout"])).code, 0);
  doesNotMatch(JSON.stringify(filesIn(machine.home)), /pagc_|"rt_|eyJ|You are Scout/);
  for (const args of [["mcp", "passthrough"], ["context"], ["workspaces"], ["listen"]]) {
    strictEqual((await machine.run(args)).code, 1, args.join(" "));
  }
  strictEqual((await machine.run(["mcp", "list-agents"])).stdout, "");
  strictEqual((await machine.run(["logout"])).code, 0);
});

Deno.test("logout --revoke ends this machine's connections only, or else changes nothing", async () => {
  await using setup = newMachine();
  const { machine, papaya } = setup;
  const elsewhere = papaya.connect();
  await setup.connect();
  await setup.connect("--harness", "codex");

  // The second is a proxy's answer.
  for (const answer of [{ status: 503 }, { status: 200, body: { status: "ok" } }]) {
    const outage = papaya.faults.add({ route: "DELETE", ...answer });
    strictEqual((await machine.run(["logout", "--revoke"])).code, 2);
    ok(setup.config().session);
    outage.remove();
  }
  match((await machine.run(["logout", "--revoke"])).stdout, /Revoked 2 connections/);
  deepStrictEqual(papaya.directory.connections.filter(({ revoked }) => !revoked), [elsewhere]);
});

Deno.test("logout --revoke ends replaced and removed connections too, on each server", async () => {
  await using setup = newMachine();
  await using other = startPapaya();
  const { machine, papaya } = setup;
  const live = () =>
    [papaya, other].map(({ directory }) => directory.connections.filter((c) => !c.revoked).length);
  const there = { env: { PAPAYA_API_URL: other.url } };
  await setup.connect();
  const byDevice = machine.start(["connect", "--device", "--no-browser", "--no-install"]);
  await approve(byDevice);
  await byDevice.finished;
  await machine.run(["login", "--token-stdin"], { stdin: papaya.connect().token });
  await machine.run(["agents", "remove", "--agent", "scout"]);
  await machine.run(["login", "--token-stdin"], { stdin: other.connect().token, ...there });

  const refused = await machine.run(["logout", "--revoke"], there);
  strictEqual(refused.code, 1);
  match(refused.stderr, new RegExp(`1 connection may still work.*${other.url}`));
  await setup.connect();
  await setup.withPassword(["connect", "--password", "--no-install", "--harness=codex"], "", there);
  deepStrictEqual(live(), [1, 2]);
  strictEqual((await machine.run(["logout", "--revoke"])).code, 0);
  deepStrictEqual(live(), [0, 0]);
  deepStrictEqual(Object.keys(setup.config()).filter((key) => /other|displaced/.test(key)), []);
});
