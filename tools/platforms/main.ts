/**
 * Tests other systems from Linux: Windows under Wine, and arm64 under qemu. Flags, such as
 * `--filter`, go to `deno test`.
 *
 * @module
 */

import { join } from "pathe";
import { readText, remove } from "../../src/lib/files.ts";
import { build } from "../build.ts";
import { denoTest, testFiles } from "../test.ts";
import { summary } from "../test_report.ts";
import { runUnderWine } from "./wine.ts";

/** Of the tests with outside programs, those whose program has a Windows build that Wine runs. */
const REAL_ON_WINDOWS = ["tests/real/claude_code_test.ts"];

const results = Deno.makeTempDirSync({ prefix: "papaya-platforms-" });
globalThis.addEventListener("unload", () => remove(results));
const report = (name: string): string => readText(join(results, name)) ?? "";

await build();
const fromLinux = await denoTest([
  "--parallel",
  `--junit-path=${join(results, "linux.xml")}`,
  ...Deno.args,
  ...testFiles("platforms"),
]);
const onWindows = await runUnderWine([
  ...["deno", "run", "-A", "tools/test.ts", "--junit-path=C:/results/windows.xml"],
  ...Deno.args,
  ...REAL_ON_WINDOWS,
  ...testFiles("quick"),
], results);

console.log(summary([
  { report: report("linux.xml"), success: fromLinux },
  { report: report("windows.xml"), success: onWindows === 0 },
]));
Deno.exit(fromLinux && onWindows === 0 ? 0 : 1);
