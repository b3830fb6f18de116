#!/usr/bin/env node
// Runs the program that this package is named for, after fetching it if this is the first time.
// Stdout may be an MCP connection, so the shim itself writes only to stderr.

const { join } = require("node:path");
const process = require("node:process");
const { Failure } = require("./lib/failure.js");
const { cacheRoot } = require("./lib/platform.js");
const { run } = require("./lib/run.js");

const { name } = require("./package.json");
const prefix = name.toUpperCase().replaceAll("-", "_");

async function main() {
  const cache = join(cacheRoot(process.env), name);
  const source = process.env[`${prefix}_SOURCE`]?.trim();
  const { target, argv, env } = source
    ? await require("./lib/source.js").built({ name, prefix, cache, source })
    : await require("./lib/release.js").released({ name, prefix, cache });
  run([...argv, ...process.argv.slice(2)], {
    ...process.env,
    ...env,
    [`${prefix}_SHIM_TARGET`]: target,
  });
}

main().catch((error) => {
  const hint = error instanceof Failure
    ? error.hint
    : "Check that path, its permissions and the free space, then try again.";
  console.error(`${name}: ${error.message}\n${hint}`);
  process.exit(1);
});
