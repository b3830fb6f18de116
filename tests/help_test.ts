import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { split } from "shlex";
import manifest from "../deno.json" with { type: "json" };
import { findCommand } from "../src/cli/run.ts";
import { commands } from "../src/cli/table.ts";
import { parseFlags } from "../src/lib/flags.ts";
import { EXECUTABLE, Machine } from "../tools/machine.ts";
import { needs } from "./support/needs.ts";

Deno.test("every command has a help page with an example, and help --all lists it", async () => {
  await using machine = new Machine();
  const first = (await machine.run([])).stdout;
  match(first, /\n {2}connect {2}[^]*\n {2}listen {2}[^]*help --all/);
  doesNotMatch(first, /passthrough|guard|hooks|service run|webhook/);
  deepStrictEqual(first.split("\n").filter((line) => line.length > 80), []);
  const overview = await machine.run(["help", "--all"]);
  strictEqual(overview.code, 0);
  for (const { name } of commands) {
    ok(overview.stdout.includes(`\n  ${name}  `), name);
    const { code, stdout } = await machine.run([...name.split(" "), "--help"]);
    strictEqual(code, 0);
    match(stdout, new RegExp(`Examples:\n {2}papaya-agent ${name}`));
  }
  deepStrictEqual([...Deno.readDirSync(machine.userHome)].map(({ name }) => name), ["work"]);
});

Deno.test("every example is a command line that its command accepts", () => {
  for (const command of commands) {
    for (const example of command.examples) {
      const words = split(example.replace(/ [<>|] .*/, ""));
      strictEqual(findCommand(commands, words), command, example);
      parseFlags(command.flags, words.slice(command.name.split(" ").length), "");
    }
  }
});

needs("symbolic links").test(
  "the executable tells its version from any directory, and through a link",
  async () => {
    await using machine = new Machine();
    Deno.symlinkSync(EXECUTABLE, `${machine.bin}/linked`);
    const { stdout } = await machine.run(["--version"], { cwd: "/", program: "linked" });
    strictEqual(stdout, `papaya-agent ${manifest.version}\n`);
  },
);

Deno.test("every --harness takes Claude Code by either name", () => {
  const withFlag = commands.filter(({ flags }) => flags.harness);
  ok(withFlag.some(({ name }) => name === "service install"));
  for (const { name, flags } of withFlag) {
    const parsed = (harness) => parseFlags(flags, ["--harness", harness], "").values;
    deepStrictEqual(parsed("claude"), parsed("claude-code"), name);
  }
});

const mistakes = [
  [["frobnicate"], '"frobnicate" is not a command.\nSee papaya-agent --help\n'],
  [["agents"], '"agents" is not a command.\nChoose from agents add, agents edit, agents remove.\n'],
  [["status", "now"], 'Unexpected argument "now".\nSee papaya-agent status --help\n'],
  [["status", "--x"], "Unknown or unexpected option: --x.\nSee papaya-agent status --help\n"],
];
for (const [argv, stderr] of mistakes) {
  Deno.test(`papaya-agent ${argv.join(" ")} is a usage error with a next step`, async () => {
    await using machine = new Machine();
    deepStrictEqual(await machine.run(argv), { code: 2, signal: null, stdout: "", stderr });
  });
}
