/**
 * The main job from start to finish, with no account: connect, take a work item, be steered by a
 * comment, push the fix and report back.
 *
 * @module
 */

import { join } from "pathe";
import { nativePath } from "../../src/lib/paths.ts";
import { isWindows, signalTree } from "../../src/lib/platform.ts";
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

const TASK = "The cart total skips the first item";
const COMMENT = "Test an empty cart too";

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
  const remote = join(machine.root, "remote.git");
  await machine.git(["clone", "-q", "--bare", ".", remote]);
  await machine.git(["remote", "add", "origin", remote]);
  machine.program("claude", `await import(${JSON.stringify(import.meta.resolve("./harness.ts"))})`);
  // One stream, so that the lines stay in the order in which a terminal would show them.
  const start = (...args: string[]): Started =>
    isWindows
      ? machine.start(["/d", "/c", "papaya-agent", ...args, "2>&1"], { program: "cmd" })
      : machine.start(["-c", 'exec papaya-agent "$@" 2>&1', "sh", ...args], { program: "sh" });

  console.log("Simulated: the Papaya server, the click on Approve, and the coding agent.");
  console.log("Real: papaya-agent and git, in a scratch home that is deleted afterwards.");

  const connect = start("connect", "--no-browser", "--no-install");
  const [link] = await connect.shows(/http\S+authorize\S+(?=\n)/);
  await (await fetch(link)).text();
  step(
    "1. papaya-agent connect",
    /^Signed in[^]*?^Connected.*/m.exec(await succeeded(connect))![0],
  );

  const listener = start("listen", "--no-sandbox", "--deliver", "push");
  const reach = (condition: () => unknown): Promise<unknown> =>
    until(condition, () => `the listener:\n${listener.stdout}`);
  // Papaya gives work only to a machine that is listening.
  await reach(() => papaya.directory.connections.some((each) => papaya.routing.isOnCall(each)));
  const { subject } = papaya.events.assign({ text: TASK });
  await reach(() => listener.stdout.includes("Editing"));
  papaya.events.comment({ subject, text: COMMENT });
  step("2. In Papaya", `Someone assigns the agent "${TASK}".\nAs it works, they add "${COMMENT}".`);

  await reach(() => papaya.content.comments.length > 0 && !papaya.leases.on(subject));
  await listener.shows(/is pushed to .*\n/);
  // On Windows a signal would end only the shell.
  signalTree(listener.pid, "SIGTERM");
  const shortened = (text: string): string =>
    text.replaceAll(machine.userHome, "~").replaceAll(nativePath(machine.userHome), "~").replace(
      /(?<=work-item-|work-)[0-9a-f][0-9a-f-]+/g,
      "…",
    );
  step(
    "3. papaya-agent listen --no-sandbox --deliver push",
    shortened((await listener.finished).stdout),
  );
  step("4. On the work item", shortened(papaya.seen.on(subject).join("\n")));
  step(
    "5. On the remote",
    await machine.git(["log", "--stat", "--format=%s", "--branches=papaya", "^main"], remote),
  );
}

await demo();
