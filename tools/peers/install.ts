/**
 * Installs outside programs on first use, into a cache that every checkout shares.
 *
 * Each goes in a folder named for its version, under a lock, and counts as installed only once its
 * installer has succeeded: an interrupted install is simply run again.
 *
 * @module
 */

import { globSync } from "node:fs";
import { join, relative } from "pathe";
import { variable } from "../../src/lib/env.ts";
import { UserError } from "../../src/lib/errors.ts";
import { readText, remove, writeAtomic } from "../../src/lib/files.ts";
import { lock } from "../../src/lib/lock.ts";
import { findProgram, userHome } from "../../src/lib/platform.ts";
import { capture } from "../../src/lib/process.ts";
import { slug } from "../../src/lib/text.ts";

const PATIENCE_MS = 15 * 60_000;
const SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin";
const env = Deno.env.toObject();

export const CACHE: string = variable(env, "PAPAYA_PEERS_CACHE") ??
  join(userHome(env), ".cache", "papaya-agent-peers");

/** Runs an installer, and throws with its output if it fails. */
export async function run(...argv: string[]): Promise<void> {
  const done = await capture({ argv, cwd: CACHE, env, timeoutMs: PATIENCE_MS });
  if (done.exitCode === 0) return;
  throw new UserError(`${argv.join(" ")} failed:\n${done.stdout}${done.stderr}`, {
    hint: "Check that its registry can be reached, then try again.",
  });
}

function turnAt(name: string): Promise<Disposable> {
  return lock(join(CACHE, `${name}.lock`), { timeoutMs: PATIENCE_MS });
}

/** Returns the folder `name` in the cache, which `install` fills if this is its first use. */
export async function once(
  name: string,
  install: (folder: string) => Promise<void>,
): Promise<string> {
  const folder = join(CACHE, name);
  const marker = join(folder, ".installed");
  using _turn = await turnAt(name);
  if (readText(marker) === undefined) {
    console.error(`Installing ${name} into ${CACHE}`);
    await install(folder);
    writeAtomic(marker, "");
  }
  return folder;
}

/** Returns the `node_modules` folder that holds the package. No install script is run. */
export async function npmPackage(name: string, version: string): Promise<string> {
  const folder = await once(
    `npm-${slug(name)}-${version}`,
    (folder) => run("npm", "install", "--ignore-scripts", "--prefix", folder, `${name}@${version}`),
  );
  return join(folder, "node_modules");
}

/** Returns the files of a package that is for another system, which `npm install` would refuse. */
export function npmArchive(name: string, version: string): Promise<string> {
  return once(`npm-${slug(name)}-${version}`, async (folder) => {
    remove(folder);
    Deno.mkdirSync(folder);
    await run("npm", "pack", "--pack-destination", folder, `${name}@${version}`);
    const archive = join(folder, globSync("*.tgz", { cwd: folder })[0]!);
    // GNU tar takes the drive of a Windows path for a host.
    await run(
      "tar",
      "-xzf",
      relative(CACHE, archive),
      "-C",
      relative(CACHE, folder),
      "--strip-components=1",
    );
    remove(archive);
  });
}

export interface PypiOptions {
  /** The interpreter that makes the virtual environment. @default "python3" */
  python?: string;
  /** The environment's name in the cache, less the version. @default "pypi-<name>" */
  label?: string;
}

/** Returns the `bin` folder of a virtual environment that holds the package. */
export async function pypiPackage(
  name: string,
  version: string,
  { python = "python3", label = `pypi-${slug(name)}` }: PypiOptions = {},
): Promise<string> {
  const folder = await once(`${label}-${version}`, async (folder) => {
    await run(python, "-m", "venv", folder);
    await run(join(folder, "bin", "python"), "-m", "pip", "install", `${name}==${version}`);
  });
  return join(folder, "bin");
}

/** Returns the `bin` folder of a conda-forge package. Needs `micromamba`. */
export async function condaPackage(name: string, version: string): Promise<string> {
  const channel = ["--override-channels", "-c", "conda-forge"];
  const folder = await once(
    `conda-${name}-${version}`,
    (folder) => run("micromamba", "create", "-y", "-p", folder, ...channel, `${name}=${version}`),
  );
  return join(folder, "bin");
}

/** Installs a Debian package, unless `isThere`. */
export async function debianPackage(name: string, isThere: () => unknown): Promise<void> {
  using _turn = await turnAt("apt");
  if (isThere()) return;
  console.error(`Installing the Debian package ${name}`);
  const apt = Deno.uid() === 0 ? ["apt-get"] : ["sudo", "-n", "apt-get"];
  await run(...apt, "update");
  await run(...apt, "install", "-y", "--no-install-recommends", name);
}

/** Returns the path of a system program, after installing its Debian package if it is missing. */
export async function systemProgram(program: string, packageName = program): Promise<string> {
  const find = (): string | undefined => findProgram(program, { PATH: SYSTEM_PATH }, "/");
  await debianPackage(packageName, find);
  return find()!;
}

/** Returns the root folder of a minimal Debian `suite` that holds `packages`. Needs root. */
export function debianRoot(name: string, suite: string, packages: string[]): Promise<string> {
  return once(`debian-${suite}-${name}`, async (folder) => {
    remove(folder);
    const debootstrap = await systemProgram("debootstrap");
    // With a mount namespace of its own, an interrupted run leaves nothing mounted.
    await run("unshare", "--mount", debootstrap, "--variant=minbase", suite, folder);
    // debootstrap copies the resolver's settings, but not the names that this machine knows.
    Deno.copyFileSync("/etc/hosts", join(folder, "etc/hosts"));
    const apt = ["chroot", folder, "apt-get", "-o", "Dpkg::Options::=--force-unsafe-io"];
    await run(...apt, "install", "-y", "--no-install-recommends", ...packages);
    await run(...apt, "clean");
  });
}
