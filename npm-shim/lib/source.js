// A build from a checkout or a git URL, made once for each state of that source.

const { execFile } = require("node:child_process");
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const { join, resolve } = require("node:path");
const process = require("node:process");
const { cached, keysIn } = require("./cache.js");
const { Failure } = require("./failure.js");
const { expandHome, npmNeedsShell, requireGlibc } = require("./platform.js");

const BUILDER = "tools/release/install.ts";
/** What the builder leaves to say how its build is run. */
const COMMAND_FILE = "command.json";
const INPUTS = ["deno.json", "deno.lock", ".dvmrc", "src", "plugin", "tools"];
/** How long a remote may take when there is a build to fall back on. A host waits 30 s for us. */
const REMOTE_PATIENCE_MS = 5000;

const digest = (text) => createHash("sha256").update(text).digest("hex").slice(0, 12);
const isWhole = (folder) => fs.existsSync(join(folder, COMMAND_FILE));

exports.built = async ({ name, prefix, cache, source }) => {
  const variable = `${prefix}_SOURCE`;
  const isUrl = /^[\w+]+:\/\/|^[\w.-]+@[\w.-]+:/.test(source);
  const { key, checkout } = isUrl
    ? await gitSource(source, variable, cache)
    : localSource(source, variable);
  const folder = await cached({
    cache,
    key,
    isWhole,
    async fill(scratch, signal) {
      requireGlibc();
      console.error(`Building ${name} from ${variable}`);
      const cwd = requireProject(await checkout(scratch, signal), variable);
      const into = join(scratch, "build");
      const deno = await findDeno(cwd, scratch, signal);
      const args = ["run", "-A", BUILDER, "--program", name, "--into", into];
      const env = { ...process.env, DENO_NO_UPDATE_CHECK: "1" };
      await tool([...deno, ...args], { cwd, env, signal });
      return into;
    },
  });
  const { launcher, deno, flags, bundle, env } = require(join(folder, COMMAND_FILE));
  return {
    target: join(folder, launcher),
    argv: [join(folder, deno), ...flags, join(folder, bundle)],
    env,
  };
};

/** Runs a program that is given none of our stdin, and returns what it printed. */
function tool([program, ...args], options = {}) {
  return new Promise((resolve, reject) => {
    const onEnd = (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      if (error.code === "ENOENT") {
        const message = `Building from source needs ${program}.`;
        return reject(new Failure(message, "Install it, then try again."));
      }
      // An address may hold a password.
      const complaint = stderr.trim().replace(/\/\/[^/\s]*@/g, "//");
      reject(new Failure(`${program} failed:\n${complaint}`, "Correct that, then try again."));
    };
    execFile(program, args, { maxBuffer: Infinity, ...options }, onEnd).stdin.end();
  });
}

function requireProject(folder, variable) {
  if (fs.existsSync(join(folder, BUILDER))) return folder;
  throw new Failure(
    `${variable} does not name this project's source.`,
    "Give the path of a checkout, or a git URL with an optional #branch, #tag or #commit.",
  );
}

function localSource(source, variable) {
  const folder = requireProject(resolve(expandHome(source)), variable);
  const describe = (path) => {
    const stats = fs.statSync(path, { throwIfNoEntry: false });
    if (!stats?.isDirectory()) return [path, stats?.size, stats?.mtimeMs];
    return fs.readdirSync(path).map((name) => describe(join(path, name)));
  };
  const state = JSON.stringify(INPUTS.map((name) => describe(join(folder, name))));
  return { key: `source-${digest(state)}`, checkout: () => folder };
}

async function gitSource(source, variable, cache) {
  const [url, named] = source.replace(/^git\+/, "").split("#");
  const ref = named || "HEAD";
  // A git hook's variables would point these commands at the hook's own repository.
  const ofHook = { GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };
  const env = { ...process.env, ...ofHook };
  const stem = `source-${digest(source)}-`;
  const last = keysIn(cache).find((key) => key.startsWith(stem) && isWhole(join(cache, key)));
  const timeout = last ? REMOTE_PATIENCE_MS : 0;
  // A commit is no ref, so nothing is listed for it, but it cannot change either.
  const key = await tool(["git", "ls-remote", "--", url, ref], { env, timeout }).then(
    (refs) => stem + digest(refs),
    (error) => {
      if (!last) throw error;
      console.error(`${variable} is out of reach, so this is its last build.`);
      return last;
    },
  );
  return {
    key,
    async checkout(scratch, signal) {
      const cwd = join(scratch, "source");
      fs.mkdirSync(cwd);
      const git = (...args) => tool(["git", ...args], { cwd, env, signal });
      await git("init", "-q");
      await git("fetch", "-q", "--depth", "1", "--", url, ref);
      await git("checkout", "-q", "FETCH_HEAD");
      return cwd;
    },
  };
}

/** The command for the Deno that the source pins: the one on `PATH` if it is that, else npm's. */
async function findDeno(project, scratch, signal) {
  const [version] = /\d+\.\d+\.\d+/.exec(fs.readFileSync(join(project, ".dvmrc"), "utf8"));
  const present = await tool(["deno", "--version"], { signal }).catch(() => "");
  if (present.startsWith(`deno ${version} `)) return ["deno"];
  console.error(`Fetching Deno ${version} from npm`);
  const flags = ["--prefix=.", "--global=false", "--ignore-scripts", "--no-audit", "--no-save"];
  const options = { cwd: scratch, signal, shell: npmNeedsShell };
  await tool(["npm", "install", ...flags, `deno@${version}`], options);
  return [process.execPath, join(scratch, "node_modules", "deno", "bin.cjs")];
}
