/**
 * Builds, runs the tests, and ends with one line that counts them.
 *
 * `--real` selects the tests that need outside programs. Other arguments go to `deno test`. Whoever
 * gives a `--junit-path` does the counting.
 *
 * @module
 */

import { globSync } from "node:fs";
import { normalize } from "pathe";
import { build, ROOT } from "./build.ts";
import { summary } from "./test_report.ts";

type Suite = "quick" | "real" | "platforms";

export function testFiles(suite: Suite): string[] {
  return globSync("{src,tests,tools}/**/*_test.ts", { cwd: ROOT }).map(normalize).sort()
    .filter((file) => (/^tests\/(real|platforms)\//.exec(file)?.[1] ?? "quick") === suite);
}

/** Runs `deno test` on what is built, and says whether it passed. */
export async function denoTest(args: string[]): Promise<boolean> {
  const options = { args: ["test", "-A", "--frozen", "--no-check", ...args], cwd: ROOT };
  return (await new Deno.Command(Deno.execPath(), options).spawn().status).success;
}

if (import.meta.main) {
  const real = Deno.args.includes("--real");
  const given = Deno.args.filter((word) => word !== "--real");
  const namesFiles = given.some((word) =>
    /^(\.[\\/])?(src|tests|tools)[\\/]|_test\.ts$/.test(word)
  );
  const args = [
    ...real ? [] : ["--parallel"],
    ...given,
    ...namesFiles ? [] : testFiles(real ? "real" : "quick"),
  ];
  await build();
  if (given.some((word) => word.startsWith("--junit-path"))) {
    Deno.exit(await denoTest(args) ? 0 : 1);
  }

  const path = Deno.makeTempFileSync({ suffix: ".xml" });
  const success = await denoTest([`--junit-path=${path}`, ...args]);
  console.log(summary([{ report: Deno.readTextFileSync(path), success }]));
  Deno.removeSync(path);
  Deno.exit(success ? 0 : 1);
}
