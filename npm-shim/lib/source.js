// A build from a checkout or a git URL, made once for each state of that source.

const { execFile } = require("node:child_process");
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const { homedir } = require("node:os");
const { join, resolve } = require("node:path");
const process = require("node:process");
const { cached } = require("./cache.js");
const { Failure } = require("./failure.js");
const { npmNeedsShell, requireGlibc } = require("./platform.js");

const BUILDER = "tools/release/install.ts";
/** What the builder leaves to say how its build is run. */
const COMMAND_FILE = "command.json";
const INPUTS = ["deno.json", "deno.lock", ".dvmrc", "src", "plugin", "tools"];

exports.built = async ({ name, prefix, cache, source }) => {
  const variable = `${prefix}_SOURCE`;
  const isUrl = /^[\w+]+:\/\/|^[\w.-]+@[\w.-]+:/.test(source);
  const { state, checkout } = isUrl ? await gitSource(source) : localSource(source, variable);
  const folder = await cached({
    cache,
    key: `source-${createHash("sha256").update(state).digest("hex").slice(0, 12)}`,
    isWhole: (folder) => fs.existsSync(join(folder, COMMAND_FILE)),
    async fill(scratch, signal) {
      requireGlibc();
      console.error(`Building ${name} from ${variable}`);
      const cwd = requireProject(await checkout(scratch, signal), variable);
      const into = join(scratch, "build");
      const deno = await findDeno(cwd, scratch, signal);
      await tool([
        ...deno,
        "run",
        "-A",
        BUILDER,
        "--program",
        name,
        "--into",
        into,
      ], {
        cwd,
        signal,
      });
      return into;
    },
  });
  const { launcher, deno, flags, bundle } = require(join(folder, COMMAND_FILE));
  return {
    target: join(folder, launcher),
    argv: [join(folder, deno), ...flags, join(folder, bundle)],
  };
};

/** Runs a program that is given none of our stdin, and returns what it printed. */
function tool([program, ...args], options = {}) {
  return new Promise((resolve, reject) => {
    execFile(
      program,
      args,
      { maxBuffer: Infinity, ...options },
      (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        const complaint = stderr.trim().replace(/\/\/[^/\s]*@/g, "//");
        reject(
          error.code === "ENOENT"
            ? new Failure(
              `Building from source needs ${program}.`,
              "Install it, then try again.",
            )
            : new Failure(
              `${program} failed:\n${complaint}`,
              "Correct the source, then try again.",
            ),
        );
      },
    ).stdin.end();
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
  const folder = requireProject(
    resolve(source.replace(/^~(?=$|[\\/])/, homedir)),
    variable,
  );
  const describe = (path) => {
    const stats = fs.statSync(path, { throwIfNoEntry: false });
    if (!stats?.isDirectory()) return [path, stats?.size, stats?.mtimeMs];
    return fs.readdirSync(path).map((name) => describe(join(path, name)));
  };
  const state = JSON.stringify(
    INPUTS.map((name) => describe(join(folder, name))),
  );
  return { state, checkout: () => folder };
}

async function gitSource(source) {
  const [url, named] = source.replace(/^git\+/, "").split("#");
  const ref = named || "HEAD";
  // A git hook's variables would point these commands at the hook's own repository.
  const env = {
    ...process.env,
    GIT_DIR: undefined,
    GIT_WORK_TREE: undefined,
    GIT_INDEX_FILE: undefined,
  };
  return {
    // A commit is no ref, so nothing is listed for it, but it cannot change either.
    state: [url, ref, await tool(["git", "ls-remote", "--", url, ref], { env })]
      .join("\n"),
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
  const [version] = /\d+\.\d+\.\d+/.exec(
    fs.readFileSync(join(project, ".dvmrc"), "utf8"),
  );
  const present = await tool(["deno", "--version"], { signal }).catch(() => "");
  if (present.startsWith(`deno ${version} `)) return ["deno"];
  console.error(`Fetching Deno ${version} from npm`);
  const flags = [
    "--prefix=.",
    "--global=false",
    "--ignore-scripts",
    "--no-audit",
    "--no-save",
  ];
  await tool(["npm", "install", ...flags, `deno@${version}`], {
    cwd: scratch,
    signal,
    shell: npmNeedsShell,
  });
  return [process.execPath, join(scratch, "node_modules", "deno", "bin.cjs")];
}
