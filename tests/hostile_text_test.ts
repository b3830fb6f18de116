import { doesNotMatch, match, ok, strictEqual } from "node:assert";
import { newMachine } from "./support/signing_in.ts";

const TEXT = "Evil\u009b2J\u202egnp.exe\u001b[2J\u2028";
// deno-lint-ignore no-control-regex
const RAW = /[\x1b\x9b\u202e\u2028]/;

Deno.test("other people's text drives no terminal, and JSON keeps it whole", async () => {
  await using setup = newMachine();
  const { papaya, machine } = setup;
  const { workspaces: [workspace], agents: [agent] } = papaya.directory;
  workspace.name =
    agent.name =
    agent.role =
    agent.context.rendered =
      TEXT;
  const shown = (label, { stdout, stderr }) => {
    match(stdout + stderr, /Evil/, label);
    doesNotMatch(stdout + stderr, RAW, label);
    return stdout;
  };
  const run = async (words, options) => shown(words, await machine.run(words.split(" "), options));

  shown("connect", await setup.connect("--name", TEXT));
  papaya.routing.pulled(papaya.directory.connections[0]);
  papaya.events.assign({ text: TEXT });
  machine.program("job", "print(env.TEXT)");
  await run("listen --dry-run --run job");
  await run("listen --once --run job", { env: { TEXT } });
  for (const words of ["workspaces", "context", "jobs", "logs", "doctor", "mcp list-agents"]) {
    await run(words);
  }
  await run(`mcp doctor --agent ${TEXT}x`);

  const stdin = setup.config().agents[agent.id].client_token;
  for (const words of ["workspaces", "context", "jobs", "logs", "login --token-stdin"]) {
    ok(
      JSON.parse((await run(`${words} --json`, { stdin })).split("\n").find((l) => /Evil/.test(l))),
    );
  }
  strictEqual(JSON.parse(await run("workspaces --json")).name, TEXT);
  strictEqual(JSON.parse(await run("mcp doctor"))[0].agent_name, TEXT);
  await run("agents remove", { stdin: "1\n" });
});
