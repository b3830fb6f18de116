/** Sets every host up, once for each executable named, and prints the shell commands written. */

import { strictEqual } from "node:assert";
import { globSync } from "node:fs";
import { join } from "pathe";
import { build } from "../../tools/build.ts";
import { newMachine } from "../support/signing_in.ts";

async function commandsFor(executable) {
  await using setup = newMachine({}, { PAPAYA_AGENT_BIN: executable });
  const { machine } = setup;
  machine.write(executable, "");
  for (
    const args of [
      ["connect", "--password", "--harness", "cursor", "--install"],
      ...["codex", "cursor", "gemini"].map((host) => ["hooks", "install", "--harness", host]),
    ]
  ) {
    const { code, stdout, stderr } = await setup.withPassword(args);
    strictEqual(code, 0, stdout + stderr);
  }

  const commands = {};
  const patterns = [".papaya-agent/plugin/*/*.json", ".{codex,cursor,gemini}/*.json"];
  for (const name of globSync(patterns, { cwd: machine.userHome })) {
    JSON.parse(Deno.readTextFileSync(join(machine.userHome, name)), (_key, value) => {
      // No shell sees a command that has `args`.
      if (value?.command && !value.args) (commands[join(name)] ??= []).push(value.command);
      return value;
    });
  }
  return commands;
}

await build(["papaya-agent"]);
const written = [];
for (const executable of JSON.parse(await new Response(Deno.stdin.readable).text())) {
  written.push(await commandsFor(executable));
}
console.log(JSON.stringify(written));
