import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { connectedMachine } from "./support/connected_machine.ts";
import { McpHost } from "./support/mcp_host.ts";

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
