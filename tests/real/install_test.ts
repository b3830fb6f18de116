/** Each way to install, in an empty home outside the checkout, through to a worked event. */

import { deepStrictEqual, match, ok, rejects, strictEqual } from "node:assert";
import { cpSync } from "node:fs";
import { join } from "pathe";
import { exists, remove } from "../../src/lib/files.ts";
import { launcherScript, thisSystem } from "../../src/lib/platform.ts";
import { VERSION } from "../../src/lib/self.ts";
import { DIST, ROOT } from "../../tools/build.ts";
import { Machine } from "../../tools/machine.ts";
import { serveRelease } from "../../tools/release/local_release.ts";
import { writePackage } from "../../tools/release/npm_packages.ts";
import { TRIALS } from "../../tools/release/trials.ts";
import { installsAndUpdates, LATER_VERSION } from "../../tools/release/update_trial.ts";
import { addNode, pack, registryAccess } from "../support/npm.ts";
import { installedPath, standInBinary } from "../support/release.ts";
import { newMachine } from "../support/signing_in.ts";

const CONNECT = ["connect", "--password", "--harness", "cursor", "--install"];
const npx = (tarball, ...args) => ["--yes", `--package=${tarball}`, "--", ...args];

function succeeded({ code, stdout, stderr }) {
  strictEqual(code, 0, stdout + stderr);
  return { stdout, stderr };
}

/** Commits the working tree to a new repository, and returns its URL. */
async function publishSource(machine) {
  const origin = join(machine.root, "origin");
  const list = ["-c", "safe.directory=*", "ls-files", "--cached", "--others", "--exclude-standard"];
  for (const name of (await machine.git(list, ROOT)).split("\n")) {
    if (exists(join(ROOT, name))) cpSync(join(ROOT, name), join(origin, name));
  }
  const identity = ["-c", "user.name=Example", "-c", "user.email=dev@example.com"];
  for (const args of [["init", "-q"], ["add", "."], [...identity, "commit", "-qm", "Start"]]) {
    await machine.git(args, origin);
  }
  return { origin, url: `file://${origin}` };
}

/** With every cache gone, the entry in the host's config serves tools and an event is worked. */
async function worksFromTheInstall({ machine, papaya }) {
  for (const cache of [".cache", ".npm", "../deno"]) remove(join(machine.userHome, cache));
  const program = installedPath(machine);
  const config = JSON.parse(Deno.readTextFileSync(join(machine.userHome, ".cursor/mcp.json")));
  const { command, args } = config.mcpServers.papaya;
  strictEqual(command, program);
  const server = machine.start(args, { program, env: { PATH: machine.bin } });
  const params = {
    protocolVersion: "2025-11-25",
    capabilities: {},
    clientInfo: { name: "t", version: "1" },
  };
  await server.write(
    `${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params })}\n`,
  );
  await server.shows(/"serverInfo"/);
  await server.closeStdin();

  papaya.routing.pulled(papaya.directory.connections[0]);
  papaya.events.assign();
  machine.script("harness", 'echo "$PAPAYA_JOB_ID" > worked');
  const link = join(machine.userHome, ".local/bin/papaya-agent");
  succeeded(await machine.run(["listen", "--once", "--run", "harness"], { program: link }));
  match(Deno.readTextFileSync(join(machine.work, "worked")), /^event-\d+/);
  deepStrictEqual(papaya.leases.history.map(({ change }) => change), ["acquired", "holder"]);
}

Deno.test("the npm tarball downloads a release, connects and installs it", async () => {
  await using world = newMachine();
  const { machine } = world;
  const removeNode = addNode(machine);
  await using served = await serveRelease(machine, { "papaya-agent": standInBinary(machine) });
  const tarball = await pack(machine, served, "papaya-agent");
  const args = ["--offline", ...npx(tarball, "papaya-agent", ...CONNECT)];
  const { stderr } = succeeded(await world.withPassword(args, "", { program: "npx" }));
  match(stderr, /Downloading papaya-agent[^]*100%[^]*add .*\.local\/bin to your PATH/);
  removeNode();
  await worksFromTheInstall(world);
});

Deno.test("the bundles pass the update trial that a compiled binary must", async () => {
  await using machine = new Machine();
  const [current, later] = [VERSION, LATER_VERSION].map((each) => standInBinary(machine, each));
  await installsAndUpdates({ current, later }, "npm");
  await rejects(installsAndUpdates({ current, later: current }, "npm"), /does not run on this/);
});

Deno.test("the pacerelle-mcp tarball holds an encrypted exchange", async () => {
  await using machine = new Machine();
  addNode(machine);
  const binary = launcherScript(Deno.execPath(), join(DIST, "pacerelle/main.js"));
  await using served = await serveRelease(machine, { "pacerelle-mcp": binary });
  const words = npx(await pack(machine, served, "pacerelle-mcp"), "pacerelle-mcp").join(" ");
  const { PATH, PACERELLE_MCP_RELEASE_URL: url } = machine.env;
  const start = `PATH=${PATH} PACERELLE_MCP_RELEASE_URL=${url} exec npx --offline ${words}`;
  await TRIALS["pacerelle-mcp"](machine.script("start", start));
  strictEqual(served.downloads, 1);
});

Deno.test("with only Node, the shim builds from a git URL, connects and installs", async () => {
  await using world = newMachine();
  const { machine } = world;
  const removeNode = addNode(machine);
  await using served = await serveRelease(machine, {});
  const tarball = await pack(machine, served, "papaya-agent");
  const { origin, url } = await publishSource(machine);
  const options = { program: "npx", env: { PAPAYA_AGENT_SOURCE: url, ...registryAccess() } };
  const first = succeeded(
    await world.withPassword(npx(tarball, "papaya-agent", ...CONNECT), "", options),
  );
  match(first.stderr, /Building papaya-agent/);
  const again = succeeded(await machine.run(npx(tarball, "papaya-agent", "--version"), options));
  deepStrictEqual(again, { stdout: `papaya-agent ${VERSION}\n`, stderr: "" });

  remove(origin);
  const offline = succeeded(await machine.run(npx(tarball, "papaya-agent", "--version"), options));
  match(offline.stderr, /is out of reach, so this is its last build/);
  removeNode();
  await worksFromTheInstall(world);
});

Deno.test("the shim builds pacerelle-mcp from a local path", async () => {
  await using machine = new Machine({ PACERELLE_MCP_SOURCE: ROOT, ...registryAccess() });
  addNode(machine);
  Deno.symlinkSync(Deno.execPath(), join(machine.bin, "deno"));
  const shim = writePackage(machine.root, "pacerelle-mcp", { version: VERSION, files: {} });
  const { stdout } = succeeded(
    await machine.run([`${shim}/bin.js`, "--version"], { program: "node" }),
  );
  strictEqual(stdout, `pacerelle-mcp ${VERSION}\n`);
  const cache = join(machine.userHome, ".cache/pacerelle-mcp");
  const [{ name }] = Deno.readDirSync(cache);
  await TRIALS["pacerelle-mcp"](join(cache, name, "pacerelle-mcp"));
});

Deno.test("deno task install outlives its clone and its Deno", async () => {
  await using world = newMachine();
  const { machine } = world;
  const { origin, url } = await publishSource(machine);
  const [clone, program] = [join(machine.root, "clone"), join(machine.bin, "deno")];
  await machine.git(["clone", "-q", url, clone]);
  Deno.copyFileSync(Deno.execPath(), program);
  succeeded(await machine.run(["task", "install"], { program, cwd: clone, env: registryAccess() }));
  for (const path of [origin, clone, program]) remove(path);
  succeeded(await world.withPassword(CONNECT, "", { program: installedPath(machine) }));
  await worksFromTheInstall(world);

  succeeded(await machine.run(["uninstall"], { program: installedPath(machine) }));
  ok(!exists(join(machine.userHome, ".local/share/papaya-agent")) && !exists(machine.home));
});

Deno.test("compile deletes a binary that does not work, although the compiler succeeded", async () => {
  await using machine = new Machine();
  // Attached to Deno itself in place of its runtime, a program is only Deno's own prompt.
  const { code, stderr } = await new Deno.Command(Deno.execPath(), {
    args: ["task", "compile", "--out", machine.work],
    cwd: ROOT,
    env: { DENORT_BIN: Deno.execPath() },
  }).output();
  strictEqual(code, 1);
  match(new TextDecoder().decode(stderr), /The compiled papaya-agent does not work/);
  deepStrictEqual([...Deno.readDirSync(join(machine.work, thisSystem()))], []);
});
