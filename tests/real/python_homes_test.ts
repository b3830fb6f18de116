/**
 * The published Python clients keep the stand-in honest, and share a home with ours: whichever
 * client connects, each of the two can then call a tool and work an event with no new sign-in.
 */

import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { readText } from "../../src/lib/files.ts";
import { EXECUTABLE, until } from "../../tools/machine.ts";
import { pythonClient } from "../../tools/peers/mod.ts";
import { sdkClient } from "../support/sdk_client.ts";
import { approve, newMachineForPython } from "../support/signing_in.ts";

async function connect({ machine }, program: string, ...flags: string[]) {
  const started = machine.start(["connect", "--no-browser", "--no-install", ...flags], {
    program,
    env: { PYTHONUNBUFFERED: "1" },
  });
  await approve(started);
  const { code, stderr } = await started.finished;
  strictEqual(code, 0, stderr);
}

async function callTool({ papaya, machine }, program: string, ...flags: string[]) {
  await using server = await sdkClient(machine, ["mcp", "passthrough", ...flags], program);
  const content = crypto.randomUUID();
  await server.call("post_message", { content });
  strictEqual(papaya.content.messages.at(-1).content, content);
}

async function workEvent({ papaya, machine }, program: string) {
  machine.script("job", `echo "$PAPAYA_SUBJECT" >> worked`);
  const pulls = papaya.requestsTo("GET /workspaces/").length;
  const listener = machine.start(["listen", "--run", "job", "--poll-interval", "1"], { program });
  // 0.22.1 passes over whatever is in the stream at its first start.
  await until(() =>
    papaya.requestsTo("GET /workspaces/").slice(pulls).some(({ query }) => query.limit === "50") ||
    (program === EXECUTABLE && papaya.doorbell.ears.size)
  );
  await until(() => papaya.routing.isOnCall(papaya.directory.connections[0]));
  const { id, subject } = papaya.events.assign();
  await until(() => papaya.directory.connections[0].acked >= id && !papaya.leases.on(subject));
  await until(() =>
    papaya.leases.history.some((each) => each.subject === subject && each.change === "holder")
  );
  await listener.kill();
  await until(() => papaya.doorbell.ears.size === 0);
  return subject;
}

for (const version of ["0.9.0", "0.22.1"] as const) {
  for (const first of ["Python", "ours"]) {
    Deno.test(`Python ${version} and ours take turns in a home that ${first} wrote`, async () => {
      await using setup = newMachineForPython();
      const { papaya, machine } = setup;
      const python = await pythonClient(version);
      const [writer, other] = first === "Python" ? [python, EXECUTABLE] : [EXECUTABLE, python];
      await connect(setup, writer);

      const subjects = [];
      for (const program of [writer, other, writer]) {
        // Each turn has to spend the refresh token that the other client saved.
        papaya.signIns.accessTokens.clear();
        match((await machine.run(["workspaces"], { program })).stdout, /acme/);
        match((await machine.run(["context"], { program })).stdout, /You are Scout/);
        await callTool(setup, program);
        subjects.push(await workEvent(setup, program));
      }
      deepStrictEqual(readText(join(machine.work, "worked")).trim().split("\n"), subjects);
      strictEqual(papaya.requestsTo("/auth/cli/token").length, 1);
      strictEqual(papaya.directory.connections.length, 1);
    });
  }

  Deno.test(`Python ${version} signs in by device code, and its reconnect leaves ours working`, async () => {
    await using setup = newMachineForPython();
    const python = await pythonClient(version);
    await connect(setup, python, "--device");
    await connect(setup, EXECUTABLE, "--harness", "codex");
    await connect(setup, python, "--harness", "codex");

    for (const harness of ["claude", "codex"]) {
      await callTool(setup, EXECUTABLE, "--harness", harness);
    }
    const [claude, codex, ...more] = setup.papaya.directory.connections;
    deepStrictEqual(setup.papaya.mcp.calls.map(({ connection }) => connection.id), [
      claude.id,
      codex.id,
    ]);
    ok(more.length === 0);
  });
}
