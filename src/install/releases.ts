/**
 * Where releases are, and what one holds. The paths are GitHub's, and a mirror copies them:
 *
 * ```text
 * latest/download/release.json
 * download/v1.2.3/papaya-agent-linux-x64.gz
 * ```
 *
 * @module
 */

import * as z from "zod/mini";
import manifest from "../../deno.json" with { type: "json" };
import { binaryName } from "../lib/platform.ts";
import { isVersion } from "./versions.ts";

export const RELEASES_URL: string = manifest.releases;
export const RELEASE_FILE = "release.json";

/** Installed programs read this from every later release, so it may only gain fields. */
export const releaseSchema = z.object({
  format: z.literal(1),
  version: z.string().check(z.refine(isVersion)),
  /** By asset name. Both figures are of the binary, not of its `.gz`. */
  files: z.record(z.string(), z.object({ sha256: z.string(), size: z.int() })),
});

export type Release = z.infer<typeof releaseSchema>;

export function assetName(program: string, system: string): string {
  return binaryName(`${program}-${system}`, system);
}
