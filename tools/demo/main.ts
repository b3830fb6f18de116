/**
 * The main job from start to finish, with no account: connect, take a work item, fix, report back.
 *
 * @module
 */

import { join } from "pathe";
import { join as commandLine } from "shlex";
import { build } from "../build.ts";
import { startPapaya } from "../local-papaya/mod.ts";
import { Machine, type Started, until } from "../machine.ts";

const REPOSITORY = {
  "total.js": `export function total(prices) {
  let sum = 0;
  for (let i = 1; i < prices.length; i++) sum += prices[i];
  return sum;
}
`,
  "total_test.js": `import { total } from "./total.js";
if (total([2, 3]) !== 5) throw new Error("wrong total");
`,
};

function step(title: string, output = ""): void {
  console.log(`\n${title}`);
  for (const line of output.split("\n")) if (line) console.log(`    ${line}`);
}

async function succeeded(command: Started): Promise<string> {
  const { code, stdout } = await command.finished;
  if (code !== 0) throw new Error(`The demo failed:\n${stdout}`);
  return stdout;
}

async function demo(): Promise<void> {
  await using scratch = new AsyncDisposableStack();
  Deno.addSignalListener("SIGINT", () => scratch.disposeAsync().then(() => Deno.exit(130)));
  const papaya = scratch.use(startPapaya());
  const machine = scratch.use(new Machine({ PAPAYA_API_URL: papaya.url }));
  await build(["papaya-agent"], machine.bin);
  await machine.repository(REPOSITORY);
  // One stream, so that the lines stay in the order in which a terminal would show them.
  const start = (...args: string[]): Started =>
    machine.start(["-c", 'exec papaya-agent "$@" 2>&1', "sh", ...args], { program: "sh" });

  console.log("Simulated: the Papaya server, the click on Approve, and the coding agent.");
  console.log("Real: papaya-agent itself, in a scratch home that is deleted afterwards.");

  const connect = start("connect", "--no-browser", "--no-install");
  const [link] = await connect.shows(/http\S+authorize\S+(?=\n)/);
  await (await fetch(link)).text();
  step(
    "1. papaya-agent connect",
    /^Signed in[^]*?^Connected.*/m.exec(await succeeded(connect))![0],
  );

  const harness = [
    Deno.execPath(),
    "run",
    "-A",
    "--no-config",
    join(import.meta.dirname!, "harness.ts"),
  ];
  const listener = start("listen", "--run", commandLine(harness));
  // Papaya gives work only to a machine that is listening.
  const onCall = (): boolean =>
    papaya.directory.connections.some((each) => papaya.routing.isOnCall(each));
  await until(onCall, () => `the listener:\n${listener.stdout}`);
  const { subject } = papaya.events.assign({ text: "The cart total skips the first item" });
  step("2. Someone assigns the agent a work item");

  await until(() => papaya.leases.history.length > 1, () => `the job:\n${listener.stdout}`);
  listener.kill();
  const shown = (await succeeded(listener)).replaceAll(machine.userHome, "~")
    .replaceAll(Deno.execPath(), "deno").replaceAll(subject, `${subject.slice(0, 14)}…`);
  step("3. papaya-agent listen", shown);

  const [comment] = papaya.content.comments;
  if (!comment || papaya.leases.on(subject)) throw new Error("The work item was not finished.");
  step(
    "4. Afterwards",
    `Commit:  ${await machine.git(["log", "-1", "--format=%s"])}\n` +
      `Comment: ${comment.content}\n` +
      `Lease:   ${
        papaya.leases.history.map(({ change }) => change).join(", then released by its ")
      }`,
  );
}

await demo();
