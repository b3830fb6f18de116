import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { globSync } from "node:fs";
import { dirname, join } from "pathe";
import { launcherName, signalTree, userFolders } from "../src/lib/platform.ts";
import { VERSION } from "../src/lib/self.ts";
import { serveRelease } from "../tools/release/local_release.ts";
import { BAD_DOWNLOADS, installedPath, LAUNCHER, standInBinary } from "./support/release.ts";
import { needs } from "./support/needs.ts";
import { filesIn, newMachine } from "./support/signing_in.ts";

/** A machine on which a binary in the npm package's cache is about to connect. */
function throughNpm() {
  const world = newMachine();
  const { machine } = world;
  Object.assign(machine.env, {
    PAPAYA_AGENT_BIN: undefined,
    PAPAYA_AGENT_RELEASE_URL: "http://127.0.0.1:9",
  });
  const cached = join(
    userFolders(machine.environment()).cache,
    "papaya-agent",
    "1",
    launcherName("papaya-agent"),
  );
  machine.program("job", "");
  const installed = installedPath(machine);
  return {
    ...world,
    cached,
    installed,
    link: join(machine.userHome, ".local/bin/papaya-agent"),
    async connect(env = {}) {
      machine.write(cached, standInBinary(machine), 0o755);
      const finished = await world.withPassword(
        ["connect", "--password", "--harness", "cursor", "--install"],
        "",
        { program: cached, env: { PAPAYA_AGENT_SHIM_TARGET: cached, ...env } },
      );
      strictEqual(finished.code, 0, finished.stderr);
      return finished.stderr;
    },
    run: (...args) => machine.run(args, { program: installed }),
    version: async () => (await machine.run(["--version"], { program: installed })).stdout.trim(),
    cursorConfig: () =>
      JSON.parse(Deno.readTextFileSync(join(machine.userHome, ".cursor/mcp.json"))),
  };
}

needs("symbolic links").test(
  "connect installs a copy that hosts point to, and says once if PATH lacks it",
  async () => {
    await using world = throughNpm();
    const { machine, installed, link } = world;
    const lines = (await world.connect()).split("\n").filter((line) => line.includes("PATH"));
    deepStrictEqual(lines, [
      `Installed. To run papaya-agent by name, add ${dirname(link)} to your PATH.`,
    ]);
    strictEqual(world.cursorConfig().mcpServers.papaya.command, installed);
    ok(!(await world.connect({ PATH: `${dirname(link)}:${machine.env.PATH}` })).includes("PATH"));

    Deno.removeSync(join(machine.userHome, ".cache"), { recursive: true });
    strictEqual((await machine.run(["context"], { program: link })).code, 0);
  },
);

needs("symbolic links").test(
  "another papaya-agent on PATH is named, and never replaced",
  async () => {
    await using world = throughNpm();
    const { machine, link } = world;
    machine.write(link, "#!/bin/sh\n# the Python client\n", 0o755);
    match(
      await world.connect({ PATH: `${dirname(link)}:${machine.env.PATH}` }),
      /comes first on your PATH/,
    );
    strictEqual((await world.run("uninstall")).code, 0);
    match(Deno.readTextFileSync(link), /the Python client/);
  },
);

needs("sh").test(
  "update swaps in a newer release with its plugin, and connect does not undo that",
  async () => {
    await using world = throughNpm();
    const { machine } = world;
    await world.connect();
    const version = "99.0.0";
    await using served = await serveRelease(machine, {
      "papaya-agent": standInBinary(machine, version),
    }, { version });
    match((await world.run("update", "--check")).stdout, /99\.0\.0 is out/);
    strictEqual(served.downloads, 0);

    const updated = await world.run("update");
    strictEqual(updated.code, 0, updated.stderr);
    match(updated.stdout, /to 99\.0\.0\.\nUpdated the plugin in Cursor/);
    match(
      Deno.readTextFileSync(join(machine.home, "plugin/.cursor-plugin/plugin.json")),
      /99\.0\.0/,
    );
    strictEqual(world.cursorConfig().mcpServers.papaya.command, world.installed);
    match((await world.run("update")).stdout, /99\.0\.0 is up to date/);
    await world.connect();
    deepStrictEqual([await world.version(), served.downloads], ["papaya-agent 99.0.0", 1]);
    const manifest = () =>
      Deno.readTextFileSync(join(machine.home, "plugin/.cursor-plugin/plugin.json"));
    match(manifest(), /99\.0\.0/);
    const env = { PAPAYA_AGENT_SHIM_TARGET: world.cached };
    await machine.run(["update", "--plugin-only"], { program: world.cached, env });
    match(manifest(), /99\.0\.0/);
  },
);

needs("sh").test("an update that goes wrong changes nothing", async (t) => {
  await using world = throughNpm();
  const { machine, installed } = world;
  await world.connect();
  const before = filesIn(dirname(installed));
  await using served = await serveRelease(machine, { "papaya-agent": "#!/bin/sh\nexit 1\n" }, {
    version: "99.0.0",
  });
  const fails = async (complaint) => {
    const { code, stderr } = await world.run("update");
    strictEqual(code, 1);
    match(stderr, complaint);
    deepStrictEqual(filesIn(dirname(installed)), before);
  };
  await t.step("a binary that does not run", () => fails(/does not run on this machine/));
  for (const [fault, alter] of Object.entries(BAD_DOWNLOADS)) {
    served.alter = alter;
    await t.step(fault, () => fails(/checksum|larger than|Could not download/));
  }
  machine.env.PAPAYA_AGENT_RELEASE_URL += "/elsewhere";
  await t.step("a mirror that lacks the release", () => fails(/release\.json answered 404/));
});

Deno.test("update leaves a checkout to git", async () => {
  await using world = throughNpm();
  const { code, stderr } = await world.machine.run(["update"], { program: LAUNCHER });
  strictEqual(code, 1);
  match(stderr, /build in a checkout/);
});

Deno.test("uninstall removes all that was put on the machine, and nothing else", async () => {
  await using world = throughNpm();
  const { machine, papaya } = world;
  const theirs = `{\n  // mine\n  "mcpServers": {\n    "other": { "command": "other" }\n  }\n}\n`;
  machine.write(join(machine.userHome, ".cursor/mcp.json"), theirs);
  machine.write(join(machine.home, "my-runner.sh"), "echo");
  const before = filesIn(machine.userHome);
  await world.connect();
  papaya.events.assign();
  strictEqual((await world.run("listen", "--once", "--run", "job")).code, 0);

  const { code, stdout, stderr } = await world.run("uninstall");
  strictEqual(code, 0, stderr);
  match(stdout, /Kept my-runner\.sh/);
  deepStrictEqual(filesIn(machine.userHome), before);
});

Deno.test("uninstall --keep-data keeps the sign-in", async () => {
  await using world = throughNpm();
  await world.connect();
  strictEqual((await world.run("uninstall", "--keep-data")).code, 0);
  deepStrictEqual(
    globSync("{.local/*/*,AppData/*/Programs/*}", { cwd: world.machine.userHome }),
    [],
  );
  strictEqual((await world.machine.run(["context"], { program: LAUNCHER })).code, 0);
});

Deno.test("uninstall waits for a listener, and for a host that it could not edit", async () => {
  await using world = throughNpm();
  const { machine, installed } = world;
  await world.connect();
  const listener = machine.start(["listen", "--run", "job"], { program: installed });
  await listener.shows(/listening/i);
  match((await world.run("uninstall")).stderr, /A listener is running/);
  // On Windows the listener runs below its launcher.
  signalTree(listener.pid, "SIGKILL");
  await listener.finished;

  machine.write(join(machine.userHome, ".cursor/mcp.json"), "{ broken");
  strictEqual((await world.run("uninstall")).code, 1);
  strictEqual(await world.version(), `papaya-agent ${VERSION}`);
});
