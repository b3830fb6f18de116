import { deepStrictEqual, match, strictEqual } from "node:assert";
import { Machine } from "../tools/machine.ts";

const cases = [
  ["li", ["listen"]],
  ["service ", ["install", "status", "uninstall", "run"]],
  ["listen --max-c", ["--max-concurrent", "--max-cost"]],
  ["listen --once --harness ", ["claude-code", "codex"]],
  ["listen --harness=co", ["--harness=codex"]],
  ["listen --max-concurrent ", []],
  ["listen --replay ", [":files"]],
  ["service install --working-directory ", [":folders"]],
  ["completions z", ["zsh"]],
  ["nonsense ", []],
];

Deno.test("completions suggest commands, flags and values from the command table", async () => {
  await using machine = new Machine();
  for (const [line, expected] of cases) {
    const { stdout } = await machine.run(["completions", `--words=${line.replaceAll(" ", "\t")}`]);
    deepStrictEqual(stdout.match(/^\S+/gm) ?? [], expected, line);
  }
});

Deno.test("completions names the shells that it knows", async () => {
  await using machine = new Machine();
  const { code, stderr } = await machine.run(["completions", "tcsh"]);
  match(stderr, /no completions for "tcsh".\nChoose from bash, zsh, fish/);
  strictEqual(code, 2);
});
