/**
 * Picks the bundle for a command line, so that each mode loads only what it uses.
 *
 * @module
 */

/** Someone is waiting on each of these, unless it only asks for help. */
const RUN_BY_HOSTS =
  /^(?!.* (-h|--help) )(mcp passthrough|guard|context|hooks (run|stop)|inbox hook) /;

function bundleFor(argv: readonly string[]): Promise<{ main(argv: string[]): Promise<number> }> {
  if (argv[0] === "--reap") return import("./lib/reaper.entry.ts");
  const forHost = RUN_BY_HOSTS.test(`${argv.join(" ")} `);
  if (forHost) return import("./cli/hooks.entry.ts");
  return import("./cli/commands.entry.ts");
}

try {
  // Bundles are loaded as they are needed, so an install must not delete a build that is locked.
  if (!Deno.build.standalone) Deno.openSync(import.meta.filename!).tryLockSync(false);
} catch {
  // A file system without locks can still run us.
}

Deno.exit(await (await bundleFor(Deno.args)).main(Deno.args));
