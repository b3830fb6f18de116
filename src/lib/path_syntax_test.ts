import { deepStrictEqual, strictEqual } from "node:assert";
import { posix as nodePosix, win32 } from "node:path";
import * as fc from "fast-check";
import { pathSyntax } from "./path_syntax.ts";

const posix = pathSyntax("posix", () => "/here");
const windows = pathSyntax("windows", () => "c:\\here");
const r = String.raw;

const ON_WINDOWS = [
  ["resolve", [r`c:\Users\ann\.\..\bo`], "C:/Users/bo"],
  ["resolve", ["D:\\"], "D:/"],
  ["resolve", [r`D:\a\..\..\..`], "D:/"],
  ["resolve", [r`\\?\c:\work`], "C:/work"],
  ["resolve", [r`\\?\UNC\server\share\a`], "//server/share/a"],
  ["resolve", [r`\\server\share`], "//server/share/"],
  ["resolve", [r`\\server\share\a`, "../../b"], "//server/share/b"],
  ["resolve", ["D:/a", r`\b`], "D:/b"],
  ["resolve", ["D:/a", "d:b"], "D:/a/b"],
  ["resolve", ["D:/a", "E:b"], "E:/b"],
  ["resolve", [r`a\b`], "C:/here/a/b"],
  ["resolve", ["D:/a", "/c:/work"], "C:/work"],
  ["join", ["D:/", "a"], "D:/a"],
  ["join", [r`\\server\share`, "a", r`b\c`], "//server/share/a/b/c"],
  ["join", ["/", "/a", "b"], "/a/b"],
  ["dirname", [r`C:\a`], "C:/"],
  ["dirname", ["C:/"], "C:/"],
  ["dirname", ["//server/share/a"], "//server/share/"],
  ["dirname", ["//server/share/"], "//server/share/"],
  ["basename", [r`C:\tools\triage.CMD`, ".cmd"], "triage"],
  ["basename", ["C:\\"], ""],
  ["isAbsolute", [r`C:\a`], true],
  ["isAbsolute", [r`\\server\share`], true],
  ["isAbsolute", ["C:a"], false],
  ["relative", [r`C:\Work`, "c:/work/Src/a.ts"], "Src/a.ts"],
  ["relative", ["C:/work", r`d:\work`], "D:/work"],
  ["isSamePath", [r`\\?\C:\Users\Ann`, "c:/users/ann/"], true],
  ["isSamePath", [r`\\SERVER\Share`, r`\\?\UNC\server\share`], true],
  ["isSamePath", ["C:/a", "D:/a"], false],
  ["isInside", [r`c:\WORK\a`, "C:/work"], true],
  ["isInside", ["C:/work", "C:\\"], true],
  ["isInside", ["C:/workshop", "C:/work"], false],
  ["isInside", [r`C:\work\..\other`, "C:/work"], false],
  ["isInside", ["D:/work/a", "C:/work"], false],
  ["isInside", ["//server/other/a", "//server/share"], false],
  ["nativePath", ["c:/a b/c.cmd"], r`C:\a b\c.cmd`],
  ["splitPathList", [r`C:\a;;"D:\b;c";"";E:\d e`], [r`C:\a`, r`D:\b;c`, r`E:\d e`]],
  ["joinPathList", [["C:/a", "D:/b;c"]], 'C:/a;"D:/b;c"'],
];

const ON_POSIX = [
  ["resolve", ["a", "../b/"], "/here/b"],
  ["resolve", ["//a/b"], "/a/b"],
  ["resolve", ["/a", "C:/b"], "/a/C:/b"],
  ["join", ["/work", r`..\..\etc`], r`/work/..\..\etc`],
  ["join", [], "."],
  ["basename", [r`/a/b\c`], r`b\c`],
  ["dirname", ["a"], "."],
  ["extname", ["/a.b/c.tar.gz"], ".gz"],
  ["extname", ["/a/.env"], ""],
  ["isAbsolute", [r`C:\a`], false],
  ["isSamePath", ["/a/b/", "/a//b"], true],
  ["isSamePath", ["/a", "/A"], false],
  ["isInside", ["/work/..a", "/work"], true],
  ["isInside", [r`/work\a`, "/work"], false],
  ["isInside", ["/", "/work"], false],
  ["splitPathList", ['/a::/b;"c"'], ["/a", '/b;"c"']],
  ["joinPathList", [["/a", "/b"]], "/a:/b"],
];

for (
  const [system, syntax, table] of [["Windows", windows, ON_WINDOWS], ["POSIX", posix, ON_POSIX]]
) {
  Deno.test(`paths are read as ${system} reads them`, () => {
    for (const [name, given, expected] of table) {
      deepStrictEqual(syntax[name](...given), expected, `${name} ${JSON.stringify(given)}`);
    }
  });
}

const pathFrom = (roots, separators) =>
  fc.tuple(
    fc.constantFrom(...roots),
    fc.array(
      fc.tuple(fc.constantFrom("a", "A", "b c", ".", "..", ".d"), fc.constantFrom(...separators)),
    ),
  ).map(([root, steps]) => root + steps.flat().join(""));

Deno.test("POSIX paths agree with Node's", async () => {
  const path = pathFrom(["/", "", "x\\"], ["/", "//", ""]);
  await fc.assert(
    fc.property(path, path, (one, other) => {
      const [from, to] = [nodePosix.resolve("/here", one), nodePosix.resolve("/here", other)];
      strictEqual(posix.join(one, other), nodePosix.join(one, other));
      strictEqual(posix.resolve(one, other), nodePosix.resolve(from, other));
      strictEqual(posix.relative(one, other), nodePosix.relative(from, to));
      strictEqual(posix.dirname(from), nodePosix.dirname(from));
      strictEqual(posix.basename(one), nodePosix.basename(one));
    }),
    { seed: 1, numRuns: 500 },
  );
});

Deno.test("Windows paths agree with Node's", async () => {
  const absolute = pathFrom(["C:\\", "D:/", "\\\\server\\share\\"], ["/", "\\"]);
  await fc.assert(
    fc.property(absolute, fc.oneof(absolute, pathFrom([""], ["/", "\\"])), (one, other) => {
      const both = windows.resolve(one, other);
      strictEqual(windows.nativePath(both), win32.resolve(one, other));
      strictEqual(
        windows.isSamePath(windows.resolve(one, windows.relative(one, both)), both),
        true,
      );
    }),
    { seed: 1, numRuns: 500 },
  );
});
