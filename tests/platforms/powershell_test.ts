import { deepStrictEqual, match, strictEqual } from "node:assert";
import { join, normalize } from "pathe";
import { Machine } from "../../tools/machine.ts";
import { powerShell } from "../../tools/peers/mod.ts";
import { underWine } from "../../tools/platforms/wine.ts";

const EXECUTABLES = [
  "C:/tools/papaya-agent.exe",
  "C:/Users/Ann Lee/AppData/Local/Programs/papaya-agent/bin/papaya-agent.cmd",
  "C:/Users/Zoë O'Neil & Co (2)/papaya-agent.exe",
];

const FILES = [
  ".codex/hooks.json",
  ".cursor/hooks.json",
  ".gemini/settings.json",
  ".papaya-agent/plugin/codex/hooks.json",
  ".papaya-agent/plugin/cursor/hooks.json",
  ".papaya-agent/plugin/monitors/monitors.json",
];

/** For each line of its input, the words of the one command that it is, or else what is wrong. */
const PARSE = `
using namespace System.Management.Automation.Language
foreach ($line in $input) {
  $errors = $null
  $tree = [Parser]::ParseInput($line, [ref]$null, [ref]$errors)
  $commands = @($tree.FindAll({ $args[0] -is [CommandAst] }, $true))
  if ($errors) { ConvertTo-Json $errors[0].ErrorId; continue }
  if ($commands.Count -ne 1) { ConvertTo-Json "$($commands.Count) commands"; continue }
  ConvertTo-Json -Compress @($commands[0].CommandElements | ForEach-Object { $_.SafeGetValue() })
}`;

async function parsed(machine, lines) {
  const script = machine.write(join(machine.root, "parse.ps1"), PARSE);
  const { code, stdout, stderr } = await machine.run(["-NoProfile", "-File", script], {
    program: await powerShell(),
    env: { LANG: "C.UTF-8", POWERSHELL_TELEMETRY_OPTOUT: "1", POWERSHELL_UPDATECHECK: "Off" },
    stdin: lines.join("\n"),
  });
  deepStrictEqual([code, stderr], [0, ""]);
  return stdout.trim().split("\n").map((line) => JSON.parse(line));
}

Deno.test("PowerShell reads each hook that is written on Windows as a call of the executable", async () => {
  await using machine = new Machine();
  const [program, ...args] = await underWine([
    "deno",
    "run",
    "-A",
    "tests/platforms/written_hooks.ts",
  ]);
  const wine = await machine.run(args, { program, stdin: JSON.stringify(EXECUTABLES) });
  strictEqual(wine.code, 0, wine.stderr);

  for (const [at, executable] of EXECUTABLES.entries()) {
    const files = JSON.parse(wine.stdout)[at];
    deepStrictEqual(Object.keys(files).sort(), FILES);
    const lines = Object.values(files).flat();
    const results = await parsed(machine, lines);
    for (const [at, line] of lines.entries()) {
      const why = `${line} gave ${JSON.stringify(results[at])}`;
      const [called, ...words] = results[at];
      strictEqual(normalize(called), executable, why);
      match(
        words.join(" "),
        /^(inbox monitor|(hooks run|inbox hook) --harness \w+( --event \w+)?)$/,
        why,
      );
    }
  }
});

Deno.test("a hook that PowerShell cannot run would be seen by that test", async () => {
  await using machine = new Machine();
  deepStrictEqual(await parsed(machine, ['"C:/a b/x.exe" hooks run', "C:/a; b/x.exe"]), [
    "UnexpectedToken",
    "2 commands",
  ]);
});
