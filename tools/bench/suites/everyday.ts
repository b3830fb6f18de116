/** The commands that ask Papaya something, and those that report on a home with a full history. @module */

import { match, strictEqual } from "node:assert";
import { writeConnectedHome } from "../../connected.ts";
import { type SpawnedPapaya, spawnPapaya } from "../../local-papaya/mod.ts";
import { EXECUTABLE, type Finished, Machine } from "../../machine.ts";
import { pythonClient } from "../../peers/mod.ts";
import { command, floor } from "../measure.ts";
import { type Bench, FLOOR, OURS, PYTHON, type Suite } from "../suite.ts";

const ONLINE: readonly [words: string, answer: RegExp][] = [
  ["connect --access-token-stdin --json", /"ok": ?true/],
  ["workspaces", /acme/],
  ["context --refresh", /Scout/],
  ["hand-back --json", /"ok": ?true/],
];

const REPORTS: readonly [words: string, answer: RegExp][] = [
  ["--version", /^papaya-agent \d/],
  ["status", /Waiting: nothing/],
  ["jobs", /ACME-500 .* succeeded/],
  ["logs", / event-500\n/],
  ["completions --words=lis", /^listen/],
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

export default {
  title: "Everyday commands",
  async run(bench) {
    await using papaya = await spawnPapaya({ record: false });
    await online(bench, papaya);
    await reports(bench, papaya);
  },
} satisfies Suite;
