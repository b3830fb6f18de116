/**
 * Writes `dist/`: one bundle for each entry, and a launcher for each executable.
 *
 * An entry is an executable's `main.ts` or any `*.entry.ts`. Entries import each other only
 * dynamically and stay separate files, because one bundle would load every mode's `node:` modules
 * at start.
 *
 * ```text
 * papaya-agent   *.js
 * pacerelle-mcp  pacerelle/*.js  prebuilds/   (libsignal looks one folder above its bundle)
 * ```
 *
 * @module
 */

import { cpSync, globSync } from "node:fs";
import { fileURLToPath, pathToFileURL } from "node:url";
import { stop, transform } from "esbuild";
import { basename, dirname, join, normalize, resolve } from "pathe";
import { exists, remove, writeAtomic } from "../src/lib/files.ts";
import { launcherName, launcherScript, thisSystem } from "../src/lib/platform.ts";

export const ROOT: string = resolve(import.meta.dirname!, "..");
export const DIST: string = join(ROOT, "dist");

export type Program = "papaya-agent" | "pacerelle-mcp";

/** Each executable's first module, and the folder of `dist/` that takes its bundles. */
export const PROGRAMS: Readonly<Record<Program, { main: string; folder: string }>> = {
  "papaya-agent": { main: "src/main.ts", folder: "." },
  "pacerelle-mcp": { main: "src/pacerelle/main.ts", folder: "pacerelle" },
};

export const ALL_PROGRAMS = Object.keys(PROGRAMS) as Program[];

/** Runs Deno in the checkout, and throws with its complaint if it fails. */
export async function deno(args: string[]): Promise<void> {
  const { success, stderr } = await new Deno.Command(Deno.execPath(), { args, cwd: ROOT }).output();
  if (!success) throw new Error(`deno ${args[0]} failed:\n${new TextDecoder().decode(stderr)}`);
}

function entriesOf(program: Program): string[] {
  return globSync("src/**/*.entry.ts", { cwd: ROOT }).map(normalize)
    .filter((entry) => entry.startsWith("src/pacerelle/") === (program === "pacerelle-mcp"));
}

/** One run of the bundler makes all of a program's bundles, since starting it costs the most. */
async function bundle(program: Program, into: string): Promise<void> {
  const { main, folder } = PROGRAMS[program];
  const stubs = Deno.makeTempDirSync();
  using cleanup = new DisposableStack();
  cleanup.defer(() => remove(stubs));
  const names = [main, ...entriesOf(program)].map((source) => {
    const name = basename(source).replace(/(\.entry)?\.ts$/, "");
    // The query keeps an entry from being taken for one of the others, which stay external.
    const stub = `export * from "${pathToFileURL(join(ROOT, source))}?own";`;
    if (exists(join(stubs, `${name}.ts`))) throw new Error(`Two entries are named ${name}.`);
    Deno.writeTextFileSync(join(stubs, `${name}.ts`), stub);
    return name;
  });
  const flags = ["--frozen", "--external=*.entry.ts", `--outdir=${join(into, folder)}`];
  await deno(["bundle", ...flags, ...names.map((name) => join(stubs, `${name}.ts`))]);
  await Promise.all(names.map(async (name) => {
    const output = join(into, folder, `${name}.js`);
    const code = Deno.readTextFileSync(output)
      .replace(/import\("(?:[^"]*\/)?([^"/]+)\.entry\.ts"\)/g, 'import("./$1.js")');
    // The minifier inside `deno bundle` drops a `using` whose variable is read once, so that a lock
    // would never be freed.
    Deno.writeTextFileSync(output, (await transform(code, { minify: true, format: "esm" })).code);
  }));
}

/** Where libsignal is unpacked, once a bundle has needed it. */
export function libsignalFolder(): string {
  return resolve(dirname(fileURLToPath(import.meta.resolve("@signalapp/libsignal-client"))), "..");
}

/** Copies libsignal's addon for a system such as `win32-x64`, and returns its folder. */
export function copyAddon(system: string, into: string): string {
  const folder = join("prebuilds", system);
  cpSync(join(libsignalFolder(), folder), join(into, folder), { recursive: true });
  return join(into, folder);
}

export async function build(
  programs: readonly Program[] = ALL_PROGRAMS,
  into = DIST,
): Promise<void> {
  remove(into);
  for (const program of programs) await bundle(program, into);
  await stop();
  for (const program of programs) {
    const script = launcherScript(Deno.execPath(), join(PROGRAMS[program].folder, "main.js"));
    writeAtomic(join(into, launcherName(program)), script, { mode: 0o755 });
  }
  if (programs.includes("pacerelle-mcp")) copyAddon(thisSystem(), into);
}

if (import.meta.main) await build();
