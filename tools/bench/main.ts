/**
 * `deno task bench [suite…]`: runs the files in `suites/` and prints Markdown. Progress goes to
 * stderr. A wrong answer ends the run; a missed target is reported, and fails it only on `--strict`.
 *
 * @module
 */

import { cpus } from "node:os";
import { basename } from "pathe";
import { reportFailure } from "../../src/lib/failure.ts";
import { isUserError, messageOf, usageError } from "../../src/lib/errors.ts";
import { parseFlags } from "../../src/lib/flags.ts";
import { processWorld } from "../../src/lib/world.ts";
import { build } from "../build.ts";
import { judge, type Result, resultsTable, verdictsTable } from "./report.ts";
import type { Comparison, Sample, Suite } from "./suite.ts";

const FLAGS = {
  only: { value: "TEXT", help: "Run only the cases whose name holds this" },
  rounds: { value: "N", number: "count", help: "Rounds for every case" },
  strict: { help: "Exit 1 if a target is missed" },
} as const;
const USAGE = "Usage: deno task bench [suite…] [--only TEXT] [--rounds N] [--strict]";

async function measure(comparison: Comparison): Promise<Result> {
  const { name, rounds = 15, warmUp = true, targets = [] } = comparison;
  const contenders = Object.entries(comparison.contenders);
  const samples = new Map(contenders.map(([contender]): [string, Sample[]] => [contender, []]));
  for (let round = warmUp ? 0 : 1; round <= rounds; round++) {
    // Each round starts with another contender, so that none always follows the same one.
    for (const at of contenders.keys()) {
      const [contender, run] = contenders[(at + round) % contenders.length]!;
      const sample = await run(round).catch((cause) => {
        throw new Error(`${name}, ${contender}: ${messageOf(cause)}`, { cause });
      });
      if (round > 0) samples.get(contender)!.push(sample);
    }
  }
  return { name, samples, targets };
}

async function main(): Promise<number> {
  const { values: { only = "", rounds, strict }, operands } = parseFlags(FLAGS, Deno.args, USAGE);
  const known = Array.from(Deno.readDirSync(new URL("suites", import.meta.url)))
    .filter(({ name }) => name.endsWith(".ts")).map(({ name }) => basename(name, ".ts")).sort();
  const unknown = operands.find((name) => !known.includes(name));
  if (unknown) throw usageError(`"${unknown}" is not a suite.`, `Choose from ${known.join(", ")}.`);

  await build();
  console.log(
    `Deno ${Deno.version.deno} on ${Deno.build.target}, ${cpus().length} × ${cpus()[0]?.model}.\n` +
      "Figures are medians, with the middle half of the rounds in brackets. " +
      "A ratio is how many times better a case's first row is.",
  );
  let missed = false;
  for (const file of operands.length ? operands : known) {
    const suite: Suite = (await import(`./suites/${file}.ts`)).default;
    const results: Result[] = [];
    const wants = (name: string): boolean => name.includes(only);
    await suite.run({
      wants,
      async compare(comparison) {
        if (!wants(comparison.name)) return;
        console.error(`${file}: ${comparison.name}`);
        results.push(await measure({ ...comparison, rounds: rounds ?? comparison.rounds }));
      },
    });
    if (!results.length) continue;
    const verdicts = results.flatMap((result) => result.targets.map((t) => judge(result, t)));
    missed ||= verdicts.some(({ met }) => !met);
    console.log(["", `### ${suite.title}`, "", ...resultsTable(results)].join("\n"));
    if (verdicts.length) console.log(["", ...verdictsTable(verdicts)].join("\n"));
  }
  return strict && missed ? 1 : 0;
}

try {
  Deno.exit(await main());
} catch (error) {
  if (!isUserError(error)) throw error;
  Deno.exit(reportFailure(error, processWorld(new AbortController().signal)));
}
