/**
 * Fetches releases for `update`, and for the check before one is promoted.
 *
 * @module
 */

import { createHash } from "node:crypto";
import { checkedAddress } from "../lib/address.ts";
import { variable } from "../lib/env.ts";
import { isUserError, UserError } from "../lib/errors.ts";
import { writeAll } from "../lib/files.ts";
import { tryParse } from "../lib/json.ts";
import { thisSystem } from "../lib/platform.ts";
import { PROGRAM } from "../lib/self.ts";
import { whyUnreachable } from "../lib/unreachable.ts";
import type { World } from "../lib/world.ts";
import { assetName, type Release, RELEASE_FILE, RELEASES_URL, releaseSchema } from "./releases.ts";

export const MIRROR = "PAPAYA_AGENT_RELEASE_URL";
const STALL_MS = 30_000;
const MOST_TEXT_BYTES = 2 ** 20;

function failure(message: string): UserError {
  return new UserError(message, { hint: `Nothing was changed. Try again, or check ${MIRROR}.` });
}

interface Transfer {
  path: string;
  mostBytes: number;
  take(chunk: Uint8Array): void;
}

/** A slow transfer may take any time, but not a stalled one. A `.gz` file is unpacked. */
async function transfer(world: World, { path, mostBytes, take }: Transfer): Promise<void> {
  const base = variable(world.env, MIRROR) ?? RELEASES_URL;
  const url = `${checkedAddress(MIRROR, base, "http", "mirror.example/releases")}/${path}`;
  const stalled = new AbortController();
  const watch = (): () => void =>
    world.clock.after(STALL_MS, () => stalled.abort(new Error("the transfer stalled")));
  let stopWatching = watch();
  try {
    const response = await fetch(url, { signal: AbortSignal.any([stalled.signal, world.signal]) });
    if (!response.ok || !response.body) throw failure(`${url} answered ${response.status}.`);
    if (url.startsWith("https:") && !response.url.startsWith("https:")) {
      throw failure(`${url} redirects to an address that is not encrypted.`);
    }
    const { body } = response;
    let bytes = 0;
    for await (
      const chunk of path.endsWith(".gz") ? body.pipeThrough(new DecompressionStream("gzip")) : body
    ) {
      if ((bytes += chunk.length) > mostBytes) throw failure(`${url} is larger than it should be.`);
      take(chunk);
      stopWatching();
      stopWatching = watch();
    }
  } catch (error) {
    if (isUserError(error)) throw error;
    const { message, hint } = whyUnreachable(url, error);
    throw new UserError(message.replace("Could not reach", "Could not download"), { hint });
  } finally {
    stopWatching();
  }
}

/** A small file, by its path below the releases' address. */
export async function downloadText(world: World, path: string): Promise<string> {
  const chunks: BlobPart[] = [];
  const take = (chunk: Uint8Array): void => void chunks.push(chunk.slice());
  await transfer(world, { path, mostBytes: MOST_TEXT_BYTES, take });
  return await new Blob(chunks).text();
}

async function releaseIn(world: World, folder: string): Promise<Release> {
  const path = `${folder}/${RELEASE_FILE}`;
  const release = releaseSchema.safeParse(tryParse(await downloadText(world, path))).data;
  if (!release) throw failure(`${path} does not describe a release.`);
  return release;
}

/** The one that was last promoted. GitHub never counts a pre-release as the latest. */
export function latestRelease(world: World): Promise<Release> {
  return releaseIn(world, "latest/download");
}

export function taggedRelease(world: World, version: string): Promise<Release> {
  return releaseIn(world, `download/v${version}`);
}

/** Writes a binary, or what its `.gz` holds, into the file `into`. Throws unless it is as listed. */
export async function downloadAsset(
  world: World,
  release: Release,
  asset: string,
  into: string,
): Promise<void> {
  const name = asset.replace(/\.gz$/, "");
  const expected = release.files[name];
  if (!expected) throw failure(`Release ${release.version} has no ${name}.`);
  const hash = createHash("sha256");
  using file = Deno.openSync(into, { write: true, truncate: true });
  await transfer(world, {
    path: `download/v${release.version}/${asset}`,
    mostBytes: expected.size,
    take(chunk) {
      hash.update(chunk);
      writeAll(file, chunk);
    },
  });
  if (hash.digest("hex") !== expected.sha256) throw failure(`${name} does not match its checksum.`);
}

export function downloadOwnBinary(world: World, release: Release, into: string): Promise<void> {
  return downloadAsset(world, release, `${assetName(PROGRAM, thisSystem())}.gz`, into);
}
