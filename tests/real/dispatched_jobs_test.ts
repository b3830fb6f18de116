import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { until } from "../../tools/machine.ts";
import { connectedMachine } from "../support/connected_machine.ts";
import { scriptedHosts } from "../support/scripted_hosts.ts";

Deno.test("a config that names the Python client's Claude script runs the bundled runner, and resumes", async () => {
  const command = ["/uninstalled/scripts/papaya-claude-runner.sh", "scout"];
  await using setup = connectedMachine({}, { entry: { command }, config: { connect: undefined } });
  const { papaya, machine } = setup;
  await machine.repository({ "notes.txt": "" });
  await using model = await scriptedHosts(machine, "claude");
  const work = async (fields) => {
    const job = papaya.jobs.queue(fields);
    const { code, stderr } = await machine.run(["listen", "--once"]);
    strictEqual(code, 0, stderr);
    return job.results[0];
  };

  model.script(
    { shell: "echo edited > notes.txt; git commit -qam Edit" },
    { papaya: "post_message", input: { content: "On it" } },
    { say: "All done." },
  );
  const first = await work({ prompt: "Edit the notes" });
  deepStrictEqual([first.exit_code, first.output], [0, "All done."]);
  match(await machine.git(["log", "--patch", "--branches=papaya"]), /^\+edited$/m);
  strictEqual(papaya.content.messages[0].author, "scout");
  match(model.last.text, /You are Scout/);

  model.script({ say: "Still here." });
  const second = await work({ prompt: "And now?", runner_session_id: first.runner_session_id });
  ok(first.runner_session_id);
  strictEqual(second.runner_session_id, first.runner_session_id);
  match(model.last.text, /Edit the notes.*And now\?/s);
});

Deno.test("a long job sends heartbeats, and goes on when one fails", async () => {
  const command = ["sh", "-c", "until [ -e go ]; do sleep 0.1; done"];
  await using setup = connectedMachine({}, { entry: { command }, config: { connect: undefined } });
  const { papaya, machine } = setup;
  papaya.faults.add({ route: "/heartbeat", lose: "reply" });
  const job = papaya.jobs.queue();
  const listener = machine.start(["listen", "--once"]);
  await until(() => job.heartbeats, "a heartbeat", 90_000);
  await listener.shows(/could not send the heartbeat/);
  machine.write(join(machine.work, "go"), "");
  await listener.finished;
  deepStrictEqual(papaya.requestsTo("/heartbeat")[0].body, { status_note: "running" });
  strictEqual(job.results[0].exit_code, 0);
});
