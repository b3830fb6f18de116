/**
 * Command-line flags: one description serves the parser, the help and the types.
 *
 * `arg` does the parsing, because `node:util` would add half again to a hook's start-up.
 *
 * @module
 */

import arg from "arg";
import { messageOf, usageError } from "./errors.ts";

const NUMBERS = {
  count: [
    (value: number) => Number.isSafeInteger(value) && value >= 1,
    "a whole number, 1 or more",
  ],
  seconds: [(value: number) => value >= 0 && value < 1e9, "a number of seconds"],
  amount: [(value: number) => value > 0 && value < 1e9, "a number above 0, such as 2.50"],
} as const;

export interface Flag {
  help: string;
  /** What the help calls the value. Without it, or `choices`, the flag is a switch. */
  value?: string;
  choices?: readonly string[];
  /** Other names for the choices. */
  aliases?: Readonly<Record<string, string>>;
  /** The value is a number: a whole one from 1, seconds from 0, or an amount above 0. */
  number?: keyof typeof NUMBERS;
  repeatable?: true;
  short?: string;
}

/** Keyed by the long name in camel case: `noBrowser` is `--no-browser`. */
export type Flags = Readonly<Record<string, Flag>>;

type ValueOf<F extends Flag> = F extends { repeatable: true } ? string[]
  : F extends { choices: readonly (infer Choice)[] } ? Choice | undefined
  : F extends { number: string } ? number | undefined
  : F extends { value: string } ? string | undefined
  : boolean;

export type FlagValues<F extends Flags> = { -readonly [Name in keyof F]: ValueOf<F[Name]> };

export function longName(key: string): string {
  return `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

export function takesValue(flag: Flag): boolean {
  return flag.value !== undefined || flag.choices !== undefined;
}

/** Each flag as it is typed, and its help. */
export function flagRows(flags: Flags): [usage: string, help: string][] {
  return Object.entries(flags).map(([key, { short, choices, value, help }]) => {
    const words = [short && `-${short},`, longName(key), choices?.join("|") ?? value];
    return [words.filter(Boolean).join(" "), help];
  });
}

/** Reads a number given for `name`, a flag or a variable. */
export function parseNumber(name: string, text: string, kind: keyof typeof NUMBERS): number {
  const value = text.trim() ? Number(text) : NaN;
  const [isValid, expected] = NUMBERS[kind];
  if (isValid(value)) return value;
  throw usageError(`${name} cannot be "${text}".`, `Give ${expected}.`);
}

/**
 * Marks the value of `--flag=value`, which may start with a dash. No argument can contain it.
 * `arg` would do the splitting, but cuts the value at its first newline.
 */
const ATTACHED = "\0";

/** Accepts `--flag=value` and unambiguous prefixes. `hint` follows any complaint. */
export function parseFlags<const F extends Flags>(
  flags: F,
  argv: readonly string[],
  hint: string,
): { values: FlagValues<F>; operands: string[] } {
  const spec: arg.Spec = {};
  for (const [key, flag] of Object.entries(flags)) {
    spec[longName(key)] = takesValue(flag) ? [String] : Boolean;
    if (flag.short) spec[`-${flag.short}`] = longName(key);
  }
  const names = Object.keys(flags).map(longName);
  const end = argv.includes("--") ? argv.indexOf("--") : argv.length;
  const spelledOut = argv.flatMap((word, at) => {
    const [, given, attached] = /^(--[\w-]+)(?:=(.*))?$/s.exec(word) ?? [];
    if (!given || at > end) return word;
    const matches = names.includes(given) ? [given] : names.filter((n) => n.startsWith(given));
    if (matches.length > 1) throw usageError(`${given} could be ${matches.join(" or ")}.`, hint);
    const name = matches[0] ?? given;
    if (attached === undefined) return name;
    if (spec[name] === Boolean) throw usageError(`${name} takes no value.`, hint);
    return [name, ATTACHED + attached];
  });

  let parsed: Record<string, unknown> & { _: string[] };
  try {
    parsed = arg(spec, { argv: spelledOut });
  } catch (error) {
    const problem = messageOf(error);
    throw usageError(`${problem[0]?.toUpperCase()}${problem.slice(1)}.`, hint);
  }
  const values = Object.entries(flags)
    .map(([key, flag]) => [key, valueOf(longName(key), flag, parsed[longName(key)])]);
  return { values: Object.fromEntries(values), operands: parsed._ };
}

function valueOf(name: string, flag: Flag, given: unknown): unknown {
  if (!takesValue(flag)) return given === true;
  const aliases = new Map(Object.entries(flag.aliases ?? {}));
  const all = ((given ?? []) as string[]).map((text) => text.replace(ATTACHED, ""))
    .map((text) => aliases.get(text) ?? text);
  const wrong = all.find((text) => flag.choices && !flag.choices.includes(text));
  if (wrong !== undefined) {
    throw usageError(`${name} cannot be "${wrong}".`, `Choose from ${flag.choices?.join(", ")}.`);
  }
  if (flag.repeatable) return all;
  const last = all.at(-1);
  return flag.number && last !== undefined ? parseNumber(name, last, flag.number) : last;
}

/** Which of `keys` were on the command line. */
export function flagsGiven(values: object, keys: readonly string[]): string[] {
  const isGiven = (value: unknown): boolean =>
    Array.isArray(value) ? value.length > 0 : value !== undefined && value !== false;
  return keys.filter((key) => isGiven(Reflect.get(values, key)));
}

/** Refuses `key` beside any of `others`. */
export function refuseTogether<Values extends object>(
  values: Values,
  key: keyof Values & string,
  others: readonly (keyof Values & string)[],
): void {
  const [first, second] = flagsGiven(values, [key, ...others]);
  if (first !== key || second === undefined) return;
  throw usageError(`${longName(key)} and ${longName(second)} do not go together.`, "Choose one.");
}
