/**
 * Small projects with real dependencies, and the home of a person who works on each: its toolchain
 * where a version manager puts it, and its caches as an install left them.
 *
 * Each has the same bug, `price + quantity`, and a test that shows it.
 *
 * @module
 */

import { ok, strictEqual } from "node:assert";
import { cpSync, globSync } from "node:fs";
import { dirname, join } from "pathe";
import { exists, readText, remove } from "../../src/lib/files.ts";
import { findProgram } from "../../src/lib/platform.ts";
import { capture } from "../../src/lib/process.ts";
import { sha256Hex } from "../../src/lib/text.ts";
import { ROOT } from "../../tools/build.ts";
import { condaPackage, once, pypiPackage } from "../../tools/peers/mod.ts";

const conda = async (name, version) => dirname(await condaPackage(name, version));

const IN_A_FRESH_CLONE = 'git clone -q . "$TMPDIR/fresh" && cd "$TMPDIR/fresh" &&';

function rustup() {
  const path = findProgram("rustup", Deno.env.toObject(), "/");
  ok(path, "The Rust project needs rustup on PATH.");
  return Deno.realPathSync(path);
}

/**
 * `tools` maps places in the home to what is installed there, and `setUp` finishes that. `install`
 * runs once, with the network. `prepare` is what the person has run in their checkout, without it.
 * `warm` is a command that needs their caches, and what it must print.
 */
export const PROJECTS = {
  express: {
    tools: async () => ({ ".nvm/versions/node/v22.22.3": await conda("nodejs", "22.22.3") }),
    path: [".nvm/versions/node/v22.22.3/bin"],
    install: "npm install --before 2025-12-01 --omit-lockfile-registry-resolved=false",
    prepare: "npm ci --offline",
    test: "npm test",
    source: "src/app.js",
    failure: /total: 8/,
    success: /pass 1/,
    warm: [`${IN_A_FRESH_CLONE} npm ci`, /added \d+ packages/],
  },
  python: {
    tools: async () => ({
      ".pyenv/versions/3.12": await conda("python", "3.12"),
      ".local/bin/uv": join(await pypiPackage("uv", "0.9.9"), "uv"),
    }),
    path: [".local/bin"],
    install: "uv sync --python ~/.pyenv/versions/3.12/bin/python3",
    prepare: "uv sync --offline --python ~/.pyenv/versions/3.12/bin/python3",
    test: ".venv/bin/pytest -q",
    source: "src/shop/__init__.py",
    failure: /b'8' == b'15'/,
    success: /1 passed/,
    warm: [
      `python=$PWD/.venv/bin/python; ${IN_A_FRESH_CLONE} uv sync -p "$python"`,
      /Installed \d+ packages/,
    ],
  },
  go: {
    tools: async () => ({
      ".local/share/mise/installs/go/1.26.3": join(await conda("go-nocgo", "1.26.3"), "go"),
      ".local/bin/mise": join(await conda("mise", "2026.4.3"), "bin/mise"),
    }),
    setUp:
      `mkdir -p ~/.config/mise && printf '[tools]\\ngo = "1.26.3"\\n' > ~/.config/mise/config.toml
      mise reshim`,
    path: [".local/share/mise/shims", ".local/bin"],
    install: "go mod tidy -modcacherw && go test -run nothing ./... && go vet ./...",
    prepare: "go vet ./...",
    test: "go test ./...",
    source: "shop.go",
    failure: /got 8, want 15/,
    success: /^ok\s+example\.com\/shop/m,
    // Without -n it would warm the cache itself.
    warm: [
      "echo \"<$(go build -n ./... 2>&1 | grep -E '^# [^ ]+$')>\"",
      /<(# example\.com\/shop)?>/,
    ],
  },
  rust: {
    tools: async () => ({
      ".rustup/toolchains/own": await conda("rust", "1.96.0"),
      ...Object.fromEntries(["rustup", "cargo", "rustc"].map((n) => [`.cargo/bin/${n}`, rustup()])),
    }),
    setUp: "rustup default own",
    path: [".cargo/bin"],
    install: "cargo fetch",
    prepare: "cargo build --offline",
    test: "cargo test",
    source: "src/lib.rs",
    failure: /left: "8"/,
    success: /ok\. 1 passed/,
    warm: [`${IN_A_FRESH_CLONE} cargo check`, /Finished/],
  },
  java: {
    tools: async () => ({
      ".sdkman/candidates/maven/current": join(await conda("maven", "3.9.16"), "opt/maven"),
      ".sdkman/candidates/java/current": join(await conda("openjdk", "21.0.10"), "lib/jvm"),
    }),
    path: [".sdkman/candidates/maven/current/bin", ".sdkman/candidates/java/current/bin"],
    install: "mvn -B test -Dmaven.test.failure.ignore",
    prepare: "true",
    test: "mvn -B test",
    source: "src/main/java/shop/Shop.java",
    failure: /expected:<15> but was:<8>/,
    success: /BUILD SUCCESS/,
    warm: ["ls ~/.m2/repository/junit/junit/4.13.2", /junit-4\.13\.2\.jar/],
  },
};

/** What an install leaves in a home and in a project that is worth keeping. */
const CACHES = [".npm/_cacache", ".cache/uv", ".cache/go-build", "go", ".cargo/registry", ".m2"];
const LOCKFILES = ["package-lock.json", "uv.lock", "go.sum", "Cargo.lock"];

async function shell(script, cwd, env) {
  const done = await capture({ argv: ["sh", "-ec", script], cwd, env, timeoutMs: 15 * 60_000 });
  strictEqual(done.exitCode, 0, `${script}\n${done.stdout}${done.stderr}`);
}

/** Puts the project's toolchain in `home`, and returns `env` with what finds it. */
async function furnish({ tools, path, setUp = "true" }, home, env) {
  for (const [place, source] of Object.entries(await tools())) {
    const [from, to] = [Deno.realPathSync(source), join(home, place)];
    Deno.mkdirSync(dirname(to), { recursive: true });
    remove(to);
    // Hard links save copying a gigabyte for each test.
    const copy = 'cp -al "$FROM" "$TO" || { rm -rf "$TO"; cp -a "$FROM" "$TO"; }';
    await shell(copy, home, { ...env, FROM: from, TO: to });
  }
  const PATH = [...path.map((folder) => join(home, folder)), env.PATH].join(":");
  // Java would take its home from the system's list of users.
  const furnished = { ...env, HOME: home, PATH, JAVA_TOOL_OPTIONS: `-Duser.home="${home}"` };
  await shell(setUp, home, furnished);
  return furnished;
}

/** The folder in the peers' cache that holds the project's caches and its lockfile. */
async function installed(name, files) {
  const project = PROJECTS[name];
  await project.tools();
  const version = await sha256Hex(JSON.stringify([files, project.install, String(project.tools)]));
  return await once(`project-${name}-${version.slice(0, 8)}`, async (folder) => {
    const home = join(folder, "home");
    remove(folder);
    cpSync(join(ROOT, "tests/fixtures/projects", name), join(folder, "project"), {
      recursive: true,
    });
    Deno.mkdirSync(home);
    const toReachRegistries = Object.entries(Deno.env.toObject())
      .filter(([name]) => /_proxy$|^SSL_CERT_|_CA_(CERTS|BUNDLE)$/i.test(name));
    const env = await furnish(project, home, {
      ...Object.fromEntries(toReachRegistries),
      PATH: "/usr/bin:/bin",
    });
    const trusted = "/etc/ssl/certs/java/cacerts";
    if (exists(trusted)) env.JAVA_TOOL_OPTIONS += ` -Djavax.net.ssl.trustStore=${trusted}`;
    await shell(project.install, join(folder, "project"), env);
  });
}

/** Makes the machine's `work` folder a checkout of the project, ready to work in. */
export async function checkOut(name, machine) {
  const source = join(ROOT, "tests/fixtures/projects", name);
  const names = globSync(["**/*.*", ".gitignore"], { cwd: source }).sort();
  const files = Object.fromEntries(names.map((file) => [file, readText(join(source, file))]));
  const folder = await installed(name, files);
  for (const lockfile of LOCKFILES) {
    const text = readText(join(folder, "project", lockfile));
    if (text) files[lockfile] = text;
  }
  for (const cache of CACHES.filter((cache) => exists(join(folder, "home", cache)))) {
    cpSync(join(folder, "home", cache), join(machine.userHome, cache), {
      recursive: true,
      verbatimSymlinks: true,
    });
  }
  Object.assign(
    machine.env,
    await furnish(PROJECTS[name], machine.userHome, machine.environment()),
  );
  for (const [file, text] of Object.entries(files)) {
    machine.write(join(machine.work, file), text, 0o644);
  }
  await machine.git(["add", "."]);
  await machine.git(["commit", "-m", "Sell things"]);
  await shell(PROJECTS[name].prepare, machine.work, machine.environment());
  return CACHES.map((cache) => join(machine.userHome, cache));
}
