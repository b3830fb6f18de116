/**
 * A binary's life on a machine: it installs itself, is updated under a running listener, and
 * removes itself.
 *
 * @module
 */

import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { basename, dirname, join } from "pathe";
import { exists, filesIn, readText, remove } from "../../src/lib/files.ts";
import { isSameFile } from "../../src/lib/paths.ts";
import { binaryName, findProgram, isWindows } from "../../src/lib/platform.ts";
import { installedExecutable, PROGRAM, VERSION } from "../../src/lib/self.ts";
import { startPapaya } from "../local-papaya/mod.ts";
import { Machine, until } from "../machine.ts";
import { serveRelease } from "./local_release.ts";
import { writePackage } from "./npm_packages.ts";

/** The version that the second binary must give. */
export const LATER_VERSION = "99.0.0";

/** With `by: "hand"` the binary must be a compiled one, as nothing else installs itself unasked. */
export async function installsAndUpdates(
  { current, later }: Record<"current" | "later", string | Uint8Array>,
  by: "npm" | "hand",
): Promise<void> {
  await using papaya = startPapaya();
  await using machine = new Machine({ PAPAYA_API_URL: papaya.url, PAPAYA_AGENT_BIN: undefined });
  const installed = installedExecutable(machine.environment(), "binary");
  const run = async ([program, ...args]: string[], stdin = ""): Promise<string> => {
    const { code, stdout, stderr } = await machine.run(args, { program, stdin });
    strictEqual(code, 0, `${args.join(" ")} failed: ${stdout}${stderr}`);
    return stdout;
  };
  const cursorServer = (): { command: string } | undefined =>
    JSON.parse(readText(join(machine.userHome, ".cursor/mcp.json")) ?? "{}").mcpServers?.papaya;

  await using first = await serveRelease(machine, { [PROGRAM]: current });
  const download = join(first.folder, binaryName(PROGRAM));
  if (by === "hand") {
    Deno.writeFileSync(download, await new Blob([current as BlobPart]).bytes(), { mode: 0o755 });
  }
  const start = by === "hand" ? [download] : [
    findProgram("node", Deno.env.toObject(), "/") ?? "node",
    join(writePackage(first.folder, PROGRAM, first.release), "bin.js"),
  ];
  const connect = ["connect", "--password", "--harness", "cursor", "--install"];
  await run([...start, ...connect], `${papaya.user.email}\n${papaya.user.password}\n`);
  remove(download);
  strictEqual((await run([installed, "--version"])).trim(), `${PROGRAM} ${VERSION}`);
  ok(isSameFile(cursorServer()?.command ?? "", installed), "the host runs another file");

  // The job runs the listener's own executable, which the update replaces.
  const job = machine.program(
    "job",
    `const { stdout } = new Deno.Command(env.PAPAYA_AGENT_BIN, { args: ["--version"] }).outputSync();
    print("the job ran " + new TextDecoder().decode(stdout));`,
  );
  papaya.routing.pulled(papaya.directory.connections[0]!);
  const listener = machine.start(["listen", "--run", `"${job}"`], { program: installed });
  await listener.shows(/listening/);
  await using _second = await serveRelease(machine, { [PROGRAM]: later }, {
    version: LATER_VERSION,
  });
  await run([installed, "update"]);
  strictEqual((await run([installed, "--version"])).trim(), `${PROGRAM} ${LATER_VERSION}`);
  const manifest = readText(join(machine.home, "plugin/.cursor-plugin/plugin.json"));
  strictEqual(JSON.parse(manifest ?? "{}").version, LATER_VERSION, "the plugin is the old one");
  papaya.events.assign();
  await listener.shows(/the job ran papaya-agent/);
  await until(() => papaya.leases.history.some(({ change }) => change === "holder"));
  await listener.kill();

  match(await run([installed, "update"]), /is up to date/);
  deepStrictEqual(filesIn(dirname(installed)).map((path) => basename(path)), [basename(installed)]);
  await run([installed, "uninstall"]);
  deepStrictEqual([cursorServer(), exists(machine.home)], [undefined, false]);
  // Windows cannot delete a running program.
  strictEqual(exists(installed), isWindows);
}
