import { deepStrictEqual, strictEqual, throws } from "node:assert";
import * as fc from "fast-check";
import {
  batchArguments,
  batchFileIn,
  isParsedByCmd,
  joinCommand,
  quoteForAnyShell,
  shellLine,
  splitCommand,
} from "./shell.ts";

const r = String.raw;

Deno.test("a line is quoted for the shell that reads it", () => {
  const cases = [
    [["claude", "--resume", "a-1"], "claude --resume a-1", "claude --resume a-1"],
    [["/a b/c", ""], "'/a b/c' ''", "& '/a b/c' ''"],
    [["x", r`C:\work`], r`x 'C:\work'`, r`x C:\work`],
    [["x", "it's $HOME"], `x 'it'"'"'s $HOME'`, "x 'it''s $HOME'"],
    [["x", "it’s"], "x 'it’s'", "x 'it’’s'"],
    [["x", "@ann", "a,b", "-a.b"], "x @ann a,b -a.b", "x '@ann' 'a,b' '-a.b'"],
  ];
  for (const [argv, sh, powershell] of cases) {
    deepStrictEqual([shellLine(argv, "sh"), shellLine(argv, "powershell")], [sh, powershell]);
  }
});

Deno.test("a path for any shell on Windows never starts with a quote", () => {
  const cases = [
    [r`C:\Users\ann\p.exe`, "C:/Users/ann/p.exe"],
    ["C:/Users/Ann O'Neil/p.exe", `C:/"Users/Ann O'Neil/p.exe"`],
    [r`\\server\c$\p.exe`, `//"server/c"'$'"/p.exe"`],
  ];
  for (const [path, expected] of cases) strictEqual(quoteForAnyShell(path), expected);
});

Deno.test("a batch file's words are escaped where they will not be quoted", () => {
  const cases = [
    [["C:/R&D/p.cmd", "C:/R&D"], [r`C:\R^&D\p.cmd`, "C:/R^^^&D"]],
    [["C:/R & D/p.cmd", "C:/R & D"], [r`C:\R & D\p.cmd`, "C:/R & D"]],
  ];
  for (const [argv, words] of cases) {
    deepStrictEqual(batchArguments(argv), ["/d", "/c", "@", ...words]);
    strictEqual(batchFileIn(batchArguments(argv)), argv[0].replaceAll("/", "\\"));
  }
});

Deno.test("cmd.exe parses the arguments of batch files, and its own", () => {
  const parsed = ["C:/t/a.cmd", "C:/t/a.BAT", "C:/t/a.cmd. ", r`C:\Windows\System32\cmd.exe`];
  const others = ["C:/t/a.exe", "C:/t.cmd/a.exe", "C:/t/sqlcmd.exe"];
  deepStrictEqual([...parsed, ...others].filter((path) => isParsedByCmd(path, "windows")), parsed);
  strictEqual(isParsedByCmd("/t/a.cmd", "posix"), false);
});

Deno.test("a command is split as its system would have it", () => {
  const cases = [
    ["windows", r`C:\tools\triage.exe {prompt}`, [r`C:\tools\triage.exe`, "{prompt}"]],
    ["windows", r`"C:\Program Files\t.exe"  -v ""`, [r`C:\Program Files\t.exe`, "-v", ""]],
    ["windows", r`\\server\share\t.exe 'a "b' --c='d e'`, [
      r`\\server\share\t.exe`,
      'a "b',
      "--c=d e",
    ]],
    ["windows", r`C:\Users\O'Neil\t.exe`, [r`C:\Users\O'Neil\t.exe`]],
    ["windows", r`t "say \"hi\"" "C:\a b\\"`, ["t", 'say "hi"', "C:\\a b\\"]],
    ["posix", r`./a\ b 'c d' "e\"f"`, ["./a b", "c d", 'e"f']],
  ];
  for (const [system, line, words] of cases) deepStrictEqual(splitCommand(line, system), words);
  for (const system of ["windows", "posix"]) {
    for (const line of ['t "a', "t 'a"]) throws(() => splitCommand(line, system));
  }
});

Deno.test("a joined command splits into the same words", async () => {
  const word = fc.string({ unit: fc.constantFrom(..."a \t\n\\\"'=$") });
  await fc.assert(
    fc.property(fc.constantFrom("windows", "posix"), fc.array(word), (system, words) => {
      deepStrictEqual(splitCommand(joinCommand(words, system), system), [...words]);
    }),
    { seed: 1, numRuns: 500 },
  );
});
