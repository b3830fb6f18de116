import { deepStrictEqual, ok, strictEqual } from "node:assert";
import { dirname, join } from "pathe";
import { DEFAULT_CONFINEMENT } from "../../../tests/support/confinement.ts";
import { needs } from "../../../tests/support/needs.ts";
import { Machine } from "../../../tools/machine.ts";
import { exists, filesIn, readText, remove } from "../../lib/files.ts";
import { isWithin } from "../../lib/paths.ts";
import { PRIVATE_VARIABLES } from "../../lib/redact.ts";
import { openSandbox } from "./sandbox.ts";

const { test } = needs("a sandbox");

function open(machine, { env, allow, directory = machine.work } = {}) {
  return openSandbox({
    confinement: { ...DEFAULT_CONFINEMENT, ...allow },
    env: machine.environment(env),
    workplace: {
      directory,
      access: { writable: [directory], readable: [], readOnly: [] },
      env: {},
    },
    home: machine.home,
    scratch: Deno.makeTempDirSync({ dir: machine.env.TMPDIR }),
    onDenial() {},
  });
}

const inHome = (machine) => (name, text = "") =>
  machine.write(join(machine.userHome, name), text, 0o755);

const canRead = ({ readable, writable, hidden }, path) =>
  isWithin(path, [...readable, ...writable]) && !isWithin(path, hidden);

test("a job reads the toolchains in the home, and nothing that lies beside them", async () => {
  await using machine = new Machine();
  const write = inHome(machine);
  const tools = [
    ...["bin/script", ".local/bin/tool", "sdk/go/bin/go", "sdk/go/pkg/tool/a", "sdk/go/src/fmt.go"],
    ...["conda/bin/python3", "conda/lib/libz.so", "apps/cli/bin/cli", "apps/cli/lib/main.js"],
    ...["elsewhere/rustup/toolchains/a/lib/std", ".pyenv/versions/3/lib/os.py"],
  ].map((name) => write(name));
  const secrets = [
    ...[".netrc", "lib/private", ".local/share/keyrings/a", "conda/.condarc", "conda/etc/env.sh"],
    ...["apps/cli/.env", "elsewhere/other", ".ssh/id", ".papaya-agent/config.json", "docs/bin/a"],
  ].map((name) => write(name));
  const place = (name) => join(machine.userHome, name);
  Deno.symlinkSync(place("apps/cli/bin/cli"), place(".local/bin/cli"));
  machine.write(join(machine.work, ".venv/pyvenv.cfg"), `home = ${place("conda/bin")}\n`);
  // A job can write this file.
  machine.write(join(machine.work, "venv/pyvenv.cfg"), `home = ${place("docs/bin")}\n`);
  const PATH = [...["bin", ".local/bin", "sdk/go/bin", ".", ".."].map(place), "/usr/bin"].join(":");

  using sandbox = await open(machine, { env: { PATH, RUSTUP_HOME: place("elsewhere/rustup") } });
  const { policy } = sandbox.request;
  deepStrictEqual([...tools, ...secrets].filter((path) => canRead(policy, path)), tools);
  ok(exists(join(policy.variables.HOME, ".rustup/toolchains/a/lib/std")));
});

test("a Python that a job has made opens nothing to its follow-up", async () => {
  await using machine = new Machine();
  const secret = inHome(machine)(".ssh/id");
  const shared = dirname(inHome(machine)("shared/file"));
  const allow = { writable: [shared] };
  let jobHome;
  {
    using first = await open(machine, { allow });
    jobHome = first.request.policy.variables.HOME;
  }
  for (const folder of [jobHome, shared, join(machine.userHome, ".papaya-worktrees/a/b")]) {
    machine.write(join(folder, "python/bin/python3"), "", 0o755);
    Deno.symlinkSync(dirname(secret), join(folder, "python/lib"));
    machine.write(join(machine.work, ".venv/pyvenv.cfg"), `home = ${folder}/python/bin\n`);
    using followUp = await open(machine, { allow });
    ok(!canRead(followUp.request.policy, secret), folder);
  }
});

test("allowing the whole home leaves macOS's keychains hidden", async () => {
  await using machine = new Machine();
  const files = ["Library/Keychains/login.keychain-db", "Library/notes"].map((name) =>
    inHome(machine)(name)
  );
  using sandbox = await open(machine, { allow: { readable: [machine.userHome] } });
  deepStrictEqual(files.map((path) => canRead(sandbox.request.policy, path)), [false, true]);
});

test("allowing the whole home leaves the tokens hidden", async () => {
  await using machine = new Machine();
  const [notes, token] = ["notes.txt", ".papaya-agent/connect-token"].map((name) =>
    inHome(machine)(name)
  );
  using sandbox = await open(machine, { allow: { readable: [machine.userHome] } });
  const { policy } = sandbox.request;
  deepStrictEqual([notes, token].filter((path) => canRead(policy, path)), [notes]);
  ok(exists(join(policy.variables.HOME, "notes.txt")));
});

test("a job's shell gets no variable of a service's own, unless it is allowed", async () => {
  await using machine = new Machine();
  const env = { CFLAGS: "-O2", GOFLAGS: "-x", OWN: "1", [PRIVATE_VARIABLES]: "GOFLAGS,OWN" };
  using sandbox = await open(machine, { env, allow: { variables: ["OWN"] } });
  deepStrictEqual(sandbox.request.policy.inherited.filter((name) => name in env), [
    "CFLAGS",
    "OWN",
  ]);
});

test("the host finds no program in a folder that the job can write", async () => {
  await using machine = new Machine();
  const PATH = `${machine.work}/.venv/bin:node_modules/.bin:/usr/bin`;
  using sandbox = await open(machine, { env: { PATH } });
  strictEqual(sandbox.request.env.PATH, "/usr/bin");
});

test("a job gets the filters that only clean, and not one that decrypts", async () => {
  await using machine = new Machine();
  await machine.repository({ "a.txt": "" });
  const filters = {
    "strip.clean": "nbstripout",
    "crypt.clean": "enc key",
    "crypt.smudge": "dec key",
  };
  for (const [key, value] of Object.entries(filters)) {
    await machine.git(["config", "--global", `filter.${key}`, value]);
  }
  using sandbox = await open(machine);
  const { GIT_CONFIG_COUNT, GIT_CONFIG_VALUE_0 } = sandbox.request.policy.variables;
  deepStrictEqual([GIT_CONFIG_COUNT, GIT_CONFIG_VALUE_0], ["1", "nbstripout"]);
});

test("links that a job leaves in its home are not written through", async () => {
  await using machine = new Machine();
  const write = inHome(machine);
  await machine.repository({ "go.mod": "", "pom.xml": "" });
  [".cache/go-build/ab/cd-a", ".m2/repository/a/1/a.jar", ".rustup/settings.toml"].forEach((name) =>
    write(name)
  );
  const victim = write("victim/file", "mine");
  const prepared = async () => {
    using sandbox = await open(machine);
    return sandbox.request.policy.variables.HOME;
  };

  const home = await prepared();
  for (const way of [".cache/go-build/ab", ".m2", ".rustup", ".config", ".gitconfig"]) {
    remove(join(home, way));
    Deno.symlinkSync(way === ".gitconfig" ? victim : dirname(victim), join(home, way));
  }
  await prepared();
  deepStrictEqual([filesIn(dirname(victim)), readText(victim)], [[victim], "mine"]);
  ok(
    exists(join(home, ".cache/go-build/ab/cd-a")) && exists(join(home, ".m2/repository/a/1/a.jar")),
  );
});

test("a job's cache follows the person's, and keeps what the job added", async () => {
  await using machine = new Machine();
  machine.write(join(machine.work, "go.mod"), "");
  const old = inHome(machine)(".cache/go-build/ab/old-a");
  const entries = async () => {
    using sandbox = await open(machine);
    return join(sandbox.request.policy.variables.HOME, ".cache/go-build/ab");
  };
  const own = machine.write(join(await entries(), "own-a"), "");
  Deno.renameSync(old, join(dirname(old), "new-a"));
  deepStrictEqual(filesIn(await entries()).sort(), [join(dirname(own), "new-a"), own]);
});

test("only the ten latest job homes are kept, and any that is in use", async () => {
  await using machine = new Machine();
  using running = await open(machine);
  const inUse = running.request.policy.variables.HOME;
  Deno.utimeSync(inUse, 0, 0);
  for (let at = 0; at < 12; at++) {
    const directory = Deno.makeTempDirSync({ dir: machine.userHome });
    using _ended = await open(machine, { directory, env: { PATH: "/nowhere" } });
  }
  const homes = filesIn(dirname(inUse)).filter((path) => !path.endsWith(".lock"));
  deepStrictEqual([homes.length, homes.includes(inUse)], [11, true]);
});
