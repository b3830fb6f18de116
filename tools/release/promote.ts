/**
 * `deno task promote`: makes this checkout's version the `latest` on GitHub and on npm, once all
 * that it consists of can be fetched by someone who is not signed in.
 *
 * A maintainer runs it, because npm's trusted publishing does not cover `npm dist-tag`.
 *
 * @module
 */

import { isDeepStrictEqual } from "node:util";
import { join } from "pathe";
import {
  downloadAsset,
  downloadText,
  MIRROR,
  taggedRelease,
} from "../../src/install/download.entry.ts";
import { assetName, type Release, RELEASE_FILE, RELEASES_URL } from "../../src/install/releases.ts";
import { messageOf, UserError } from "../../src/lib/errors.ts";
import { readText, remove } from "../../src/lib/files.ts";
import { prepareNetwork } from "../../src/lib/network.ts";
import { thisSystem } from "../../src/lib/platform.ts";
import { capture, requireProgram } from "../../src/lib/process.ts";
import { VERSION } from "../../src/lib/self.ts";
import { oneLine } from "../../src/lib/text.ts";
import type { World } from "../../src/lib/world.ts";
import { ALL_PROGRAMS, type Program } from "../build.ts";
import { checksumsOf } from "./assets.ts";
import { packageRelease, REPOSITORY } from "./npm_packages.ts";
import { script } from "./script.ts";
import { SYSTEMS } from "./systems.ts";
import { TRIALS } from "./trials.ts";

function refusal(message: string): UserError {
  return new UserError(message, { hint: "Nothing was promoted." });
}

/** Both forms of every binary, as `update` fetches them. This system's must also work. */
async function checkBinaries(world: World, release: Release, scratch: string): Promise<void> {
  if (await downloadText(world, `download/v${VERSION}/SHA256SUMS`) !== checksumsOf(release)) {
    throw refusal(`SHA256SUMS does not agree with ${RELEASE_FILE}.`);
  }
  for (const program of ALL_PROGRAMS) {
    for (const system of Object.keys(SYSTEMS)) {
      const name = assetName(program, system);
      const path = join(scratch, name);
      Deno.writeTextFileSync(path, "", { mode: 0o755 });
      for (const asset of [name, `${name}.gz`]) await downloadAsset(world, release, asset, path);
      if (system === thisSystem()) {
        await TRIALS[program](path).catch((cause) => {
          throw refusal(`${name} does not work: ${messageOf(cause)}`);
        });
      }
      remove(path);
      world.stdout.line(
        `${name} matches its checksum${system === thisSystem() ? ", and works" : ""}.`,
      );
    }
  }
}

async function checkPackage(
  { env, stdout }: World,
  release: Release,
  name: Program,
  scratch: string,
): Promise<void> {
  const spec = `${name}@${VERSION}`;
  // Without the maintainer's settings, and so without their token.
  const anonymous = [`--userconfig=${join(scratch, "npmrc")}`, `--cache=${join(scratch, "cache")}`];
  const { exitCode, stderr } = await capture({
    argv: ["npm", "install", ...anonymous, `--prefix=${scratch}`, "--ignore-scripts", spec],
    cwd: scratch,
    env,
    timeoutMs: 120_000,
  });
  if (exitCode !== 0) throw refusal(`npm could not fetch ${spec}: ${oneLine(stderr, 300)}`);
  const packed = JSON.parse(readText(join(scratch, "node_modules", name, RELEASE_FILE)) ?? "{}");
  if (!isDeepStrictEqual(packed, packageRelease(name, release))) {
    throw refusal(`${spec} was packed for other binaries than the release has.`);
  }
  stdout.line(`${spec} names those binaries.`);
}

/** On the maintainer's terminal, where npm asks for a second factor. */
async function change({ env, cwd }: World, program: string, ...args: string[]): Promise<void> {
  const command = new Deno.Command(requireProgram(program, env, cwd), { args });
  if ((await command.spawn().status).success) return;
  throw new UserError(`${program} ${args.join(" ")} failed.`, {
    hint: "The steps before it took effect. Correct that, then run this again.",
  });
}

await script({
  check: { help: "Only download and check" },
  from: { value: "URL", help: "Where the releases are; by default on GitHub" },
}, async ({ check, from = RELEASES_URL }, given) => {
  if (!check && VERSION.includes("-")) throw refusal(`${VERSION} is a pre-release.`);
  // A mirror that the maintainer uses says nothing of what others will get.
  const world = { ...given, env: { ...given.env, [MIRROR]: from } };
  prepareNetwork(world.env);
  using cleanup = new DisposableStack();
  const scratch = cleanup.adopt(Deno.makeTempDirSync(), remove);
  const release = await taggedRelease(world, VERSION);
  if (release.version !== VERSION) throw refusal(`Release v${VERSION} holds ${release.version}.`);
  await checkBinaries(world, release, scratch);
  for (const name of ALL_PROGRAMS) await checkPackage(world, release, name, scratch);
  if (check) return;

  const flags = [`--repo=${REPOSITORY}`, "--prerelease=false", "--latest"];
  await change(world, "gh", "release", "edit", `v${VERSION}`, ...flags);
  for (const name of ALL_PROGRAMS) {
    await change(world, "npm", "dist-tag", "add", `${name}@${VERSION}`, "latest");
  }
  world.stdout.line(`${VERSION} is now the latest.`);
});
