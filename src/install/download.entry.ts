/**
 * Fetches releases for `update`.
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

const MIRROR = "PAPAYA_AGENT_RELEASE_URL";
const STALL_MS = 30_000;
const MOST_RELEASE_FILE_BYTES = 2 ** 20;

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

export async function latestRelease(world: World): Promise<Release> {
  const chunks: BlobPart[] = [];
  const take = (chunk: Uint8Array): void => void chunks.push(chunk.slice());
  const path = `latest/download/${RELEASE_FILE}`;
  await transfer(world, { path, mostBytes: MOST_RELEASE_FILE_BYTES, take });
  const release = releaseSchema.safeParse(tryParse(await new Blob(chunks).text())).data;
  if (!release) throw failure(`The latest ${RELEASE_FILE} does not describe a release.`);
  return release;
}

/** Writes this machine's binary into the file at `into`, and throws unless it is the one listed. */
export async function downloadBinary(world: World, release: Release, into: string): Promise<void> {
  const name = assetName(PROGRAM, thisSystem());
  const expected = release.files[name];
  if (!expected) throw failure(`Release ${release.version} has no ${name}.`);
  const hash = createHash("sha256");
  using file = Deno.openSync(into, { write: true });
  await transfer(world, {
    path: `download/v${release.version}/${name}.gz`,
    mostBytes: expected.size,
    take(chunk) {
      hash.update(chunk);
      writeAll(file, chunk);
    },
  });
  if (hash.digest("hex") !== expected.sha256) throw failure(`${name} does not match its checksum.`);
}
