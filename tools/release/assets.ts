/**
 * The files of a GitHub release: each binary, its `.gz` for the npm packages and `update`,
 * `SHA256SUMS` for people and `release.json` for programs.
 *
 * @module
 */

import { createHash } from "node:crypto";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { join } from "pathe";
import { assetName, type Release, RELEASE_FILE } from "../../src/install/releases.ts";
import { exists, remove, writeAtomic } from "../../src/lib/files.ts";
import { VERSION } from "../../src/lib/self.ts";
import { ALL_PROGRAMS, libsignalFolder } from "../build.ts";
import { binaryPath, SYSTEMS } from "./systems.ts";

/** In the form that `sha256sum --check` reads. */
export function checksumsOf({ files }: Release): string {
  return Object.entries(files).map(([name, { sha256 }]) => `${sha256}  ${name}\n`).join("");
}

/** Fills `<folder>/assets` from whichever binaries are in `folder`. */
export async function writeAssets(folder: string, version = VERSION): Promise<Release> {
  const assets = join(folder, "assets");
  const write = (name: string, content: string | Uint8Array, mode = 0o644): void =>
    writeAtomic(join(assets, name), content, { mode, durable: false });
  const release: Release = { format: 1, version, files: {} };
  remove(assets);
  for (const program of ALL_PROGRAMS) {
    for (const system of Object.keys(SYSTEMS)) {
      const path = binaryPath(folder, program, system);
      if (!exists(path)) continue;
      const [name, bytes] = [assetName(program, system), Deno.readFileSync(path)];
      const sha256 = createHash("sha256").update(bytes).digest("hex");
      release.files[name] = { sha256, size: bytes.length };
      write(name, bytes, 0o755);
      write(`${name}.gz`, await promisify(gzip)(bytes));
    }
  }
  write("SHA256SUMS", checksumsOf(release));
  write(RELEASE_FILE, `${JSON.stringify(release, null, 2)}\n`);
  // The AGPL's text, and the notices of all that libsignal contains, must go with the binary.
  const notices = Deno.readFileSync(join(libsignalFolder(), "dist", "acknowledgments.md"));
  write("pacerelle-mcp-NOTICES.md", notices);
  return release;
}
