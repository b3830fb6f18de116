/**
 * Warms a job's caches from the person's.
 *
 * The job gets folders of its own, filled with links to what the person has, which it can only
 * read. So it builds offline and at once, and nothing that it adds reaches the person.
 *
 * @module
 */

import { sleep, systemClock } from "../../lib/clock.ts";
import type { Env } from "../../lib/env.ts";
import { readText, writeAtomic } from "../../lib/files.ts";
import { dirname, existingPath, join, splitPathList } from "../../lib/paths.ts";
import { isLinkFree, lstat } from "../../lib/tree.ts";
import { entriesOf, makeFolder, overlay } from "./folders.ts";
import type { ProjectFiles } from "./project.ts";
import { toolFolder } from "./toolchains.ts";

const CACHES = Deno.build.os === "darwin" ? "Library/Caches" : ".cache";

/** The wheels that build a Python project, which no lockfile lists. */
const BUILD_TOOLS =
  /^(setuptools.*|wheel|hatch.+|editables|packaging|pathspec|pluggy|trove_classifiers|.+_(core|backend|build))$/;

export interface CacheSetting {
  /** The person's variables. */
  readonly env: Env;
  readonly jobHome: string;
  readonly project: ProjectFiles;
  /** Whether the job may reach any host. */
  readonly online: boolean;
  /** Whether the project is a worktree, and not the person's own files. */
  readonly isCopy: boolean;
}

export interface WarmCaches {
  readonly readable: string[];
  readonly variables: Record<string, string>;
}

/** What to do with an entry, given its path within the cache. */
type Rule = (subpath: string, isFolder: boolean) => "link" | "copy" | "enter" | "skip";

const linkAtDepth = (depth: number): Rule => (subpath, isFolder) =>
  subpath.split("/").length >= depth ? "link" : isFolder ? "enter" : "skip";

/** Adds to `target`, a true folder, what it lacks of `source`. */
async function seed(source: string, target: string, rule: Rule, subpath = ""): Promise<void> {
  const theirs = entriesOf(source);
  const ours = new Map(entriesOf(target).map((entry) => [entry.name, entry]));
  for (const { name, isDirectory, isFile } of theirs) {
    const [from, to] = [`${source}/${name}`, `${target}/${name}`];
    const action = rule(subpath + name, isDirectory);
    const isNew = !ours.delete(name);
    if (action === "enter") await seed(from, makeFolder(target, name), rule, `${subpath}${name}/`);
    else if (isNew && action === "copy" && isFile) await Deno.copyFile(from, to).catch(() => {});
    else if (isNew && action !== "skip") Deno.symlinkSync(from, to);
  }
  // A link to what the person's tool has since dropped would keep the job's from storing it again.
  for (const { name, isSymlink } of ours.values()) {
    if (isSymlink && !existingPath(join(target, name))) Deno.removeSync(join(target, name));
  }
  // A large cache must not hold up the renewal of leases.
  if (theirs.length > 20) await sleep(systemClock, 0);
}

/** Seeds `subpath` in the job's home from `folder`, and returns what the job must be able to read. */
async function share(
  folder: string,
  jobHome: string,
  subpath: string,
  rule: Rule,
): Promise<string[]> {
  const source = existingPath(folder);
  if (source) await seed(source, makeFolder(jobHome, subpath), rule);
  return source ? [source] : [];
}

async function go({ env, jobHome, online }: CacheSetting): Promise<WarmCaches> {
  const builds = `${CACHES}/go-build`;
  const readable = await share(toolFolder(env, builds, "GOCACHE"), jobHome, builds, linkAtDepth(2));
  const workspace = toolFolder(
    { ...env, GOPATH: splitPathList(env.GOPATH ?? "")[0] },
    "go",
    "GOPATH",
  );
  const modules = existingPath(env.GOMODCACHE || join(workspace, "pkg/mod"));
  if (!modules) return { readable, variables: {} };
  if (!online) return { readable: [...readable, modules], variables: { GOMODCACHE: modules } };
  // A module's path is part of its build's key, so it moves only for a job that could download.
  const { pathToFileURL } = await import("node:url");
  const downloads = pathToFileURL(join(modules, "cache/download"));
  const proxy = env.GOPROXY?.includes("@") ? undefined : env.GOPROXY;
  return {
    readable: [...readable, modules],
    variables: { GOPROXY: `${downloads},${proxy || "https://proxy.golang.org,direct"}` },
  };
}

async function cargo({ env, jobHome }: CacheSetting): Promise<WarmCaches> {
  const parts: Record<string, Rule> = {
    // Cargo rewrites an index's files in place.
    "registry/index": (subpath, isFolder) =>
      subpath.endsWith("/.git") ? "link" : isFolder ? "enter" : "copy",
    "registry/cache": linkAtDepth(2),
    "registry/src": linkAtDepth(2),
    "git/db": linkAtDepth(1),
    "git/checkouts": linkAtDepth(2),
  };
  const theirs = toolFolder(env, ".cargo", "CARGO_HOME");
  const readable = [];
  for (const [part, rule] of Object.entries(parts)) {
    readable.push(...await share(join(theirs, part), jobHome, `.cargo/${part}`, rule));
  }
  return { readable, variables: {} };
}

async function maven({ env, jobHome }: CacheSetting): Promise<WarmCaches> {
  const settings = readText(toolFolder(env, ".m2/settings.xml", ""))?.replace(/<!--.*?-->/gs, "");
  const chosen = /<localRepository>\s*(\/[^<]*?)\s*</.exec(settings ?? "")?.[1];
  const rule: Rule = (subpath, isFolder) => {
    if (isFolder) return "enter";
    // Without the record of its origin, an artifact serves whichever mirror the person uses.
    if (/(_remote\.repositories|\.lastUpdated|\.sha1|\.md5|\.lock)$/.test(subpath)) return "skip";
    return /-SNAPSHOT\/|\.(xml|properties)$/.test(subpath) ? "copy" : "link";
  };
  const theirs = chosen ?? toolFolder(env, ".m2/repository", "");
  return { readable: await share(theirs, jobHome, ".m2/repository", rule), variables: {} };
}

/** npm's cache is too large to link whole, but it finds a locked package by its hash alone. */
function npm({ env, jobHome, project }: CacheSetting): WarmCaches {
  const content = "_cacache/content-v2/sha512";
  const theirs = existingPath(join(toolFolder(env, ".npm", "npm_config_cache"), content));
  if (!theirs) return { readable: [], variables: {} };
  for (const lockfile of project("package-lock.json")) {
    for (const [, hash] of (readText(lockfile) ?? "").matchAll(/"sha512-([\w+/]{86}==)"/g)) {
      const hex = Uint8Array.from(atob(hash!), (byte) => byte.charCodeAt(0)).toHex();
      const subpath = `${hex.slice(0, 2)}/${hex.slice(2, 4)}/${hex.slice(4)}`;
      if (lstat(join(theirs, subpath))) {
        overlay(jobHome, `.npm/${content}/${subpath}`, join(theirs, subpath));
      }
    }
  }
  return { readable: [theirs], variables: {} };
}

/**
 * pnpm empties a `node_modules` that came from another store, which with no network leaves the job
 * with nothing. So a worktree's copy is marked as coming from the job's own.
 */
function pnpm({ jobHome, project, online, isCopy }: CacheSetting): WarmCaches {
  const store = join(jobHome, ".pnpm-store");
  for (const lockfile of isCopy ? project("pnpm-lock.yaml") : []) {
    const path = join(dirname(lockfile), "node_modules/.modules.yaml");
    if (!isLinkFree(path) || !lstat(path)?.isFile) continue;
    // It is YAML or JSON, by pnpm's version.
    const marked = readText(path)!.replace(
      /^(\s*"?storeDir"?: ).*\/(v\d+)['"]?/m,
      (_, key, version) => key + JSON.stringify(join(store, version)),
    );
    writeAtomic(path, marked, { durable: false });
  }
  const settings = {
    store_dir: store,
    ...!online && { fetch_retries: "0", verify_deps_before_run: "false" },
  };
  // Its variables have had their own prefix since version 11.
  const variables = Object.entries(settings)
    .flatMap(([name, value]) => [[`npm_config_${name}`, value], [`pnpm_config_${name}`, value]]);
  return { readable: [], variables: Object.fromEntries(variables) };
}

/** Whether the project needs an unpacked wheel, given that wheel's folder. */
function wheelsFor(project: ProjectFiles): (wheel: string) => boolean {
  const wordsIn = (...names: string[]): Set<string> =>
    new Set(
      project(...names).flatMap((path) =>
        readText(path)?.toLowerCase().replaceAll("-", "_").match(/[\w.]+/g) ?? []
      ),
    );
  const [locked, named] = [wordsIn("uv.lock"), wordsIn("pyproject.toml", "requirements.txt")];
  return (wheel) =>
    entriesOf(wheel).some((entry) => {
      const [, name = "", version = ""] = /^(.+)-(.+)\.dist-info$/.exec(entry.name.toLowerCase()) ??
        [];
      return BUILD_TOOLS.test(name) || (locked.has(name) ? locked.has(version) : named.has(name));
    });
}

async function python({ env, jobHome, project, online }: CacheSetting): Promise<WarmCaches> {
  const files: Rule = (subpath, isFolder) =>
    /\.(lock|git|gitignore)$/.test(subpath)
      ? "skip"
      : isFolder && !subpath.endsWith("/src")
      ? "enter"
      : "link";
  const uv = toolFolder(env, ".cache/uv", "UV_CACHE_DIR");
  const isNeeded = wheelsFor(project);
  const readable = [];
  for (const { name } of entriesOf(uv)) {
    if (!/^(archive|wheels|simple|sdists)-v\d+$/.test(name)) continue;
    // uv follows no link to a folder, and every file of every wheel would be too many.
    const wheels: Rule = (subpath, isFolder) =>
      !isFolder
        ? "link"
        : subpath.includes("/") || isNeeded(join(uv, name, subpath))
        ? "enter"
        : "skip";
    const rule = name.startsWith("archive") ? wheels : files;
    readable.push(...await share(join(uv, name), jobHome, `.cache/uv/${name}`, rule));
  }
  const wheels = join(toolFolder(env, `${CACHES}/pip`, "PIP_CACHE_DIR"), "wheels");
  readable.push(...await share(wheels, jobHome, `${CACHES}/pip/wheels`, files));
  // uv asks its index before it believes its cache, unless it is told not to.
  return { readable, variables: { UV_LINK_MODE: "copy", ...!online && { UV_OFFLINE: "1" } } };
}

/** The files that show a project to use a tool, and what warms that tool. */
const TOOLS: [string[], (setting: CacheSetting) => WarmCaches | Promise<WarmCaches>][] = [
  [["go.mod"], go],
  [["Cargo.toml"], cargo],
  [["pom.xml"], maven],
  [["package-lock.json"], npm],
  [["pnpm-lock.yaml"], pnpm],
  [["pyproject.toml", "requirements.txt", "setup.py"], python],
];

export async function warmCaches(setting: CacheSetting): Promise<WarmCaches> {
  const warm: WarmCaches = { readable: [], variables: {} };
  for (const [markers, warmUp] of TOOLS) {
    if (setting.project(...markers).length === 0) continue;
    const { readable, variables } = await warmUp(setting);
    warm.readable.push(...readable);
    Object.assign(warm.variables, variables);
  }
  return warm;
}
