// Everything in the shim that differs between operating systems.

const { closeSync, openSync } = require("node:fs");
const { homedir } = require("node:os");
const { isAbsolute, join } = require("node:path");
const process = require("node:process");
const { Failure } = require("./failure.js");

const isWindows = process.platform === "win32";

/** npm is a `.cmd` file on Windows, which only a shell can start. */
exports.npmNeedsShell = isWindows;

exports.SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", isWindows ? "SIGBREAK" : "SIGQUIT"];

exports.expandHome = (path) => path.replace(/^~(?=$|[\\/])/, homedir);

/** Whether a signal is one that the terminal has already sent to our child as well. */
exports.comesFromTerminal = (signal) => {
  if (isWindows) return true;
  if (signal !== "SIGINT" && signal !== "SIGQUIT") return false;
  try {
    closeSync(openSync("/dev/tty", "r"));
    return true;
  } catch {
    return false;
  }
};

/** The same folder as `userFolders` in the program, whose `uninstall` empties our part of it. */
exports.cacheRoot = (env) => {
  const chosen = env[isWindows ? "LOCALAPPDATA" : "XDG_CACHE_HOME"]?.trim();
  if (chosen && isAbsolute(chosen)) return chosen;
  return join(homedir(), isWindows ? "AppData/Local" : ".cache");
};

exports.assetName = (name, { platform, arch }) => {
  // Windows on Arm runs x64 programs.
  if (platform === "win32") {
    return `${name}-win32-${arch === "arm64" ? "x64" : arch}.exe`;
  }
  return `${name}-${platform}-${arch}`;
};

/** Without this, musl's loader reports the downloaded program as a file that does not exist. */
exports.requireGlibc = () => {
  if (process.platform !== "linux") return;
  // A report otherwise looks up the name of every open socket.
  process.report.excludeNetwork = true;
  if (process.report.getReport().header.glibcVersionRuntime) return;
  throw new Failure(
    "This program needs glibc, and this system has another C library, as Alpine has musl.",
    "Use a distribution or container image with glibc, such as Debian.",
  );
};
