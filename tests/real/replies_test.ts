import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { signalTree } from "../../src/lib/platform.ts";
import { until } from "../../tools/machine.ts";
import { connectedHosts, HOOK_TROUBLE } from "../support/connected_hosts.ts";
import { streamRead } from "../support/sessions.ts";
import { openTerminal } from "../support/terminal.ts";

const POST = { papaya: "post_message", input: { content: "Which database?" } };

function reply(papaya, text = "Use Postgres.\nIt is already set up.") {
  return papaya.events.mention({ subject: `thread:${papaya.content.messages[0].id}`, text });
}

const answer = (papaya) => () => ({
  papaya: "post_message",
  input: { content: "Will do.", parent_id: papaya.content.messages[0].id },
});

const finished = (papaya, { id }) =>
  until(() =>
    papaya.leases.history.find(({ change, sessionId }) =>
      change === "holder" && sessionId.includes(`-e${id}-`)
    )
  );

for (const harness of ["claude", "codex"]) {
  Deno.test(`${harness} is given a reply at the end of its turn, once, and its answer finishes it`, async () => {
    await using setup = await connectedHosts([harness]);
    const { papaya, model, ask } = setup;
    let event;
    model.script(POST, async () => {
      event = reply(papaya);
      await streamRead(papaya);
      return { say: "I have asked." };
    }, answer(papaya));
    const { code, stdout, stderr } = await ask(harness);
    ok(code === 0 && !HOOK_TROUBLE.test(stdout + stderr), stdout + stderr);
    deepStrictEqual(model.requests.map(({ text }) => /Use Postgres/.test(text)), [
      false,
      false,
      true,
      true,
    ]);
    await finished(papaya, event);
  });
}

Deno.test("Claude Code sees a reply with its next prompt", async () => {
  await using setup = await connectedHosts(["claude"]);
  const { papaya, model, start } = setup;
  model.script(POST, { say: "I have asked." });
  const claude = start("claude", { prompt: null, flags: ["--input-format", "stream-json"] });
  const type = (content) =>
    claude.write(`${JSON.stringify({ type: "user", message: { role: "user", content } })}\n`);
  await type("Ask the team");
  await claude.shows(/"type":"result"/);
  const { id } = reply(papaya);
  await streamRead(papaya);
  await type("Anything new?");
  await until(() => model.requests.length === 3);
  match(
    model.last.text,
    new RegExp(`Papaya event ${id} .*> Use Postgres.\n> It is already set up.`, "s"),
  );
});

Deno.test("an idle Claude Code session is woken; killed, it leaves the reply and a checkpoint to Codex", async () => {
  await using setup = await connectedHosts(["claude", "codex"]);
  const { machine, papaya, model, ask } = setup;
  const checkpoint = { summary: "Schema drafted", next_action: "Pick the database" };
  model.script(POST, { papaya: "papaya_save_checkpoint", input: checkpoint }, {
    say: "Waiting for them.",
  });

  const argv = ["claude", "Ask the team", "--allowedTools=mcp__plugin_papaya_papaya"];
  await using terminal = await openTerminal(machine, argv);
  await terminal.shows(/Waiting for them/);
  strictEqual(model.requests.length, 3);

  model.script({ say: "I saw their reply." });
  const event = reply(papaya, `Use Postgres.\n${"It is already set up. ".repeat(60)}The end.`);
  const screen = await terminal.shows(/I saw their reply/);
  strictEqual(model.last.text.split(`Papaya event ${event.id} `).length, 2);
  match(model.last.text, /Use Postgres.*The end\./s);
  ok(!HOOK_TROUBLE.test(screen), screen);

  signalTree(Number(await terminal.tmux("display-message", "-p", "#{pane_pid}")), "SIGKILL");
  await until(async () => (await machine.run(["sessions", "--json"])).stdout === "[]\n");
  ok(papaya.leases.on(event.subject));

  model.requests.length = 0;
  model.script(answer(papaya));
  strictEqual((await ask("codex")).code, 0);
  match(model.requests[0].text, /> Schema drafted.*> Pick the database.*> Use Postgres/s);
  // A lease cannot move between connections, and a decline would give the reply to the hosted agent.
  await until(() => !papaya.leases.on(event.subject));
  const ends = papaya.leases.history.filter(({ change }) =>
    !["acquired", "renewed"].includes(change)
  );
  deepStrictEqual(
    ends.map(({ change, connection }) => `${change} ${connection.name.split(" ")[0]}`),
    [
      "holder Claude",
      "holder Codex",
    ],
  );
  ok(ends[1].sessionId.includes(`-e${event.id}-`));
});
