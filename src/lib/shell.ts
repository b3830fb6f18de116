/**
 * The one place where words are quoted for a shell, and command lines are split into words.
 *
 * @module
 */

import * as shlex from "shlex";
import type { System } from "./path_syntax.ts";
import { SYSTEM } from "./paths.ts";

export type Shell = "sh" | "powershell";

/** The shell that a person is taken to type our hints into. */
const USUAL_SHELL: Shell = SYSTEM === "windows" ? "powershell" : "sh";

/** One word, as `shell` must be given it. */
export function quote(word: string, shell: Shell = USUAL_SHELL): string {
  if (shell === "sh") return shlex.quote(word);
  // PowerShell splits a flag at a dot or colon, and takes typographic quotes for plain ones.
  return /^(-[\w=-]*|[\w./][\w./:\\=+-]*)$/.test(word)
    ? word
    : `'${word.replace(/['‘’‚‛]/g, "$&$&")}'`;
}

/** A line that runs a program with these arguments. */
export function shellLine(argv: readonly string[], shell: Shell = USUAL_SHELL): string {
  const line = argv.map((word) => quote(word, shell)).join(" ");
  // PowerShell would only print a quoted name.
  return shell === "powershell" && line.startsWith("'") ? `& ${line}` : line;
}

/**
 * An absolute path on Windows, for a line that PowerShell, Git Bash or cmd.exe may be given. Its
 * root stays outside the quotes, so that PowerShell needs no `&`, which the others would refuse.
 * cmd.exe cannot read the result if the path has `$`, `%`, a backtick or a typographic `"`.
 */
export function quoteForAnyShell(path: string): string {
  const [, root, rest = ""] = /^([A-Za-z]:\/|\/*)(.*)$/s.exec(path.replaceAll("\\", "/"))!;
  if (/^[\w./-]*$/.test(rest)) return root + rest;
  return root +
    rest.replace(/([$`“”„]+)|[^$`“”„]+/g, (run, live) => live ? `'${run}'` : `"${run}"`);
}

/**
 * The arguments with which cmd.exe runs a batch file, for a program that starts only an `.exe`.
 * That program quotes the words that have a space, so only the others need escaping.
 */
export function batchArguments([file = "", ...args]: readonly string[]): string[] {
  const escaped = (word: string): string =>
    word.includes(" ") ? word : word.replace(/[()%!^<>&|;,]/g, "^$&");
  return [
    // cmd.exe drops the quotes of a line that starts with one.
    ...["/d", "/c", "@", escaped(file.replaceAll("/", "\\"))],
    // The batch file's own line is parsed once more.
    ...args.map(escaped).map(escaped),
  ];
}

/** The file that `batchArguments` made these for, if it did. */
export function batchFileIn(args: readonly string[]): string | undefined {
  const file = args.slice(0, 3).join(" ") === "/d /c @" ? args[3] : undefined;
  return file?.includes(" ") ? file : file?.replace(/\^(.)/g, "$1");
}

/** Whether cmd.exe parses the arguments of the program at `path`. */
export function isParsedByCmd(path: string, system: System = SYSTEM): boolean {
  // Windows ignores dots and spaces at the end of a name.
  return system === "windows" && /(\.cmd|\.bat|(^|[\\/])cmd\.exe)[. ]*$/i.test(path);
}

/**
 * Splits a command that no shell will see. On Windows `\` separates folders, so it escapes only a
 * `"`, and `'` quotes only from the start of a word or of a flag's value. Throws for an open quote.
 */
export function splitCommand(line: string, system: System = SYSTEM): string[] {
  if (system === "posix") return shlex.split(line);
  const words: string[] = [];
  let word: string | undefined;
  let isQuoted = false;
  for (let rest = line; rest;) {
    const opensSingle = !isQuoted && rest[0] === "'" && (word === undefined || word.endsWith("="));
    const match = (opensSingle ? /^'([^']*)'/ : /^(?:(\\*)"|[^])/).exec(rest);
    if (!match) throw new Error("a ' is not closed");
    const [taken, inner] = match;
    rest = rest.slice(taken.length);
    if (opensSingle) word = (word ?? "") + inner;
    else if (inner !== undefined) {
      const isEscaped = inner.length % 2 === 1;
      word = (word ?? "") + inner.slice(0, inner.length >> 1) + (isEscaped ? '"' : "");
      if (!isEscaped) isQuoted = !isQuoted;
    } else if (isQuoted || !/[ \t\r\n]/.test(taken)) word = (word ?? "") + taken;
    else if (word !== undefined) {
      words.push(word);
      word = undefined;
    }
  }
  if (isQuoted) throw new Error('a " is not closed');
  return word === undefined ? words : [...words, word];
}

/** What `splitCommand` turns back into these words. */
export function joinCommand(words: readonly string[], system: System = SYSTEM): string {
  if (system === "posix") return shellLine(words, "sh");
  return words.map((word) =>
    /^[^\s"']+$/.test(word)
      ? word
      : `"${word.replace(/(\\*)"/g, '$1$1\\"').replace(/\\+$/, "$&$&")}"`
  ).join(" ");
}
