import { parse, TomlError } from "smol-toml";
import { readText } from "../../lib/files.ts";
import { isRecord, valueAt } from "../../lib/json.ts";
import { damagedConfig } from "./config_files.ts";

export function readToml(path: string): unknown {
  try {
    return parse(readText(path) ?? "", { integersAsBigInt: "asNeeded" });
  } catch (error) {
    throw error instanceof TomlError ? damagedConfig(path, `line ${error.line}`) : error;
  }
}

/**
 * `text` less the sections of one table, comments elsewhere kept. `undefined` unless that is proven
 * to remove the table and nothing else, which it is not for an inline one.
 */
export function withoutTable(text: string, keys: readonly string[]): string | undefined {
  const read = (source: string): unknown => {
    try {
      return parse(source.replace(/^\ufeff/, ""));
    } catch {
      return undefined;
    }
  };
  const rest = text.split(/^(?=[ \t]*\[)/m).map((section) => {
    const header = /^\s*\[.*/.exec(section)?.[0] ?? "";
    if (valueAt(read(header), ...keys) === undefined) return section;
    // Comments at its end are about what follows.
    return /^(?:[ \t]*#.*\r?\n|[ \t]*\r?\n)*$(?![^])/m.exec(section)?.[0].replace(/^\s*\n/, "") ??
      "";
  }).join("");
  const [before, after] = [read(text), read(rest)];
  const removed = valueAt(before, ...keys);
  // A table that held nothing else goes too.
  const others = (document: unknown): string =>
    JSON.stringify(
      document,
      (_key, value) =>
        isRecord(value) && value !== document &&
          (value === removed || Object.values(value).every((each) => each === removed))
          ? undefined
          : value,
    );
  return after && !valueAt(after, ...keys) && others(after) === others(before) ? rest : undefined;
}
