import { deepStrictEqual, match, strictEqual } from "node:assert";
import { join } from "pathe";
import { readText, remove } from "../src/lib/files.ts";
import { launcherScript } from "../src/lib/platform.ts";
import { VERSION } from "../src/lib/self.ts";
import { ALL_PROGRAMS, DIST, ROOT } from "../tools/build.ts";
import { Machine } from "../tools/machine.ts";
import { serveRelease } from "../tools/release/local_release.ts";
import { writePackage } from "../tools/release/npm_packages.ts";
import { SYSTEMS } from "../tools/release/systems.ts";
import { needs } from "./support/needs.ts";

/** A pre-release can be checked, but not promoted. */
const IS_STABLE = !VERSION.includes("-");
const BINARIES = {
  "papaya-agent": launcherScript(Deno.execPath(), join(DIST, "main.js")),
  "pacerelle-mcp": launcherScript(Deno.execPath(), join(DIST, "pacerelle/main.js")),
};

/** The modules that this run has fetched, which a scratch machine could not fetch again. */
const DENO_DIR = JSON.parse(
  new TextDecoder().decode(
    new Deno.Command(Deno.execPath(), { args: ["info", "--json"] }).outputSync().stdout,
  ),
).denoDir;

/** A published release, and an `npm` and a `gh` that note what they are asked to change. */
async function published(binaries = BINARIES) {
  const stack = new AsyncDisposableStack();
  const machine = stack.use(new Machine({ DENO_DIR }));
  const served = stack.use(
    await serveRelease(machine, binaries, { systems: Object.keys(SYSTEMS) }),
  );
  for (const name of ALL_PROGRAMS) writePackage(served.folder, name, served.release);
  machine.script("gh", 'echo "gh $*" >> ~/changes');
  machine.script(
    "npm",
    `[ "$1" = install ] || { echo "npm $*" >> ~/changes; exit; }
    mkdir -p node_modules; cp -R "${served.folder}/npm/\${6%@*}" node_modules`,
  );
  const from = `--from=${machine.env.PAPAYA_AGENT_RELEASE_URL}`;
  const args = [
    "run",
    "-A",
    "--cached-only",
    "tools/release/promote.ts",
    from,
    ...IS_STABLE ? [] : ["--check"],
  ];
  return {
    served,
    promote: () => machine.run(args, { program: Deno.execPath(), cwd: ROOT }),
    changes: () => readText(join(machine.userHome, "changes"))?.trim().split("\n") ?? [],
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}

needs("sh").test("promote downloads every binary, then moves each latest", async () => {
  await using rig = await published();
  const { code, stderr } = await rig.promote();
  strictEqual(code, 0, stderr);
  strictEqual(rig.served.downloads, 10);
  deepStrictEqual(
    rig.changes().map((line) => line.replace(/ --repo=\S+/, "")),
    !IS_STABLE ? [] : [
      `gh release edit v${VERSION} --prerelease=false --latest`,
      `npm dist-tag add papaya-agent@${VERSION} latest`,
      `npm dist-tag add pacerelle-mcp@${VERSION} latest`,
    ],
  );
});

const FAULTS = [
  ["a missing binary", "assets/papaya-agent-win32-x64.exe.gz", undefined, /\.gz answered 404/],
  ["a changed binary", "assets/papaya-agent-darwin-x64", "#!", /does not match its checksum/],
  ["other checksums", "assets/SHA256SUMS", "", /SHA256SUMS does not agree/],
  ["a package for other binaries", "npm/pacerelle-mcp/release.json", "{}", /packed for other/],
];

for (const [fault, name, content, complaint] of FAULTS) {
  needs("sh").test(`promote changes nothing after finding ${fault}`, async () => {
    await using rig = await published();
    const path = join(rig.served.folder, name);
    if (content === undefined) remove(path);
    else Deno.writeTextFileSync(path, content);
    const { code, stderr } = await rig.promote();
    match(stderr, complaint);
    deepStrictEqual([code, rig.changes()], [1, []]);
  });
}

needs("sh").test("promote changes nothing if this system's binary does not work", async () => {
  await using rig = await published({ ...BINARIES, "papaya-agent": "#!/bin/sh\nexit 1\n" });
  match((await rig.promote()).stderr, /does not work/);
  deepStrictEqual(rig.changes(), []);
});
