/** Our quoting, read back by the real shells. `windows_hooks_test.ts` has cmd.exe. */

import { deepStrictEqual } from "node:assert";
import * as fc from "fast-check";
import { join } from "pathe";
import { quoteForAnyShell, shellLine } from "../../src/lib/shell.ts";
import { Machine } from "../../tools/machine.ts";
import { powerShell } from "../../tools/peers/mod.ts";
import { needs } from "../support/needs.ts";

const sample = (characters, count) =>
  Array.from(
    fc.sample(fc.array(fc.string({ unit: fc.constantFrom(...characters), minLength: 1 })), {
      seed: 1,
      numRuns: count,
    }),
  );
const AWKWARD = "a1 -=.,;'$`%!^&(){}[]@#~‘’“”é";

const SHELLS = {
  sh: () => ["/bin/sh"],
  powershell: async () => [
    await powerShell(),
    ...["-NoProfile", "-NonInteractive", "-File"],
  ],
};

for (const [shell, commandOf] of Object.entries(SHELLS)) {
  needs("sh").test(`${shell} reads back the words and paths that we quote`, async () => {
    await using machine = new Machine({
      DOTNET_SYSTEM_GLOBALIZATION_INVARIANT: "1",
      POWERSHELL_TELEMETRY_OPTOUT: "1",
    });
    const echoIn = (folder) =>
      machine.write(
        join(machine.root, folder, "echo"),
        `#!/bin/sh\nprintf '%s\\0' "$0" "$@" ''`,
        0o755,
      );
    const commands = sample(`${AWKWARD}"\\|<>*?:\n`, 100).map((words) => [echoIn("a b"), ...words]);
    const paths = sample(AWKWARD, 100).map((names) => echoIn(`x${names.join("").slice(0, 40)}`));
    const lines = [
      ...commands.map((argv) => shellLine(argv, shell)),
      ...paths.map((path) => `${quoteForAnyShell(path)} ${quoteForAnyShell(path)}`),
    ];
    const [program, ...flags] = await commandOf();
    const script = machine.write(join(machine.root, "lines.ps1"), lines.join("\n"));
    const { stdout, stderr } = await machine.run([...flags, script], { program });
    deepStrictEqual(
      stdout.split("\0\0").slice(0, -1).map((words) => words.split("\0")),
      [...commands, ...paths.map((path) => [path, path])],
      stderr || undefined,
    );
  });
}
