/**
 * Python's regular expressions, as JavaScript ones that mean the same on a canonical string.
 *
 * That string is one line of ASCII, so the flags and escapes that differ only on newlines or other
 * alphabets need no care. What has no equal here is refused by name, never guessed at.
 *
 * @module
 */

import { messageOf, usageError } from "../../lib/errors.ts";

const CONTROL_ESCAPES: Readonly<Record<string, number>> = {
  a: 7,
  f: 12,
  n: 10,
  r: 13,
  t: 9,
  v: 11,
};
const ANCHORS: Readonly<Record<string, string>> = { A: "^", Z: "$", z: "$", b: "\\b", B: "\\B" };
const UNSUPPORTED: readonly [RegExp, string][] = [
  [/\(\?>/y, "an atomic group"],
  [/\(\?\(/y, "a conditional group"],
  [/\\N/y, "a named character"],
];
const DEPTH_LIMIT = 100;

const literal = (codePoint: number): string => `\\u{${codePoint.toString(16)}}`;

/** Compiled as `re.search(pattern, text, re.IGNORECASE)` would use it. */
export function pythonPattern(pattern: string): RegExp {
  try {
    return new RegExp(new Translator(pattern).translate(), "iu");
  } catch (error) {
    // The runtime's own complaint quotes the translation, which the user never wrote.
    const problem = messageOf(error).split("/iu: ").at(-1)?.toLowerCase();
    throw usageError(
      `The pattern ${JSON.stringify(pattern)} cannot be used: ${problem}.`,
      "Write it in Python's syntax, without that part.",
    );
  }
}

class Translator {
  readonly #pattern: string;
  readonly #names = new Map<string, number>();
  #at = 0;
  #groups = 0;
  #verbose = false;
  /** Groups that must have matched by now. JavaScript lets a reference to any other match "". */
  #certain = new Set<number>();

  constructor(pattern: string) {
    this.#pattern = pattern;
  }

  translate(): string {
    let flags;
    do {
      this.#skipComments();
      flags = this.#take(/\(\?([aimsux]+)\)/y)?.[1];
      this.#verbose ||= flags?.includes("x") ?? false;
    } while (flags);
    const source = this.#alternatives(0);
    if (this.#at < this.#pattern.length) throw new Error("a ) closes nothing");
    return source;
  }

  #take(token: RegExp): RegExpExecArray | null {
    token.lastIndex = this.#at;
    const match = token.exec(this.#pattern);
    if (match) this.#at = token.lastIndex;
    return match;
  }

  #alternatives(depth: number): string {
    if (depth > DEPTH_LIMIT) throw new Error("its groups nest too deeply");
    const before = new Set(this.#certain);
    const branches = [this.#sequence(depth)];
    while (this.#take(/\|/y)) {
      this.#certain = new Set(before);
      branches.push(this.#sequence(depth));
    }
    if (branches.length > 1) this.#certain = before;
    return branches.join("|");
  }

  #sequence(depth: number): string {
    let source = "";
    for (this.#skipComments(); !this.#take(/(?=[|)]|$)/y); this.#skipComments()) {
      if (this.#quantifier()) throw new Error("a repeat has nothing to repeat");
      const before = new Set(this.#certain);
      const atom = this.#atom(depth);
      this.#skipComments();
      const quantifier = this.#quantifier();
      if (quantifier?.startsWith("{0,")) this.#certain = before;
      // JavaScript repeats a look-around only inside a group.
      source += quantifier && /^\(\?<?[=!]/.test(atom) ? `(?:${atom})` : atom;
      source += quantifier ?? "";
    }
    return source;
  }

  #skipComments(): void {
    while (this.#take(/\(\?#[^)]*\)/y) || (this.#verbose && this.#take(/[ \t-\r]+|#[^\n]*/y)));
  }

  #quantifier(): string | undefined {
    const match = this.#take(/(?:([*+?])|\{(?:(\d+)|(\d*),(\d*))\})([?+]?)/y);
    if (!match) return undefined;
    const [, sign, exactly, least, most, mode] = match;
    if (mode === "+") throw new Error("a possessive repeat is not supported");
    const bounds = sign
      ? { "*": "0,", "+": "1,", "?": "0,1" }[sign]
      : `${Number(exactly ?? least)},${exactly ?? most}`;
    return `{${bounds}}${mode}`;
  }

  #atom(depth: number): string {
    for (const [token, name] of UNSUPPORTED) {
      if (this.#take(token)) throw new Error(`${name} is not supported`);
    }
    let match;
    if ((match = this.#take(/[.^$]|\\[dDsSwW]/y))) return match[0];
    if ((match = this.#take(/\\([AZzbB])/y))) return ANCHORS[match[1]!]!;
    if ((match = this.#take(/\(\?P=(\w+)\)/y))) return this.#reference(this.#names.get(match[1]!));
    if ((match = this.#take(/\\(?![0-7]{3})([1-9]\d?)/y))) return this.#reference(Number(match[1]));
    if (this.#take(/\[/y)) return this.#set();
    if (this.#take(/\(/y)) return this.#group(depth);
    return literal(this.#character());
  }

  #reference(group: number | undefined): string {
    if (group !== undefined && this.#certain.has(group)) return `(?:\\${group})`;
    throw new Error("a reference to a group that may not have matched is not supported");
  }

  #group(depth: number): string {
    const [outerVerbose, before] = [this.#verbose, new Set(this.#certain)];
    let [opening, number] = ["(", 0];
    let match;
    if ((match = this.#take(/\?<?[=!]/y))) opening += match[0];
    else if ((match = this.#take(/\?([aimsux]*)(?:-([imsx]+))?:/y))) {
      const [, on = "", off = ""] = match;
      this.#verbose = on.includes("x") || (outerVerbose && !off.includes("x"));
      opening += off.includes("i") ? "?-i:" : on.includes("i") ? "?i:" : "?:";
    } else {
      number = ++this.#groups;
      if ((match = this.#take(/\?P<([\p{L}_][\p{L}\d_]*)>/uy))) this.#names.set(match[1]!, number);
      else if (this.#take(/\?/y)) {
        throw new Error("a (? group is unknown, or its flags are not first");
      }
    }
    const inside = this.#alternatives(depth + 1);
    if (!this.#take(/\)/y)) throw new Error("a ( is never closed");
    this.#verbose = outerVerbose;
    if (opening.endsWith("!")) this.#certain = before;
    if (number) this.#certain.add(number);
    return `${opening}${inside})`;
  }

  #set(): string {
    let source = this.#take(/\^/y) ? "[^" : "[";
    const member = (): string =>
      this.#take(/\\[dDsSwW]/y)?.[0] ?? literal(this.#take(/\\b/y) ? 8 : this.#character());
    // A ] that comes first is a member.
    do {
      source += member();
      if (this.#take(/-(?!\])/y)) source += `-${member()}`;
    } while (!this.#take(/\]/y));
    return `${source}]`;
  }

  #character(): number {
    let match;
    if ((match = this.#take(/\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|U([\da-fA-F]{8}))/y))) {
      return parseInt(match[1] ?? match[2] ?? match[3]!, 16);
    }
    if ((match = this.#take(/\\([0-7]{1,3})/y))) return parseInt(match[1]!, 8);
    if ((match = this.#take(/\\([afnrtv])/y))) return CONTROL_ESCAPES[match[1]!]!;
    if ((match = this.#take(/\\[A-Za-z\d]/y))) {
      throw new Error(`an escape is unknown or incomplete`);
    }
    if ((match = this.#take(/\\(.)|([^\\])/suy))) return (match[1] ?? match[2]!).codePointAt(0)!;
    throw new Error("it ends too soon");
  }
}
