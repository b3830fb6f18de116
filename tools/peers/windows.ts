/**
 * Wine, and the Windows programs that tests run under it.
 *
 * @module
 */

import { join } from "pathe";
import { sha256Hex } from "../../src/lib/text.ts";
import { ROOT } from "../build.ts";
import { debianRoot, npmArchive, once, run, systemProgram } from "./install.ts";

/** The esbuild that `deno bundle` downloads, and the folder of `DENO_DIR` that it goes in. */
const BUNDLER = { version: "0.25.5", folder: "dl/esbuild-0.25.5-1" };

/** The root folder of a Debian with Wine 10. Deno does not start under Debian 12's Wine 8. */
export function wineRoot(): Promise<string> {
  return debianRoot("wine", "trixie", ["wine", "wine64"]);
}

/**
 * The folder that holds `deno.exe`, at the version that runs this. Its sections are padded to whole
 * pages, which Wine can map. It would otherwise read all 97 MB at every start.
 */
export async function windowsDeno(): Promise<string> {
  const original = join(await npmArchive("@deno/win32-x64", Deno.version.deno), "deno.exe");
  return await once(`windows-deno-${Deno.version.deno}`, async (folder) => {
    Deno.mkdirSync(folder, { recursive: true });
    const objcopy = await systemProgram("objcopy", "binutils");
    await run(objcopy, "--file-alignment=4096", original, join(folder, "deno.exe"));
  });
}

/** A `DENO_DIR` with all that Deno would download on Windows, since Wine gets no network. */
export async function windowsModules(): Promise<string> {
  const locked = await sha256Hex(Deno.readTextFileSync(join(ROOT, "deno.lock")));
  const bundler = await npmArchive("@esbuild/win32-x64", BUNDLER.version);
  return await once(`windows-modules-${locked.slice(0, 8)}`, async (folder) => {
    const flags = ["--frozen", "--os=win32", "--arch=x64", `--config=${join(ROOT, "deno.json")}`];
    await run("env", `DENO_DIR=${folder}`, Deno.execPath(), "install", ...flags);
    Deno.mkdirSync(join(folder, BUNDLER.folder), { recursive: true });
    Deno.copyFileSync(
      join(bundler, "esbuild.exe"),
      join(folder, BUNDLER.folder, "esbuild-win32-x64.exe"),
    );
  });
}
