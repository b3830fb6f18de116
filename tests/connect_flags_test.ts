import { deepStrictEqual, doesNotMatch, match, strictEqual } from "node:assert";
import { sdkClient } from "./support/sdk_client.ts";
import { approve, newMachine } from "./support/signing_in.ts";

for (const quiet of [[], ["--quiet"]]) {
  Deno.test(`connect ${quiet} prints the sign-in link as its first URL`, async () => {
    await using setup = newMachine();
    const connecting = setup.machine.start(["connect", "--no-browser", "--no-install", ...quiet]);
    const link = await approve(connecting);
    const { stdout, stderr } = await connecting.finished;
    strictEqual(/https?:\S+/.exec(stderr + stdout)[0], link.href);
    const lines = stdout.trimEnd().split("\n");
    if (quiet.length) {
      deepStrictEqual(lines.slice(1), [link.href, "Connected as Scout (@scout) in Acme."]);
    } else match(stdout, /Agent: Scout[^]*claude plugin install[^]*\n {2}papaya-agent listen\n$/);
  });
}

Deno.test("connect --verbose shows each request and what was declared, and no token", async () => {
  await using setup = newMachine();
  const { stdout, stderr } = await setup.connect("--verbose");
  match(stdout, /Declared: .*"runtime_kind":"claude-code"/);
  const logged = stderr.split("\n").filter((line) => / 200$/.test(line));
  deepStrictEqual(logged, setup.papaya.requests.map(({ route }) => `${route} 200`));
  doesNotMatch(stdout + stderr, /pagc_|eyJ|rt_|local-password/);
});

Deno.test("connect --create-engineer makes one agent for each kind of host, or says why not", async () => {
  await using setup = newMachine();
  const { papaya } = setup;
  for (const harness of ["claude", "claude", "cursor"]) {
    match(
      (await setup.connect("--create-engineer", "--harness", harness)).stdout,
      /Connected as Engineer/,
    );
  }
  deepStrictEqual(papaya.directory.agents.map((agent) => agent.engineerFor), [
    undefined,
    "claude-code",
    "",
  ]);
  strictEqual((await setup.connect("--create-engineer", "--agent", "scout")).code, 2);
  for (const [status, exit] of [[404, 1], [500, 2]]) {
    const fault = papaya.faults.add({ route: "agents/engineer", status });
    const { code, stderr } = await setup.connect("--create-engineer", "--quiet");
    strictEqual(code, exit);
    match(stderr, /^Could not create your engineering agent.*\n$/);
    fault.remove();
  }
});

Deno.test("after connect --me a host acts as the person, and listen still as the agent", async () => {
  await using setup = newMachine();
  const { papaya, machine } = setup;
  const workspace_id = papaya.directory.workspaces[0].id;
  papaya.content.serviceTools.push({ provider: "github", name: "get_issue", run: () => "found" });
  await setup.connect();
  for (const flag of ["--agent=scout", "--create-engineer", "--via-proxy", "--device"]) {
    strictEqual((await machine.run(["connect", "--me", flag])).code, 1);
  }
  match(
    (await setup.connect("--me")).stdout,
    /Connected as yourself \(owner@example.com\) in Acme/,
  );
  strictEqual(papaya.directory.connections.length, 1);

  const passthrough = ["mcp", "passthrough", "--harness", "claude", "--plugin"];
  await using host = await sdkClient(machine, passthrough);
  const post = (await host.tools()).find(({ name }) => name === "post_message");
  deepStrictEqual([Object.keys(post.inputSchema.properties), post.inputSchema.required], [[
    "content",
  ], []]);
  papaya.signIns.accessTokens.clear();
  const { content } = await host.call("post_message", { content: "Hi", workspace_id: "another" });
  deepStrictEqual(JSON.parse(content[0].text), {
    tool: "post_message",
    content: "Hi",
    workspace_id,
  });
  strictEqual((await host.call("github__get_issue")).content[0].text, "found");
  strictEqual((await host.call("papaya_session")).structuredContent.connected_as, "person");
  strictEqual((await host.call("papaya_hook")).isError, false);

  await using asAgent = await sdkClient(machine, [...passthrough, "--agent", "scout"]);
  match((await asAgent.call("whoami")).content[0].text, /scout/);
  await using smaller = await sdkClient(machine, ["mcp", "--user"]);
  deepStrictEqual((await smaller.toolNames()).filter((name) => !name.startsWith("papaya_")), [
    "get_work_digest",
    "github__get_issue",
  ]);

  papaya.routing.pulled(papaya.directory.connections[0]);
  papaya.events.assign();
  machine.program("job", `print("ran")`);
  match((await machine.run(["listen", "--once", "--run", "job"])).stdout, /ran/);
  const hook = await machine.run(["context", "--hook", "SessionStart", "--harness", "claude"]);
  deepStrictEqual([hook.code, hook.stdout], [0, ""]);
});
