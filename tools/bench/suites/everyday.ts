/** The commands that ask Papaya something, and those that report on a home with a full history. @module */

import { match, strictEqual } from "node:assert";
import { writeConnectedHome } from "../../connected.ts";
import { type SpawnedPapaya, spawnPapaya } from "../../local-papaya/mod.ts";
import { EXECUTABLE, type Finished, Machine, until } from "../../machine.ts";
import { pythonClient } from "../../peers/mod.ts";
import { command, floor } from "../measure.ts";
import { type Bench, FLOOR, OURS, PYTHON, type Suite } from "../suite.ts";

const ONLINE: readonly [words: string, answer: RegExp][] = [
  ["connect --access-token-stdin --json", /"ok": ?true/],
  ["workspaces", /acme/],
  ["context --refresh", /Scout/],
  ["hand-back --json", /"ok": ?true/],
  ["webhook set https://example.com/papaya --json", /whsec_/],
  ["trigger list --json", /\[\]/],
  ["harness-conflicts --json", /"conflicts": ?\[\]/],
];

const REPORTS: readonly [words: string, answer: RegExp][] = [
  ["--version", /^papaya-agent \d/],
  ["status", /Waiting: nothing/],
  ["jobs", /ACME-500 .* succeeded/],
  ["logs", / event-500\n/],
  ["completions --words=lis", /^listen/],
  ["sessions --json", /^\[\]/],
  ["pause", /paused/],
];

const RUNNING: readonly [words: string, answer: RegExp][] = [
  ["status", /Running: 1 job/],
  ["logs", / 100\n/],
  ["jobs diff ACME-1", /^\+10$/m],
];

const answers = (answer: RegExp) => ({ code, stdout, stderr }: Finished): void => {
  strictEqual(code, 0, stderr);
  match(stdout, answer);
};

async function signedIn(papaya: SpawnedPapaya): Promise<Machine> {
  const machine = new Machine({ PAPAYA_API_URL: papaya.url });
  const { refresh_token } = await papaya.control("openSession");
  const config = { session: { email: "owner@example.com", refresh_token } };
  writeConnectedHome(machine.home, papaya, await papaya.control("connect"), { config });
  return machine;
}

async function online(bench: Bench, papaya: SpawnedPapaya): Promise<void> {
  await using ours = await signedIn(papaya);
  await using theirs = await signedIn(papaya);
  const python = await pythonClient("0.22.1");
  const stdin = `${(await papaya.control("openSession")).access_token}\n`;
  for (const [words, answer] of ONLINE) {
    const options = { stdin, check: answers(answer) };
    await bench.compare({
      name: `\`${words}\``,
      rounds: 9,
      contenders: {
        [OURS]: command(ours, words.split(" "), { ...options, program: EXECUTABLE }),
        [PYTHON]: command(theirs, words.split(" "), { ...options, program: python }),
      },
      targets: [{ metric: "ms", timesBetter: 10, than: [PYTHON] }],
    });
  }
}

async function reports(bench: Bench, papaya: SpawnedPapaya): Promise<void> {
  await using machine = await signedIn(papaya);
  await papaya.control("assignMany", { count: 500 });
  await machine.run(["listen", "--once", "--run", "echo {job_id}"]);
  for (const [words, answer] of REPORTS) {
    await bench.compare({
      name: `\`${words}\`, after 500 jobs`,
      contenders: {
        [OURS]: command(machine, words.split(" "), { check: answers(answer) }),
        [FLOOR]: floor(machine),
      },
    });
  }
}

/** A job that prints `size` lines and writes `size` / 10 files, with `size` / 10 events behind it. */
async function duringJob(stack: AsyncDisposableStack, size: number): Promise<Machine> {
  const papaya = stack.use(await spawnPapaya({ record: false }));
  const machine = stack.use(await signedIn(papaya));
  await machine.repository({ "README.md": "A project\n" });
  machine.script(
    "job",
    `for n in $(seq ${
      size / 10
    }); do echo $n > $n.txt; done; seq ${size}; echo done; exec sleep 600`,
  );
  const { subject } = await papaya.control("assign");
  const listener = machine.start(["listen", "--run", "job", "--worktrees"]);
  await until(
    async () => /done\n/.test((await machine.run(["logs"])).stdout),
    () => listener.stderr,
  );
  for (let n = 0; n < size / 10; n++) await papaya.control("comment", { subject });
  const waiting = new RegExp(`Waiting: ${size / 10} events`);
  await until(async () => waiting.test((await machine.run(["status"])).stdout));
  return machine;
}

async function sizes(bench: Bench): Promise<void> {
  const cases = RUNNING.map(([words, answer]) => ({
    words,
    answer,
    name: `\`${words}\`, while a job runs`,
  }));
  if (!cases.some(({ name }) => bench.wants(name))) return;
  await using stack = new AsyncDisposableStack();
  const [small, large] = [await duringJob(stack, 100), await duringJob(stack, 10_000)];
  for (const { words, answer, name } of cases) {
    const options = { check: answers(answer) };
    await bench.compare({
      name,
      rounds: 9,
      contenders: {
        "100 lines, 10 files, 10 events": command(small, words.split(" "), options),
        "100 times as many": command(large, words.split(" "), options),
      },
    });
  }
}

export default {
  title: "Everyday commands",
  async run(bench) {
    await using papaya = await spawnPapaya({ record: false });
    await online(bench, papaya);
    await reports(bench, papaya);
    await sizes(bench);
  },
} satisfies Suite;
