/**
 * Builds, runs the tests, and ends with one line that counts them.
 *
 * `--real` selects the tests that need outside programs. Other arguments go to `deno test`.
 *
 * @module
 */

import { globSync } from "node:fs";
import { normalize } from "pathe";
import { build, ROOT } from "./build.ts";

const real = Deno.args.includes("--real");
const given = Deno.args.filter((word) => word !== "--real");
const everything = globSync("{src,tests,tools}/**/*_test.ts", { cwd: ROOT }).map(normalize).sort()
  .filter((file) => file.startsWith("tests/real/") === real);
const report = Deno.makeTempFileSync({ suffix: ".xml" });

await build();
const { code } = await new Deno.Command(Deno.execPath(), {
  args: [
    ...["test", "-A", "--frozen", "--no-check", `--junit-path=${report}`],
    ...real ? [] : ["--parallel"],
    ...given.some((word) => word.includes("/")) ? given : [...given, ...everything],
  ],
  cwd: ROOT,
}).spawn().status;

const results = Deno.readTextFileSync(report);
Deno.removeSync(report);
const count = (tag: RegExp): number => results.match(tag)?.length ?? 0;
const reported = count(/<(failure|error)\b/g);
const skipped = count(/<skipped\b/g);
const passed = count(/<testcase\b/g) - reported - skipped;
// A file that does not load fails the run without appearing in the report.
const failed = reported || Number(code !== 0);
console.log(`${passed} passed, ${failed} failed${skipped ? `, ${skipped} skipped` : ""}`);
Deno.exit(code);
