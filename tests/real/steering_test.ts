import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { globSync } from "node:fs";
import { dirname, join } from "pathe";
import { EXECUTABLE, until } from "../../tools/machine.ts";
import { realListener } from "../support/real_listener.ts";
import { openTerminal } from "../support/terminal.ts";

const GATED = { shell: "touch waiting; until [ -e go ]; do sleep 0.05; done; rm waiting go" };
const COMMENT = "Stop, wrong approach: use the parser";
const timesIn = (text, part) => text.split(part).length - 1;

/** A listener whose job is in the middle of a command. */
async function inMidCommand(host, ...steps) {
  const it = await realListener(host);
  const { machine, model, papaya } = it;
  const top = join(machine.userHome, ".papaya-worktrees");
  const waiting = () => globSync("*/*/waiting", { cwd: top }).map((path) => join(top, path))[0];
  model.script(GATED, ...steps);
  const listener = machine.start(it.listen);
  const event = papaya.events.assign();
  const worktree = dirname(await until(waiting, () => listener.stderr + listener.stdout, 60_000));
  const stored = ({ id }) =>
    until(() => {
      papaya.doorbell.ring(papaya.agent, "papaya.events_available", {});
      return papaya.requestsTo("/events").some(({ query }) => query.since >= id);
    });
  return {
    ...it,
    listener,
    event,
    worktree,
    stored,
    go: () => machine.write(join(worktree, "go"), ""),
  };
}

for (const host of ["claude", "codex"]) {
  Deno.test(`${host}: a comment sent during a command changes the job's next step, in the same run`, async () => {
    await using it = await inMidCommand(
      host,
      ({ text }) => ({
        shell: `echo ${text.includes(`> ${COMMENT}`) ? "parser" : "regex"} > a.txt`,
      }),
    );
    const { event: { subject }, papaya, listener, model } = it;
    await it.stored(papaya.events.comment({ subject, text: COMMENT }));
    const told = it.machine.start(["jobs", "tell", "ACME-1", "Keep it short"], { stdin: "" });
    await until(() =>
      globSync("listener/*.control", { cwd: it.machine.home }).some((file) =>
        Deno.statSync(join(it.machine.home, file)).size
      )
    );
    it.go();
    await listener.shows(/took a comment into its run/);
    strictEqual((await told.finished).stdout, "ACME-1 has read it.\n");
    await until(() => it.connection.acked === papaya.events.head && !papaya.leases.on(subject));
    strictEqual(Deno.readTextFileSync(join(it.worktree, "a.txt")), "parser\n");
    deepStrictEqual(
      [timesIn(model.last.text, COMMENT), timesIn(model.last.text, "Keep it short")],
      [1, 1],
    );
    deepStrictEqual((await it.jobs()).map(({ outcome }) => outcome), ["succeeded"]);
  });

  for (const side of ["before", "after"]) {
    Deno.test(`${host}: a comment runs once when the listener is killed ${side} the receipt`, async () => {
      await using it = await inMidCommand(host, ...side === "after" ? [{ hang: true }] : []);
      const { event: { subject }, papaya, listener, model } = it;
      await it.stored(papaya.events.comment({ subject, text: COMMENT }));
      if (side === "after") {
        it.go();
        await listener.shows(/took a comment into its run/);
        await until(() => model.requests.length === 2);
      }
      await listener.kill("SIGKILL");
      await it.work();
      strictEqual(timesIn(model.last.text, COMMENT), 1);
      deepStrictEqual((await it.jobs()).map(({ job_id, outcome }) => `${job_id} ${outcome}`), [
        "event-1 succeeded",
        "event-1 interrupted",
      ]);
      deepStrictEqual(papaya.leases.history.map(({ change }) => change), [
        "acquired",
        "renewed",
        "holder",
      ]);
    });
  }

  Deno.test(`${host}: a restart in mid-job gives nothing away, and resumes the conversation`, async () => {
    await using it = await inMidCommand(host);
    await it.listener.kill();
    await it.work();
    match(it.model.last.text, /touch waiting[^]*was cut short/);
    deepStrictEqual(it.papaya.seen.all.filter(({ by }) => !by), []);
    deepStrictEqual((await it.jobs()).map(({ outcome }) => outcome), ["succeeded", "interrupted"]);
  });

  Deno.test(`${host}: a usage limit in mid-job keeps the lease, and the job goes on afterwards`, async () => {
    const limit = host === "claude"
      ? {
        status: 400,
        body: {
          type: "error",
          error: {
            type: "invalid_request_error",
            message: "Your credit balance is too low to access the Anthropic API.",
          },
        },
      }
      : { status: 429, body: { error: { type: "usage_limit_reached", message: "Limit reached" } } };
    await using it = await inMidCommand(host, limit);
    const { event: { subject }, papaya, listener } = it;
    it.go();
    await listener.shows(/paused for .*a usage limit/);
    await it.machine.run(["jobs", "retry", "ACME-1"]);
    await listener.shows(/succeeded/);
    await until(() => !papaya.leases.on(subject));
    match(it.model.last.text, /touch waiting[^]*was cut short/);
    deepStrictEqual(papaya.leases.history.map(({ change }) => change), ["acquired", "holder"]);
  });

  Deno.test(`${host}: jobs open stops the job, keeps its lease and sandbox, and lets it go on`, async () => {
    await using it = await inMidCommand(host);
    const { event: { subject }, machine, model, papaya, listener } = it;
    const secret = machine.write(join(machine.userHome, "notes.txt"), "quince");
    model.script({ shell: `pwd; cat "${secret}"` }, { say: "That is all I can see." });
    await using terminal = await openTerminal(machine, [EXECUTABLE, "jobs", "open", "ACME-1"]);
    await listener.shows(/interrupted .*a person opened it/);
    /** Presses what `keyFor` the screen says until `done`, since a key that comes early is dropped. */
    const drive = async (keyFor, done) => {
      let screen;
      const look = async () => screen = await terminal.tmux("capture-pane", "-pJ");
      await until(async () => {
        if (done(await look())) return true;
        const [before, key] = [screen, keyFor(screen)];
        if (key) await terminal.press(key);
        await until(async () => await look() !== before, "a change", 1000).catch(() => {});
      }, () => screen);
    };
    await drive(
      (screen) => /❯ Yes|Open restricted/.test(screen) ? "Enter" : /❯ No/.test(screen) && "Down",
      (screen) => /touch waiting|Ran 1 shell|Please look/.test(screen),
    );
    await drive(
      (screen) => !screen.includes("Where") && "Where are you?",
      (screen) => /Where are you/.test(screen),
    );
    await terminal.submit(() => model.last.text.includes("Where are you?"));
    await terminal.shows(/That is all I can see/);
    const seen = model.last.results.at(-1);
    ok(seen.includes(it.worktree) && !seen.includes("quince"), seen);
    deepStrictEqual([(await it.jobs()).length, Boolean(papaya.leases.on(subject))], [1, true]);

    await drive(() => "C-d", (screen) => /\[exit/.test(screen));
    await terminal.shows(/goes on unattended[^]*\[exit 0\]/);
    await listener.shows(/succeeded/);
    match(model.last.text, /Where are you\?[^]*was cut short/);
  });
}

Deno.test("claude: --max-cost ends a job that has spent it, and the person is told", async () => {
  await using it = await realListener("claude");
  it.model.otherwise = { shell: "true" };
  const { subject } = it.papaya.events.assign();
  await it.work(["--max-cost", "0.02"]);
  const [job, ...others] = await it.jobs();
  deepStrictEqual([job.outcome, job.cost_usd >= 0.02, others], ["failed", true, []]);
  match(it.papaya.seen.on(subject).join("\n"), /^comment: .*(cost|spend|budget)/m);
});
