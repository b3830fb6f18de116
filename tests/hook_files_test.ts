import { deepStrictEqual, match, strictEqual } from "node:assert";
import { parse } from "jsonc-parser";
import { join } from "pathe";
import { Machine } from "../tools/machine.ts";
import { assertMode } from "./support/modes.ts";

const mine = { matcher: "x", hooks: [{ type: "command", command: "mine" }] };
const hosts = [
  ["codex", ".codex/hooks.json", "Stop", ["Stop", "UserPromptSubmit"]],
  ["cursor", ".cursor/hooks.json", "stop", ["stop"]],
  ["gemini", ".gemini/settings.json", "AfterAgent", ["AfterAgent", "BeforeAgent"]],
];

for (const [harness, name, stop, events] of hosts) {
  Deno.test(`hooks install and uninstall keep what the person wrote for ${harness}`, async () => {
    await using machine = new Machine();
    const hooks = (...args) => machine.run(["hooks", ...args, "--harness", harness]);
    const text = JSON.stringify({ version: 1, hooks: { [stop]: [mine] } }, null, "\t");
    const before = `\ufeff// Mine\n${text}\n`.replaceAll("\n", "\r\n");
    const path = machine.write(join(machine.userHome, name), before, 0o640);
    const read = () => Deno.readTextFileSync(path);

    const printed = parse((await hooks("install", "--print")).stdout);
    strictEqual(read(), before);
    await hooks("install");
    await hooks("install");
    deepStrictEqual(parse(read().slice(1)), printed);
    deepStrictEqual(Object.keys(printed.hooks).sort(), events);
    strictEqual(printed.hooks[stop].length, 2);
    match(
      JSON.stringify(printed.hooks[stop][1]),
      new RegExp(`inbox hook --harness ${harness} --event stop`),
    );
    assertMode(path, 0o640);
    await hooks("uninstall");
    strictEqual(read(), before);

    machine.write(path, "{ oops");
    strictEqual((await hooks("install")).code, 1);
    strictEqual(read(), "{ oops");
  });
}

Deno.test("hooks uninstall takes ours out of a group that the person has added to", async () => {
  await using machine = new Machine();
  const ours = { type: "command", command: "papaya-agent inbox hook --harness codex --event stop" };
  const file = (group) => ({ hooks: { Stop: [{ hooks: group }] } });
  const path = machine.write(
    join(machine.userHome, ".codex/hooks.json"),
    JSON.stringify(file([ours, ...mine.hooks])),
  );
  await machine.run(["hooks", "uninstall", "--harness", "codex"]);
  deepStrictEqual(JSON.parse(Deno.readTextFileSync(path)), file(mine.hooks));
});
