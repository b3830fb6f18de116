import { match, strictEqual } from "node:assert";
import { join } from "pathe";
import { readText } from "../src/lib/files.ts";
import { ROOT } from "./build.ts";
import { Machine } from "./machine.ts";

Deno.test("the reference lists each flag, and --check notices a stale page", async () => {
  await using machine = new Machine();
  const page = join(machine.root, "commands.md");
  const tool = async (...flags) => {
    const args = ["run", "-A", "tools/reference.ts", ...flags, page];
    return (await new Deno.Command(Deno.execPath(), { args, cwd: ROOT }).output()).code;
  };
  await tool();
  match(readText(page), /### listen\n[^#]*\| `--harness claude-code\\\|codex` \| The coding agent/);
  strictEqual(await tool("--check"), 0);
  machine.write(page, readText(page).replace("--harness", "--host"));
  strictEqual(await tool("--check"), 1);
});
