// The cache holds one folder for each version. A folder is filled under a private name and then
// renamed, so parallel first runs need no lock and nobody runs a partial file.

const fs = require("node:fs");
const { basename, join } = require("node:path");
const process = require("node:process");
const { SIGNALS } = require("./platform.js");
const { dieOf } = require("./run.js");

const DRAFT = "draft-";
/** A file with this name and a process id says that the folder is in use. Node has no locks. */
const USER = "pid-";
const ENTRIES_KEPT = 3;
const ABANDONED_MS = 24 * 60 * 60 * 1000;

const remove = (path) => fs.rmSync(path, { recursive: true, force: true, maxRetries: 3 });

/**
 * Returns the entry's folder, which is kept while this process lives. Unless `isWhole(folder)`,
 * `fill(scratch, signal)` makes it first, and returns the folder within `scratch` to keep.
 */
exports.cached = async ({ cache, key, isWhole, fill }) => {
  const folder = join(cache, key);
  const isNew = !isWhole(folder);
  if (isNew) await add({ cache, folder, isWhole, fill });
  markInUse(folder);
  if (isNew) prune(cache);
  return folder;
};

/** The names in the cache, the last used first. */
exports.keysIn = (cache) => entriesIn(cache).map(({ key }) => key);

async function add({ cache, folder, isWhole, fill }) {
  fs.mkdirSync(cache, { recursive: true, mode: 0o700 });
  const scratch = fs.mkdtempSync(join(cache, DRAFT));
  const interrupted = new AbortController();
  const onSignal = (signal) => {
    interrupted.abort();
    remove(scratch);
    dieOf(signal);
  };
  for (const signal of SIGNALS) process.on(signal, onSignal);
  try {
    const filled = await fill(scratch, interrupted.signal);
    try {
      // A cache cleaner may have taken a file and left its folder.
      if (fs.existsSync(folder) && !isWhole(folder)) {
        fs.renameSync(folder, join(scratch, "damaged"));
      }
      fs.renameSync(filled, folder);
    } catch (error) {
      if (!isWhole(folder)) throw error;
    }
  } finally {
    for (const signal of SIGNALS) process.off(signal, onSignal);
    remove(scratch);
  }
}

function markInUse(folder) {
  try {
    // Those that have ended are forgotten here, since a killed process cannot do it itself.
    for (const path of usersOf(folder)) if (!isAlive(path)) remove(path);
    fs.writeFileSync(join(folder, USER + process.pid), "");
  } catch {
    // Nothing is pruned from a cache that cannot be written.
  }
}

function usersOf(folder) {
  return fs.readdirSync(folder).filter((name) => name.startsWith(USER))
    .map((name) => join(folder, name));
}

function isAlive(user) {
  try {
    return process.kill(Number(basename(user).slice(USER.length)), 0);
  } catch (error) {
    return error.code === "EPERM";
  }
}

function entriesIn(cache) {
  return (fs.existsSync(cache) ? fs.readdirSync(cache) : []).flatMap((key) => {
    const path = join(cache, key);
    const stats = fs.statSync(path, { throwIfNoEntry: false });
    return stats?.isDirectory() ? [{ key, path, age: Date.now() - stats.mtimeMs }] : [];
  }).sort((a, b) => a.age - b.age);
}

function prune(cache) {
  const isDraft = ({ key }) => key.startsWith(DRAFT);
  try {
    const all = entriesIn(cache);
    const old = all.filter((entry) => !isDraft(entry)).slice(ENTRIES_KEPT)
      .filter(({ path }) => !usersOf(path).some(isAlive));
    const abandoned = all.filter((entry) => isDraft(entry) && entry.age > ABANDONED_MS);
    for (const { path } of [...old, ...abandoned]) remove(path);
  } catch {
    // Another run is tidying too, or Windows is holding a running program. A later run will do it.
  }
}
