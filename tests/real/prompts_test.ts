import { deepStrictEqual, doesNotMatch, match, strictEqual } from "node:assert";
import { EXECUTABLE, until } from "../../tools/machine.ts";
import { newMachine } from "../support/signing_in.ts";
import { openTerminal } from "../support/terminal.ts";

/** `steps` are pairs: what the screen must show, and the keys to press then. */
async function atTerminal({ machine }, args: string[], steps, before: string[] = []) {
  await using terminal = await openTerminal(machine, [...before, EXECUTABLE, ...args]);
  for (const [pattern, ...keys] of steps) {
    await terminal.shows(pattern);
    await terminal.press(...keys);
  }
  return await terminal.shows(/\[exit|\[terminal/);
}

const signIn = ({ user }) => [[/Email/, user.email, "Enter"], [/Password/, user.password, "Enter"]];
const CONNECT = ["connect", "--password", "--no-install"];

Deno.test("connect hides the password and picks with the arrow keys, starting on the last choice", async () => {
  await using setup = newMachine();
  const { papaya } = setup;
  papaya.directory.addWorkspace("Side");
  papaya.directory.addAgent("Builder");
  const picks = (
    ...keys
  ) => [[/Choose a workspace/, "Enter"], [/Choose an agent/, ...keys, "Enter"]];

  const screen = await atTerminal(setup, CONNECT, [...signIn(papaya), ...picks("Down")]);
  match(screen, /Connected as Builder \(@builder\) in Acme.*\[exit 0\]/s);
  doesNotMatch(screen, /local-password/);
  match(await atTerminal(setup, CONNECT, picks()), /Connected as Builder.*\[exit 0\]/s);
});

Deno.test("the menu of agents begins with yourself and a new engineering agent", async () => {
  await using setup = newMachine();
  const pick = (...keys) => [/Yourself[^]*Scout/, ...keys, "Enter"];
  const made = await atTerminal(setup, CONNECT, [...signIn(setup.papaya), pick("Up")]);
  match(made, /Connected as Engineer claude-code/);
  // The row that creates one has gone, so yourself is two above it.
  match(await atTerminal(setup, CONNECT, [pick("Up", "Up")]), /Connected as yourself/);
});

Deno.test("a long list of agents is filtered by typing", async () => {
  await using setup = newMachine();
  for (let at = 0; at < 30; at++) setup.papaya.directory.addAgent(`Helper ${at}`);
  const screen = await atTerminal(setup, CONNECT, [
    ...signIn(setup.papaya),
    [/Choose an agent/, "zz", "Enter"],
    [/Nothing matches/, "BSpace", "BSpace", "helper-27"],
    [/1 match/, "Enter"],
  ]);
  match(screen, /Connected as Helper 27.*\[exit 0\]/s);
});

Deno.test("with stderr redirected, the lists are numbered and the password still hidden", async () => {
  await using setup = newMachine();
  setup.papaya.directory.addAgent("Builder");
  const piped = ["sh", "-c", `"$@" 2>&1 | cat`, "sh"];
  const steps = [[/Choose an agent/, "7", "Enter"], [/not one of the choices/, "4", "Enter"]];
  const screen = await atTerminal(setup, CONNECT, [...signIn(setup.papaya), ...steps], piped);
  match(screen, /4\. Builder.*Connected as Builder/s);
  doesNotMatch(screen, /local-password/);
});

Deno.test("login asks for each setting, and again after a bad answer", async () => {
  await using setup = newMachine();
  const builder = setup.papaya.directory.addAgent("Builder");
  const screen = await atTerminal(setup, ["login"], [
    ...signIn(setup.papaya),
    [/Agents to set up/, "Down", "Space", "Enter"],
    [/Connection name for Builder/, "Enter"],
    [/Command for Builder/, "./run.sh {prompt}", "Enter"],
    [/Working directory for Builder/, "nowhere", "Enter"],
    [/does not exist/, "C-u", "~/work", "Enter"],
    [/Allowed working directories/, "Enter"],
    [/Timeout/, "45", "Enter"],
  ]);
  match(screen, /Added Builder as builder.*\[exit 0\]/s);
  const { command, allowed_working_directories, timeout_seconds } =
    setup.config().agents[builder.id];
  deepStrictEqual([command, allowed_working_directories, timeout_seconds], [
    ["./run.sh", "{prompt}"],
    [setup.machine.work],
    45,
  ]);
  strictEqual(setup.papaya.directory.connections.length, 1);
});

Deno.test("Ctrl-C at any kind of prompt, or Enter at agents remove, changes nothing", async () => {
  await using setup = newMachine();
  setup.papaya.directory.addAgent("Builder");
  await setup.withPassword(["login", "--agent", "scout", "--agent", "builder"]);
  const before = setup.config();
  const attempts = [
    ["login", [/Email/, "a", "C-c"]],
    ["login --token-stdin", [/Connection token/, "pagc_x", "C-c"]],
    ["connect --password", [/Choose an agent/, "C-c"]],
    ["connect --no-browser", [/authorize/, "C-c"]],
    ["agents add", [/Agents to set up/, "Space", "Enter"], [/Connection name/, "C-c"]],
    ["agents edit", [/Agent to edit/, "Enter"], [/Command/, "x", "Enter"], [/Working/, "C-c"]],
    ["agents remove", [/Agents to remove/, "Space", "C-c"]],
    ["agents remove", [/Agents to remove/, "Enter"]],
  ];
  for (const [words, ...steps] of attempts) {
    const screen = await atTerminal(setup, words.split(" "), steps);
    match(screen, /\[exit 0\]/);
    doesNotMatch(screen, /pagc_x|\n\s+at /);
    deepStrictEqual(setup.config(), before);
  }
});

Deno.test("listen sets up an agent first, where the person is signed in and has none", async () => {
  await using setup = newMachine();
  await setup.withPassword(["login", "--agent", "scout"]);
  await setup.machine.run(["agents", "remove", "--agent", "scout"]);
  const job = setup.papaya.jobs.queue({ prompt: "hello" });
  const screen = await atTerminal(setup, ["listen"], [
    [/Agents to set up/, "Space", "Enter"],
    [/Connection name/, "Enter"],
    [/Command/, "cat", "Enter"],
    ...[/Working directory/, /Allowed/, /Timeout/].map((question) => [question, "Enter"]),
    [/succeeded after/, "C-c"],
  ]);
  match(screen, /\[exit 0\]/);
  strictEqual((await until(() => job.results[0])).output, "hello");
});
