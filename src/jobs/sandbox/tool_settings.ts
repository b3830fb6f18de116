/**
 * Copies the person's settings for their tools into a job's home: only the keys named here, since
 * the same files hold credentials.
 *
 * @module
 */

import { parse, stringify } from "smol-toml";
import type { SandboxPolicy } from "../../hosts/runner/sandbox.ts";
import type { Env } from "../../lib/env.ts";
import { readText } from "../../lib/files.ts";
import { isRecord } from "../../lib/json.ts";
import { resolve } from "../../lib/paths.ts";
import { expandPath, findProgram } from "../../lib/platform.ts";
import { capture } from "../../lib/process.ts";
import {
  cleanFilterSettings,
  configEntry,
  LIST_SETTINGS,
  parseSettings,
  type Setting,
  valueOf,
} from "../worktrees/git_config.ts";
import { clearPath } from "./folders.ts";
import { toolFolder } from "./toolchains.ts";

const GIT_KEYS =
  /^(user\.(name|email)|core\.(autocrlf|eol|safecrlf|whitespace)|init\.defaultbranch|merge\.conflictstyle|pull\.(rebase|ff)|safe\.directory|filter\.lfs\.\w+)$/;
const NPM_KEYS = /^\s*((@[\w.-]+:)?registry|ignore-scripts|legacy-peer-deps|save-exact)\s*=/;
const CARGO_KEYS =
  /^(alias|profile|source|target|build\.(jobs|rustflags)|registries\.[^.]+\.index)$/;
const MISE_KEYS = /^(tools|settings\.idiomatic_version_file_enable_tools)$/;

/** Whether `text` holds an address with a name or password in it. */
export function hasLogin(text: string): boolean {
  return /:\/\/[^/\s]*@/.test(text);
}

/** What `go env -w` has stored, which Go reads as if it were variables. */
export function goSettings(env: Env): Env {
  const usual = Deno.build.os === "darwin" ? "Library/Application Support" : ".config";
  const text = readText(toolFolder(env, `${usual}/go/env`, "GOENV")) ?? "";
  return Object.fromEntries([...text.matchAll(/^(\w+)=(.*)$/gm)].map((line) => line.slice(1)));
}

function keptKeys(table: Record<string, unknown>, keys: RegExp, above = ""): object {
  return Object.fromEntries(
    Object.entries(table).flatMap(([key, value]): [string, unknown][] => {
      if (keys.test(above + key)) return hasLogin(JSON.stringify(value)) ? [] : [[key, value]];
      const inner = isRecord(value) ? keptKeys(value, keys, `${above}${key}.`) : {};
      return Object.keys(inner).length ? [[key, inner]] : [];
    }),
  );
}

function keptToml(path: string, keys: RegExp): string {
  try {
    return stringify(keptKeys(parse(readText(path) ?? ""), keys));
  } catch {
    // The tool itself would refuse that file, so the job loses nothing.
    return "";
  }
}

export interface GitSettings extends Pick<SandboxPolicy, "gitIgnore" | "gitAttributes"> {
  /** A worktree turns these off for all but the job's own git. */
  readonly filters: Setting[];
}

/** Git's are read in `checkout`, since an identity often depends on the folder. */
export async function copyToolSettings(
  env: Env,
  checkout: string,
  jobHome: string,
): Promise<GitSettings> {
  const git = findProgram("git", env, checkout)
    ? parseSettings((await capture({ argv: ["git", ...LIST_SETTINGS], cwd: checkout, env })).stdout)
    : [];
  const gitFile = (key: string, name: string): string => {
    const chosen = valueOf(git, key);
    const path = chosen && /^[~/]/.test(chosen) && expandPath(chosen, { env, cwd: checkout });
    return readText(path || toolFolder(env, `.config/git/${name}`, "")) ?? "";
  };
  const gitIgnore = gitFile("core.excludesfile", "ignore");
  const gitAttributes = gitFile("core.attributesfile", "attributes");
  const npmrc = readText(toolFolder(env, ".npmrc", "npm_config_userconfig")) ?? "";
  const cargo = resolve(toolFolder(env, ".cargo", "CARGO_HOME"), "config.toml");
  const mise = ".config/mise/config.toml";
  const files = {
    ".gitconfig": git.filter(({ key }) => GIT_KEYS.test(key))
      .map(({ key, value }) => configEntry(key, value)).join(""),
    ".config/git/ignore": gitIgnore,
    ".config/git/attributes": gitAttributes,
    ".npmrc": npmrc.split("\n").filter((line) => NPM_KEYS.test(line) && !hasLogin(line)).join("\n"),
    ".cargo/config.toml": keptToml(cargo, CARGO_KEYS),
    [mise]: keptToml(toolFolder(env, mise, "MISE_GLOBAL_CONFIG_FILE"), MISE_KEYS),
  };
  for (const [subpath, text] of Object.entries(files)) {
    const path = clearPath(jobHome, subpath);
    if (text.trim()) Deno.writeTextFileSync(path, text, { createNew: true });
  }
  return { gitIgnore, gitAttributes, filters: cleanFilterSettings(git) };
}
