/**
 * Reading `service.env`. A value is taken whole or its line is refused, and no error quotes one.
 *
 * The runtime's `parseEnv` cannot promise that: it cuts at any `#` and joins lines at a stray quote.
 *
 * @module
 */

import { usageError } from "../lib/errors.ts";
import { readText } from "../lib/files.ts";

const ASSIGNMENT = /^(?:export\s+)?([A-Za-z_]\w*)\s*=(.*)$/s;
const QUOTED = /^\s*(?:"([^"]*)"|'([^']*)')(?:\s+#.*)?$/s;

export function readVariables(path: string): Record<string, string> {
  const lines = (readText(path) ?? "").split(/\r\n|[\r\n]/).map((line) => line.trim());
  return Object.fromEntries(lines.flatMap((line, at) => {
    const refuse = (problem: string, hint: string): never => {
      throw usageError(`Line ${at + 1} of ${path} ${problem}.`, hint, "variables_damaged");
    };
    if (!line || line.startsWith("#")) return [];
    if (/[\0\ufffd]/.test(line)) refuse("is not UTF-8", "Save the file as UTF-8.");
    const [, name, rest = ""] = ASSIGNMENT.exec(line) ??
      refuse("sets no variable", "Write NAME=value, or start the line with #.");
    const quoted = QUOTED.exec(rest);
    if (quoted) return [[name, quoted[1] ?? quoted[2]]];
    const value = rest.replace(/\s#(\s.*)?$/s, "");
    if (/^\s*["'`‘’“”„]/.test(value)) {
      refuse("has a quote that does not end with its value", `Use "…" or '…', on one line.`);
    }
    if (/\s#/.test(value)) {
      refuse("has a # that may start a comment", "Quote the value, or put a space after the #.");
    }
    return [[name, value.trim()]];
  }));
}
