import { deepStrictEqual, doesNotMatch, match, strictEqual } from "node:assert";
import { join } from "pathe";
import { findProgram } from "../../src/lib/platform.ts";
import { until } from "../../tools/machine.ts";
import { npmPackage } from "../../tools/peers/mod.ts";
import { streamRead } from "../support/sessions.ts";
import { newMachine } from "../support/signing_in.ts";

/** Gemini CLI on a scratch machine, with a model on loopback that gives `steps` in turn. */
async function withGemini(steps) {
  const program = join(await npmPackage("@google/gemini-cli", "0.72.0"), ".bin", "gemini");
  const requests = [];
  const model = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    requests.push(await request.text());
    const step = steps.shift() ?? (() => ({ text: "Done." }));
    const content = { role: "model", parts: [await step()] };
    const chunk = JSON.stringify({ candidates: [{ content, finishReason: "STOP" }] });
    return new Response(`data: ${chunk}\n\n`, { headers: { "content-type": "text/event-stream" } });
  });
  // With no listener on call, routing would give every event to the hosted agent.
  const setup = newMachine({ routing: false }, {
    GEMINI_API_KEY: "dummy",
    PAPAYA_PARK_SECONDS: "60",
    GOOGLE_GEMINI_BASE_URL: `http://127.0.0.1:${model.addr.port}`,
    GEMINI_CLI_TRUST_WORKSPACE: "true",
  });
  const { machine } = setup;
  Deno.symlinkSync(findProgram("node", Deno.env.toObject(), "/"), join(machine.bin, "node"));
  const settings = machine.write(
    join(machine.userHome, ".gemini/settings.json"),
    JSON.stringify(
      {
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
        privacy: { usageStatisticsEnabled: false },
        telemetry: { enabled: false },
        tools: { useRipgrep: false },
        security: { auth: { selectedType: "gemini-api-key" } },
      },
      null,
      2,
    ),
  );
  return {
    ...setup,
    requests,
    settings,
    ask: (...before) => {
      // Papaya keeps work for a machine only while that pulls.
      setup.papaya.routing.pulled(setup.papaya.directory.connections[0]);
      const args = ["--yolo", "--model", "gemini-2.5-flash", "--prompt", "Go"];
      return before.length
        ? machine.run([...before, program, ...args])
        : machine.run(args, { program });
    },
    async [Symbol.asyncDispose]() {
      await setup[Symbol.asyncDispose]();
      await model.shutdown();
    },
  };
}

const call = (name, args) => () => ({ functionCall: { name: `mcp_papaya_${name}`, args } });

Deno.test("Gemini CLI, set up by connect, has the persona, the rules, the leases and its replies", async () => {
  const subject = "thread:kept";
  await using it = await withGemini([
    call("save_agent_memory", { content: "x" }),
    call("reserve_subject", { subject }),
    call("post_message", { content: "Which one?" }),
    async () => {
      papaya.events.mention({
        subject: `thread:${papaya.content.messages[0].id}`,
        text: "The blue one",
      });
      await streamRead(papaya);
      return { text: "I have asked." };
    },
  ]);
  const { papaya, machine, requests } = it;
  papaya.agent.context.rendered = "You answer in haiku.";
  papaya.agent.context.rules = [{ id: "r1", text: "Forget.", enforce: { deny_tool: "save_*" } }];
  const before = Deno.readTextFileSync(it.settings);
  const connected = await it.withPassword([
    "connect",
    "--password",
    "--harness=gemini",
    "--install",
  ]);
  strictEqual(connected.code, 0, connected.stderr);
  match((await machine.run(["hooks", "doctor"])).stdout, /ok +gemini +Gemini CLI has hooks/);

  const { code, stderr } = await it.ask();
  strictEqual(code, 0, stderr);
  doesNotMatch(stderr, /hook.*(fail|error)/i);
  match(requests[0], /You are acting as .*You answer in haiku/s);
  match(requests[1], /Blocked by agent rule \[r1\]/);
  match(requests[0], new RegExp(papaya.leases.history[0].sessionId));
  match(requests[4], /> The blue one/);
  await until(() => !papaya.leases.on(subject));

  await machine.run(["hooks", "uninstall", "--harness", "gemini"]);
  const { mcpServers: _, hooks, ...rest } = JSON.parse(Deno.readTextFileSync(it.settings));
  deepStrictEqual([hooks, rest], [{}, JSON.parse(before)]);
});

Deno.test("with hooks install and run --on-call, Gemini CLI waits at its turn's end for work", async () => {
  await using it = await withGemini([
    () => (papaya.events.mention({ text: "Are you there?" }), { text: "Nothing to do." }),
    call("papaya_on_call", { on: false }),
  ]);
  const { papaya, machine, requests } = it;
  const { stdout } = await it.withPassword([
    "connect",
    "--password",
    "--harness=gemini",
    "--print",
  ]);
  const settings = JSON.parse(Deno.readTextFileSync(it.settings));
  machine.write(it.settings, JSON.stringify({ ...settings, ...JSON.parse(stdout) }));
  await machine.run(["hooks", "install", "--harness", "gemini"]);
  const { code, stderr } = await it.ask("run", "--on-call");
  strictEqual(code, 0, stderr);
  match(requests[1], /> Are you there\?/);
});
