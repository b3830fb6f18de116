const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const process = require("node:process");
const { comesFromTerminal, SIGNALS } = require("./platform.js");

/** Ends this process as `signal` would have, had we not been listening for it. */
function dieOf(signal) {
  process.removeAllListeners(signal);
  // Node survives some signals, such as SIGPIPE.
  process.exitCode = 128 + constants.signals[signal];
  process.kill(process.pid, signal);
}

/** Runs the program in our place: same stdio, same signals, same ending. */
function run([program, ...args], env) {
  for (const signal of SIGNALS) {
    // Passing Ctrl-C on would deliver it twice, and a second one stops a listener's running jobs.
    process.on(signal, () => comesFromTerminal(signal) || child.kill(signal));
  }
  const child = spawn(program, args, { env, stdio: "inherit" });
  child.on("error", (error) => {
    console.error(`${program} could not start (${error.code}).`);
    console.error(
      "If its folder forbids running programs, set XDG_CACHE_HOME to one that does not.",
    );
    process.exit(1);
  });
  child.on("exit", (code, signal) => signal ? dieOf(signal) : process.exit(code));
}

module.exports = { dieOf, run };
