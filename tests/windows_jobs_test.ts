/** What Windows does in its own way for a listener and its jobs. */

import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { nativePath } from "../src/lib/paths.ts";
import { processTable } from "../src/lib/windows/process_table.ts";
import { EXECUTABLE, until } from "../tools/machine.ts";
import { isAlive, listening } from "./support/listening.ts";
import { needs } from "./support/needs.ts";

const { test } = needs("Windows");

/** Leaves a process that has neither a parent nor a console, and notes its id and the job's own. */
const LEAVE_ORPHAN = `
  const start = (role) =>
    new Deno.Command(Deno.execPath(), {
      args: ["run", "-A", "--no-config", import.meta.filename, role],
      detached: true,
      stdout: "null",
      stderr: "null",
    }).spawn();
  if (args[0] === "orphan") await gate("never");
  if (args[0] === "parent") {
    appendLine("pids", start("orphan").pid);
    exit();
  }
  await start("parent").status;
  appendLine("pids", Deno.pid)`;

const started = (it) => until(() => it.lines("pids").length === 2 && it.lines("pids"));

/** A launcher's cmd.exe stands between a test and the listener. */
function listenerUnder(pid) {
  const table = processTable();
  if (table.get(pid).name !== "cmd.exe") return pid;
  return [...table].find(([, { parent, name }]) => parent === pid && name === "deno.exe")[0];
}

test("a killed listener takes the job's whole tree with it, and the job runs again", async () => {
  await using it = listening();
  it.machine.program("harness", `${LEAVE_ORPHAN}; await gate("never")`);
  const { id } = it.papaya.events.assign();
  const listener = await it.listen();
  const pids = await started(it);
  deepStrictEqual(pids.map(isAlive), [true, true]);
  Deno.kill(listenerUnder(listener.pid), "SIGKILL");
  await until(() => !pids.some(isAlive));
  await listener.finished;
  it.job();
  await it.once();
  deepStrictEqual(it.runs(), [id]);
});

test("what a finished job left running is gone by the release", async () => {
  await using it = listening();
  it.machine.program("harness", LEAVE_ORPHAN);
  it.papaya.events.assign();
  await it.listen();
  await it.ended(1);
  deepStrictEqual(it.lines("pids").map(isAlive), [false, false]);
});

test("a console's first Ctrl-C lets jobs go on, and one that the second stops is not finished", async () => {
  await using it = listening();
  it.job(`await gate(env.PAPAYA_JOB_ID); appendLine("finished", env.PAPAYA_JOB_ID)`);
  it.papaya.events.assign();
  const terminal = it.machine.start([
    ...["run", "-A", "--no-config", `${import.meta.dirname}/support/windows_terminal.ts`],
    ...[nativePath(EXECUTABLE), "listen", "--run", "harness", "--max-concurrent", "2"],
  ], { program: Deno.execPath() });
  // Five programs start in a row, which under Wine on a busy machine is slow.
  await until(() => it.runs().length, () => `a run: ${terminal.stderr}`, 120_000);
  const { id } = it.papaya.events.assign();
  await it.ran(2);
  it.open("first-ctrl-c");
  await terminal.shows(/finishing the running jobs/);
  it.open("event-1");
  await it.ended(1);
  deepStrictEqual(it.lines("finished"), ["event-1"]);
  it.open("second-ctrl-c");
  await until(() => !isAlive(terminal.pid), () => `an exit: ${terminal.stderr}`);
  it.open(`event-${id}`);
  await it.once();
  deepStrictEqual(it.runs(), [1, id, id]);
});

test("--run keeps the backslashes of a path, and an .exe gets the prompt as it is", async () => {
  await using it = listening();
  const text = `"& echo %PATH% ^| more \\" !x!`;
  it.papaya.events.assign({ text });
  const script = it.machine.write(
    it.path("a tool/t.js"),
    `Deno.writeTextFileSync(Deno.env.get("OUT") + "/prompt", Deno.args[0])`,
  );
  const command = `"${Deno.execPath()}" run -A "${nativePath(script)}" {prompt}`;
  const { code, stderr } = await it.machine.run(["listen", "--once", "--run", command]);
  strictEqual(code, 0, stderr);
  ok(it.read("prompt").includes(text), it.read("prompt"));
});

const REFUSED = [
  ["a prompt for a batch file", ["--run", "harness {prompt}"], /harness\.cmd cannot be given/],
  ["a prompt for cmd.exe", ["--run", "cmd /c echo {prompt}"], /cmd\.exe cannot be given/],
  ["a script with no interpreter", ["--run", "./triage.ps1"], /is not an executable file/],
  ["a runner's sandbox", [], /cannot be sandboxed here.*WSL 2.*--no-sandbox/s],
  ["Codex's sandbox", ["--harness", "codex"], /cannot be sandboxed here.*WSL 2.*--no-sandbox/s],
  ...["C:\\Windows\\System32", "c:\\"].map((folder) => [
    `${folder} to work in`,
    ["--run", "harness", "--working-directory", folder],
    /a system folder/,
  ]),
];

for (const [what, flags, message] of REFUSED) {
  test(`listen refuses ${what} before it takes a lease`, async () => {
    await using it = listening({}, { harness: flags.includes("codex") ? "codex" : "claude" });
    it.machine.write(`${it.machine.work}/triage.ps1`, "");
    it.papaya.events.assign();
    const { code, stderr } = await it.machine.run(["listen", "--once", ...flags]);
    match(stderr, message);
    ok(code !== 0);
    deepStrictEqual(it.papaya.leases.history, []);
  });
}
