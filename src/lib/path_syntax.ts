/**
 * How each system spells paths, as pure functions. `paths.ts` has them for this machine.
 *
 * Results have one spelling, so that they can be stored and used as keys: `/` between names, a
 * capital drive letter, and no `\\?\`. Only on Windows is `\` a separator, and case ignored.
 *
 * @module
 */

export type System = "posix" | "windows";

export interface PathSyntax {
  isAbsolute(path: string): boolean;
  /** With no `.`, `..` or doubled separator. A separator at the end stays. */
  normalize(path: string): string;
  join(...paths: string[]): string;
  /** Follows each path from the one before, and the first from the current folder. */
  resolve(...paths: string[]): string;
  /** The way from one to the other, which is absolute if they are on different drives. */
  relative(from: string, to: string): string;
  dirname(path: string): string;
  basename(path: string, ending?: string): string;
  extname(path: string): string;
  /** Whether they spell the same path. Links are not followed. */
  isSamePath(one: string, other: string): boolean;
  /** Whether `path` is `folder` or lies below it. Links are not followed. */
  isInside(path: string, folder: string): boolean;
  /** As the system's own programs write it. cmd.exe takes `/` for the start of a flag. */
  nativePath(path: string): string;
  /** The entries of a variable such as `PATH`, less the empty ones. */
  splitPathList(list: string): string[];
  joinPathList(paths: readonly string[]): string;
}

/** `C:/`, `C:` (that drive's current folder), `//server/share/`, or `/` (the current drive). */
const WINDOWS_ROOT = /^(?:[a-z]:\/?|\/\/[^/]+\/[^/]+\/?|\/)?/i;

export function pathSyntax(system: System, currentFolder: () => string): PathSyntax {
  const isWindows = system === "windows";
  const folded = (text: string): string => isWindows ? text.toUpperCase() : text;

  function split(path: string): [root: string, rest: string] {
    if (!isWindows) return path[0] === "/" ? ["/", path.slice(1)] : ["", path];
    // Editors give a drive as it is in a URL, `/c:/`.
    const plain = path.replaceAll("\\", "/")
      .replace(/^\/\/\?\/UNC\//i, "//").replace(/^\/(\/[?.]\/)?(?=[a-z]:)/i, "");
    const [root] = WINDOWS_ROOT.exec(plain)!;
    const rest = plain.slice(root.length);
    return [root[1] === "/" ? root.replace(/\/?$/, "/") : root.toUpperCase(), rest];
  }

  /** Nothing lies above a root, so there `..` leads nowhere. */
  function namesIn(root: string, rest: string): string[] {
    const names: string[] = [];
    for (const name of rest.split("/")) {
      if (name === "" || name === ".") continue;
      if (name === ".." && names.length && names.at(-1) !== "..") names.pop();
      else if (name !== ".." || !root.endsWith("/")) names.push(name);
    }
    return names;
  }

  function resolved(paths: readonly string[]): [root: string, names: string[]] {
    let [root, rest] = ["", ""];
    for (const [next, more] of paths.map(split)) {
      if (!next || next.endsWith(":") && root.startsWith(next)) rest += `/${more}`;
      else if (next === "/") [root, rest] = [root || next, more];
      else [root, rest] = [next.replace(/:$/, ":/"), more];
    }
    return root ? [root, namesIn(root, rest)] : resolved([currentFolder(), `.${rest}`]);
  }

  function normalize(path: string): string {
    const [root, rest] = split(path);
    const names = namesIn(root, rest).join("/");
    if (root && !names) return root;
    return root + (names || ".") + (rest.endsWith("/") ? "/" : "");
  }

  function relative(from: string, to: string): string {
    const [[root, above], [otherRoot, below]] = [resolved([from]), resolved([to])];
    if (folded(root) !== folded(otherRoot)) return otherRoot + below.join("/");
    let shared = 0;
    while (shared < above.length && folded(above[shared]!) === folded(below[shared] ?? "")) {
      shared++;
    }
    return [...above.slice(shared).fill(".."), ...below.slice(shared)].join("/");
  }

  function basename(path: string, ending?: string): string {
    const name = split(path)[1].split("/").findLast(Boolean) ?? "";
    return ending && folded(name).endsWith(folded(ending)) ? name.slice(0, -ending.length) : name;
  }

  return {
    normalize,
    relative,
    basename,
    isAbsolute: (path) => split(path)[0].endsWith("/"),
    join(...paths) {
      const [first = "", ...others] = paths.filter(Boolean);
      const [root, rest] = split(first);
      // Apart from the root, since two separators at the start would name a server.
      return normalize(root + [rest, ...others].join("/").replace(/^\/+/, ""));
    },
    resolve(...paths) {
      const [root, names] = resolved(paths);
      return root + names.join("/");
    },
    dirname(path) {
      const [root, rest] = split(path);
      return root + rest.split("/").filter(Boolean).slice(0, -1).join("/") || ".";
    },
    extname: (path) => /(?<=[^.].*)\.[^.]*$/.exec(basename(path))?.[0] ?? "",
    isSamePath: (one, other) => relative(one, other) === "",
    isInside(path, folder) {
      const [[root, above], [otherRoot, below]] = [resolved([folder]), resolved([path])];
      return folded(root) === folded(otherRoot) &&
        above.every((name, at) => folded(name) === folded(below[at] ?? ""));
    },
    nativePath: (path) => isWindows ? normalize(path).replaceAll("/", "\\") : path,
    splitPathList: (list) =>
      isWindows
        ? (list.match(/(?:"[^"]*"?|[^;"])+/g) ?? []).map((entry) => entry.replaceAll('"', ""))
          .filter(Boolean)
        : list.split(":").filter(Boolean),
    joinPathList: (paths) =>
      isWindows
        ? paths.map((path) => path.includes(";") ? `"${path}"` : path).join(";")
        : paths.join(":"),
  };
}
