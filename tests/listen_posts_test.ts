/** What people in Papaya see of a listener's runs. */

import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { until } from "../tools/machine.ts";
import { listening } from "./support/listening.ts";

/** A job that calls a tool through the pass-through, which then writes the file `note`. */
function calls(name, input, note) {
  const clientInfo = { name: "test", version: "1" };
  const messages = [
    {
      method: "initialize",
      params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo },
    },
    { method: "tools/call", params: { name, arguments: input } },
  ].map((message, id) => `${JSON.stringify({ jsonrpc: "2.0", id, ...message })}\n`);
  return `const options = { args: ["mcp", "passthrough"], stdin: "piped" };
    const input = new Deno.Command(env.PAPAYA_AGENT_BIN, options).spawn().stdin.getWriter();
    await input.write(Buffer.from(${JSON.stringify(messages.join(""))}));
    await gate(${note});
    await input.close();`;
}

const finishes = (input) => calls("papaya_finish", input, "env.PAPAYA_FINISH_FILE");

const writes = ({ requests }) =>
  requests.map(({ route }) => /^POST .*\/(comments|replies|result|release)$/.exec(route)?.[1])
    .filter(Boolean);

Deno.test("a run that fails is told in fixed words, and what it printed goes to the owner", async () => {
  await using it = listening();
  const { subject } = it.papaya.events.assign();
  it.job(`warn("no credit for ana@example.com in " + cwd + ", " + env.PAPAYA_AGENT_TOKEN);
    await sleep(10_000); exit(3)`);
  await it.once();
  deepStrictEqual(it.papaya.seen.on(subject), [
    "comment: I could not finish this: the run failed. Reply to have me try again.",
  ]);
  deepStrictEqual(writes(it.papaya), ["comments", "release"]);
  match(it.papaya.seen.on("owner").join(), /ACME-1[^]*status 3: no credit for ana[^]*pagc_\*\*\*/);
  const toOthers = it.papaya.requests.filter(({ route }) => !route.includes("owner-dm"));
  doesNotMatch(toOthers.map(({ text }) => text).join(), /no credit/);
});

Deno.test("a host's words are never a decline's reason", async () => {
  await using it = listening();
  it.papaya.events.dm();
  it.job(`warn("no credit in " + cwd); exit(1)`);
  await it.once();
  deepStrictEqual(it.endings().map(({ change, note }) => [change, note]), [
    ["declined", "This machine could not answer just now"],
  ]);
});

Deno.test("a command's question blocks the item, and a replay of it reports nothing", async () => {
  await using it = listening();
  const envelope = it.papaya.events.assign();
  const { subject } = envelope;
  it.job(finishes({ outcome: "question", summary: "Which database, @ana?" }));
  const { stdout, stderr } = await it.once();
  const told = ["comment: Which database, @\u2060ana?", "status: blocked"];
  deepStrictEqual(it.papaya.seen.on(subject), told);
  match(stdout + stderr, /ACME-1 asked/);

  it.machine.write(it.path("saved"), JSON.stringify(envelope));
  await it.machine.run(["listen", "--run", "harness", "--replay", it.path("saved")]);
  deepStrictEqual([it.runs().length, it.papaya.seen.all.length], [2, told.length]);
});

Deno.test("a command that succeeds is not spoken for, but its instruction is closed", async () => {
  await using it = listening();
  it.papaya.events.assign();
  it.job(`print("private output")`);
  await it.once();
  deepStrictEqual(it.papaya.seen.all, []);

  const { subject } = it.papaya.events.instruct();
  await it.once();
  deepStrictEqual(writes(it.papaya), ["release", "replies", "result", "release"]);
  strictEqual(it.papaya.instructions.on(subject).status, "done");
});

Deno.test("a crash before an instruction's result is sent costs neither a result nor a second run", async () => {
  await using it = listening();
  const outage = it.papaya.faults.add({ route: "/result", status: 503 });
  const listener = await it.listen();
  const { subject } = it.papaya.events.instruct();
  await until(() => outage.hits);
  await listener.kill("SIGKILL");
  outage.remove();
  await it.once();
  const { status, result } = it.papaya.instructions.on(subject);
  deepStrictEqual([status, result.result_summary, it.runs().length], [
    "done",
    "This is finished.",
    1,
  ]);
  deepStrictEqual([it.papaya.content.directMessages.length, it.endings()[0].change], [1, "holder"]);
});

Deno.test("a report that hangs delays no job", async () => {
  await using it = listening();
  const hang = it.papaya.faults.add({ route: "/machine-tasks/", hang: true });
  it.papaya.events.assign({ origin: { kind: "thread", ref: "t" } });
  it.papaya.events.assign();
  await it.listen(["--max-concurrent", "1"]);
  await it.ran(2);
  await until(() => hang.hits);
  deepStrictEqual(it.papaya.seen.all, []);
  hang.remove();
  await until(() => it.papaya.seen.on("thread:t").length === 2);
});

Deno.test("after a revoked token, a new connection posts what the old one could not", async () => {
  await using it = listening();
  const { papaya, machine, connection } = it;
  const outage = papaya.faults.add({ route: /complete|comments/, status: 503 });
  const [job, asked, declined] = [papaya.jobs.queue(), papaya.events.assign(), papaya.events.dm()];
  it.job(`if (env.PAPAYA_JOB_ID === "event-${declined.id}") exit(75);
    if (env.PAPAYA_JOB_ID !== "event-${asked.id}") exit(0);
    ${finishes({ outcome: "question", summary: "Which?" })}`);
  await it.once();
  strictEqual(it.runs().length, 3);

  papaya.directory.revoke(connection);
  outage.remove();
  // Twice, so that the ledger has to be found behind a connection that no listener used.
  for (const _ of [1, 2]) {
    const stdin = papaya.signIns.openSession().access_token;
    const flags = [
      "--access-token-stdin",
      "--no-install",
      "--workspace",
      "acme",
      "--agent",
      "scout",
    ];
    const { code, stderr } = await machine.run(["connect", ...flags], { stdin });
    strictEqual(code, 0, stderr);
    if (papaya.directory.connections.length === 2) {
      papaya.directory.revoke(papaya.directory.connections[1]);
    }
  }
  await it.once();
  const newest = papaya.directory.connections[2];
  deepStrictEqual([job.results.length, it.runs().length], [1, 3]);
  ok(papaya.seen.all.some(({ text, by }) => text === "Which?" && by === newest));
  strictEqual((await machine.run(["jobs", "--json"])).stdout.trim().split("\n").length, 3);
});

for (const lose of ["request", "reply"]) {
  const fate = lose === "request" ? "claimed again" : "listed, and the owner told";
  Deno.test(`a dispatched job whose claim lost its ${lose} is ${fate}`, async () => {
    await using it = listening();
    it.papaya.faults.add({ route: "/claim", lose, times: 1 });
    const { fields: { id }, results } = it.papaya.jobs.queue();
    await it.once();
    const listed = JSON.parse((await it.machine.run(["jobs", "--json"])).stdout);
    const told = it.papaya.seen.on("owner").filter((text) => text.includes(id));
    deepStrictEqual(
      [listed.job_id, listed.outcome, results.length, told.length],
      lose === "request" ? [id, "succeeded", 1, 0] : [id, "interrupted", 0, 1],
    );
  });
}

Deno.test("a job that gives its own item to someone else is not stopped for that", async () => {
  await using it = listening();
  const { papaya } = it;
  const { subject, payload: { work_item: { id } } } = papaya.events.assign();
  const patch = { work_item_id: id, owner_id: "reviewer" };
  it.job(`${calls("patch_work_item", patch, 'env.PAPAYA_FINISH_FILE + ".reassigned"')}
    write("patched", "yes"); await gate("go");`);
  const listener = await it.listen();
  await until(() => it.read("patched"));
  // A person's change of status has the listener read the item. The second shows the first was judged.
  const reads = () => papaya.requestsTo(`/work-items/${id}`).length;
  for (const to of ["review", "in_progress"]) {
    const before = reads();
    papaya.events.append({ kind: "work_item.status_changed", subject, payload: { to } });
    await until(() => reads() > before);
  }
  it.open("go");
  await listener.shows(/ succeeded /);
});
