/**
 * Writes `dist/`: one bundle for each entry, and a launcher for each executable.
 *
 * An entry is an executable's `main.ts` or any `*.entry.ts`. Entries import each other only
 * dynamically and stay separate files, because one bundle would load every mode's `node:` modules
 * at start.
 *
 * @module
 */

import { globSync } from "node:fs";
import { basename, dirname, join, resolve } from "pathe";
import { quote } from "shlex";
import { remove, writeAtomic } from "../src/lib/files.ts";

export const ROOT: string = resolve(import.meta.dirname!, "..");
export const DIST: string = join(ROOT, "dist");

/** Each executable's source, and the bundle that it starts from. */
export const EXECUTABLES: Readonly<Record<string, { source: string; bundle: string }>> = {
  "papaya-agent": { source: "src/main.ts", bundle: "main.js" },
};

/** A script that runs `bundle`, which lies beside it, with the Deno at `deno`. */
export function launcher(deno: string, bundle: string): string {
  return [
    "#!/bin/sh",
    `self=$0; [ -L "$self" ] && self=$(readlink -f "$self")`,
    `case $self in */*) ;; *) self=./$self ;; esac`,
    `exec ${quote(deno)} run -A -q --no-config --no-lock --no-npm --no-code-cache ` +
    `"\${self%/*}/${bundle}" "$@"`,
    "",
  ].join("\n");
}

async function bundle(source: string, name: string, entries: string[]): Promise<void> {
  const externals = entries.filter((entry) => entry !== source).map((entry) =>
    `--external=*/${basename(entry)}`
  );
  const output = join(DIST, name);
  const { success, stderr } = await new Deno.Command(Deno.execPath(), {
    args: ["bundle", "--frozen", "--minify", ...externals, `--output=${output}`, source],
    cwd: ROOT,
  }).output();
  if (!success) throw new Error(`Could not bundle ${source}:\n${new TextDecoder().decode(stderr)}`);
  const code = Deno.readTextFileSync(output)
    .replace(/import\("(?:[^"]*\/)?([^"/]+)\.entry\.ts"\)/g, 'import("./$1.js")');
  Deno.writeTextFileSync(output, code);
}

export async function build(): Promise<void> {
  const sources = new Map(Object.values(EXECUTABLES).map((each) => [each.bundle, each.source]));
  const entries = globSync("src/**/*.entry.ts", { cwd: ROOT });
  for (const source of entries) {
    const name = `${basename(source, ".entry.ts")}.js`;
    if (sources.has(name)) {
      throw new Error(`Two entries would become ${name} (${dirname(source)}).`);
    }
    sources.set(name, source);
  }
  remove(DIST);
  Deno.mkdirSync(DIST);
  // The first alone, since it may have to fetch the bundler.
  const [first, ...rest] = Array.from(
    sources,
    ([name, source]) => () => bundle(source, name, entries),
  );
  await first!();
  await Promise.all(rest.map((start) => start()));
  for (const [name, each] of Object.entries(EXECUTABLES)) {
    writeAtomic(join(DIST, name), launcher(Deno.execPath(), each.bundle), { mode: 0o755 });
  }
}

if (import.meta.main) await build();
