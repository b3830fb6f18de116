import { deepStrictEqual, match, strictEqual } from "node:assert";
import { globSync } from "node:fs";
import { join } from "pathe";
import { EXECUTABLE, until } from "../../tools/machine.ts";
import { pythonClient } from "../../tools/peers/mod.ts";
import { connectedHosts } from "../support/connected_hosts.ts";
import { streamRead } from "../support/sessions.ts";

for (const version of ["0.9.0", "0.22.1"]) {
  Deno.test(`the plugin of Python ${version} works on our executable, until connect replaces it`, async () => {
    await using setup = await connectedHosts(["claude"], "--no-install");
    const { machine, papaya, model, ask, connect } = setup;
    const environment = join(await pythonClient(version), "../..");
    const [plugin] = globSync("lib/*/site-packages/papaya_agent_client/plugin", {
      cwd: environment,
    });
    const claude = (...args) => machine.run(["plugin", ...args], { program: "claude" });
    await claude("marketplace", "add", join(environment, plugin));
    strictEqual((await claude("install", "papaya@papaya-agent-client")).code, 0);
    Deno.symlinkSync(EXECUTABLE, join(machine.bin, "papaya-agent"));

    papaya.agent.context.rendered = "You answer in haiku.";
    papaya.agent.context.rules = [{ id: "r1", text: "Forget.", enforce: { deny_tool: "save_*" } }];
    model.script(
      { papaya: "save_agent_memory", input: { content: "x" } },
      { papaya: "reserve_subject", input: { subject: "work_item:lost" } },
      { papaya: "reserve_subject", input: { subject: "thread:kept" } },
      async () => {
        papaya.leases.end("work_item:lost");
        papaya.events.mention({ subject: "thread:kept", text: "Any news?" });
        await streamRead(papaya);
        return { say: "Working." };
      },
    );
    const { code, stdout } = await ask("claude");
    strictEqual(code, 0);
    const failed = stdout.split("\n").filter((line) => /"outcome":"(?!success)/.test(line));
    deepStrictEqual(failed.filter((line) => !line.includes("Blocked by agent rule")), []);
    match(model.requests[0].text, /You are acting as .*You answer in haiku/s);
    match(model.last.results[0], /Blocked by agent rule \[r1\]/);
    match(model.last.text, /lost its Papaya reservation on:\n- work_item:lost/);
    match(model.last.text, /> Any news\?/);
    await until(() => !papaya.leases.active().length);
    deepStrictEqual(papaya.agent.memories, []);

    await connect("claude", "--install");
    match((await claude("marketplace", "list")).stdout, /\.papaya-agent\/plugin/);
  });
}
