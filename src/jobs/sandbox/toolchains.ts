/**
 * Where the system's programs and the person's tools live.
 *
 * Tools keep credentials beside their programs, so only the named parts of a tool's folder count.
 *
 * @module
 */

import { type Env, variable } from "../../lib/env.ts";
import { readText } from "../../lib/files.ts";
import {
  basename,
  dirname,
  existingPath,
  existingPaths,
  isAbsolute,
  isInside,
  join,
} from "../../lib/paths.ts";
import { findProgram, pathFolders, userHome } from "../../lib/platform.ts";
import { entriesOf } from "./folders.ts";

const SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /sys /snap /nix/store".split(" ");
const HOMEBREW = "/home/linuxbrew/.linuxbrew";

/** A folder in the home, the variable that moves it, and its parts that hold programs. */
const MANAGERS: [usual: string, variable: string, parts: string][] = [
  [".nvm", "NVM_DIR", "versions alias nvm.sh nvm-exec"],
  [".local/share/fnm", "FNM_DIR", "node-versions aliases"],
  [".volta", "VOLTA_HOME", "bin tools"],
  [".cache/node/corepack", "COREPACK_HOME", "v1"],
  [".cache/ms-playwright", "PLAYWRIGHT_BROWSERS_PATH", "."],
  [".pyenv", "PYENV_ROOT", "bin libexec plugins pyenv.d shims version versions"],
  [".local/share/uv/python", "UV_PYTHON_INSTALL_DIR", "."],
  [".local/share/uv/tools", "UV_TOOL_DIR", "."],
  [".local", "PYTHONUSERBASE", "lib"],
  [".rustup", "RUSTUP_HOME", "toolchains settings.toml"],
  [".cargo", "CARGO_HOME", "bin"],
  [".local/share/mise", "MISE_DATA_DIR", "installs plugins shims"],
  [".asdf", "ASDF_DATA_DIR", "bin lib installs plugins shims"],
  [".rbenv", "RBENV_ROOT", "bin libexec plugins rbenv.d shims version versions"],
  [".sdkman", "SDKMAN_DIR", "candidates"],
  [".m2", "MAVEN_USER_HOME", "wrapper"],
  [".tool-versions", "", "."],
];

/** What a program in `bin` loads from beside it. `etc` and `var` hold settings and data. */
const BESIDE_BIN = "lib lib64 libexec include share boot conf ssl pyvenv.cfg".split(" ");
/** These mark Go and a JDK, which need all of their folder. */
const WHOLE = ["pkg/tool", "lib/jvm.cfg"];
const INSTALL_VARIABLES = ["JAVA_HOME", "GOROOT", "MAVEN_HOME"];
const CERTIFICATE_VARIABLES = ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"];

export interface Toolchains {
  /** Real paths. */
  readonly readable: string[];
  /** Exceptions inside `readable`. */
  readonly hidden: string[];
  /** Where a tool looks in the home, and the real path that it must find there. */
  readonly links: [inHome: string, path: string][];
}

/** Where the person keeps what is usually at `usual` in their home. */
export function toolFolder(env: Env, usual: string, name: string): string {
  const xdg = { ".cache": "CACHE", ".config": "CONFIG", ".local/share": "DATA" };
  const moved = Object.entries(xdg).map(([folder, kind]) => {
    const base = usual.startsWith(`${folder}/`) && variable(env, `XDG_${kind}_HOME`);
    return base && join(base, usual.slice(folder.length));
  });
  return [variable(env, name), ...moved].find((path) => path && isAbsolute(path)) ||
    join(userHome(env), usual);
}

/** `folder`, or as much of it as lies around `kept`. */
function excluding(folder: string, kept: readonly string[]): string[] {
  if (kept.includes(folder)) return [];
  if (!kept.some((path) => isInside(path, folder))) return [folder];
  return entriesOf(folder).filter((entry) => !entry.isSymlink)
    .flatMap(({ name }) => excluding(join(folder, name), kept));
}

/** The programs in `folder`, a real path, and what they load. */
function installation(folder: string, home: string): string[] {
  const prefix = dirname(folder);
  if (!/^s?bin$/.test(basename(folder)) || isInside(home, prefix)) return [folder];
  if (prefix === join(home, ".local")) return [folder];
  if (WHOLE.some((marker) => existingPath(join(prefix, marker)))) return [prefix];
  return [folder, ...BESIDE_BIN.map((name) => join(prefix, name))];
}

/** What the links among the programs in `folder` lead to. */
function linkedPrograms(folder: string, home: string): string[] {
  return entriesOf(folder).filter((entry) => entry.isSymlink).flatMap(({ name }) => {
    const link = findProgram(`./${name}`, {}, folder);
    const program = link && existingPath(link);
    if (!program) return [];
    const modules = /^.*?\/node_modules(?=\/)/.exec(program)?.[0];
    if (modules) return [modules];
    return basename(dirname(program)) === "bin" ? installation(dirname(program), home) : [program];
  });
}

/** A job can write `pyvenv.cfg`, so it is believed only where it names a real Python. */
function interpreterOf(configuration: string): string[] {
  const named = /^home\s*=\s*(\/.*\/bin)\s*$/m.exec(readText(configuration) ?? "")?.[1];
  return named && findProgram("./python3", {}, named) ? [named] : [];
}

/**
 * `venvs` are the project's `pyvenv.cfg` files. Nothing in `off` counts as a tool, and no folder
 * that holds one of them or the home is given whole.
 */
export function toolchainsOf(
  env: Env,
  { venvs, off }: { venvs: readonly string[]; off: readonly string[] },
): Toolchains {
  const named = (names: string[]): string[] => names.flatMap((name) => variable(env, name) ?? []);
  const home = existingPath(userHome(env)) ?? userHome(env);
  const system = existingPaths(SYSTEM).flatMap((folder) => excluding(folder, [home, ...off]));
  const isTool = (path: string): boolean =>
    ![home, ...off].some((kept) => isInside(kept, path)) &&
    ![...system, ...off].some((folder) => isInside(path, folder));

  const links = MANAGERS.flatMap(([usual, name, parts]) =>
    parts.split(" ").flatMap((part) =>
      existingPaths([join(toolFolder(env, usual, name), part)])
        .map((path): [string, string] => [join(usual, part), path])
    )
  );
  const programFolders = existingPaths([
    ...pathFolders(env).filter(isAbsolute),
    ...named(INSTALL_VARIABLES).map((prefix) => join(prefix, "bin")),
    ...venvs.flatMap(interpreterOf),
  ]).filter(isTool);
  const tools = existingPaths([
    ...links.map(([, path]) => path),
    ...programFolders.flatMap((bin) => [...installation(bin, home), ...linkedPrograms(bin, home)]),
    ...linkedPrograms("/usr/local/bin", home),
    ...["Cellar", "opt"].map((name) => join(HOMEBREW, name)),
    ...named(CERTIFICATE_VARIABLES),
  ]).filter(isTool);

  // A version manager's folder holds whole installations of Node, each with a global npmrc.
  const versions = links.flatMap(([, path]) => [path, join(path, "node"), join(path, "nodejs")])
    .flatMap((folder) => entriesOf(folder).map(({ name }) => join(folder, name)));
  const hidden = existingPaths(versions.map((prefix) => join(prefix, "etc/npmrc")));
  return { readable: [...system, ...tools], hidden, links };
}
