import { match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { commandTable } from "../src/cli/table.ts";
import { readText } from "../src/lib/files.ts";
import { longName } from "../src/lib/flags.ts";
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
  const written = readText(page);
  match(written, /### listen\n[^#]*\n--harness claude-code\|codex +The coding agent/);
  match(written, /### service install\n[^#]*flags of \[`listen`\]\(#listen\), except .*`--once`/);
  for (const { name, flags } of commandTable.flatMap(({ commands }) => commands)) {
    ok(written.includes(`### ${name}`), name);
    for (const flag of Object.keys(flags)) ok(written.includes(longName(flag)), flag);
  }
  strictEqual(await tool("--check"), 0);
  machine.write(page, readText(page).replace("--harness", "--host"));
  strictEqual(await tool("--check"), 1);
});
