/**
 * Picks the bundle for a command line, so that each mode loads only what it uses.
 *
 * @module
 */

function bundleFor(argv: readonly string[]): Promise<{ main(argv: string[]): Promise<number> }> {
  if (argv[0] === "--reap") return import("./lib/reaper.entry.ts");
  return import("./cli/commands.entry.ts");
}

Deno.exit(await (await bundleFor(Deno.args)).main(Deno.args));
