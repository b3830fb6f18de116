// The cache holds one folder for each version. A folder is filled under a private name and then
// renamed, so parallel first runs need no lock and nobody runs a partial file.

const fs = require("node:fs");
const { join } = require("node:path");
const process = require("node:process");
const { SIGNALS } = require("./platform.js");
const { dieOf } = require("./run.js");

const DRAFT = "draft-";
const ENTRIES_KEPT = 3;
const ABANDONED_MS = 24 * 60 * 60 * 1000;

const remove = (path) => fs.rmSync(path, { recursive: true, force: true, maxRetries: 3 });

/**
 * Returns the entry's folder. Unless `isWhole(folder)`, `fill(scratch, signal)` makes it first,
 * and returns the folder within `scratch` that is to be kept.
 */
exports.cached = async ({ cache, key, isWhole, fill }) => {
  const folder = join(cache, key);
  if (isWhole(folder)) return folder;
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
  prune(cache, folder);
  return folder;
};

function prune(cache, newest) {
  try {
    const all = fs.readdirSync(cache)
      .map((name) => ({
        path: join(cache, name),
        isDraft: name.startsWith(DRAFT),
      }))
      .map((entry) => ({
        ...entry,
        age: Date.now() - fs.statSync(entry.path).mtimeMs,
      }))
      .filter(({ path }) => path !== newest)
      .sort((a, b) => a.age - b.age);
    const old = all.filter(({ isDraft }) => !isDraft).slice(ENTRIES_KEPT - 1);
    const abandoned = all.filter(({ isDraft, age }) => isDraft && age > ABANDONED_MS);
    for (const { path } of [...old, ...abandoned]) remove(path);
  } catch {
    // Another run is tidying too, or Windows is holding a running program. A later run will do it.
  }
}
