/**
 * Reading and editing other programs' configuration.
 *
 * An edit keeps every other entry, comment and line ending. A file that does not parse is refused.
 *
 * @module
 */

import * as jsonc from "jsonc-parser";
import * as z from "zod/mini";
import { UserError } from "../../lib/errors.ts";
import { ifExists, remove, writeAtomic } from "../../lib/files.ts";
import { isRecord, valueAt } from "../../lib/json.ts";
import { basename, isSamePath } from "../../lib/paths.ts";
import { lenient } from "../../lib/schema.ts";
import type { Installation, ServerEntry } from "./installer.ts";

const BOM = "\ufeff";

/** All that is left of a file that held nothing but our entries. */
const SKELETON = /^\{("version":1,?|"(hooks|mcpServers)":\{\},?)*\}$/;

type Path = (string | number)[];

/** A JSON file that may have comments. Nothing is written before `save()`. */
export class JsonFile {
  readonly path: string;
  readonly #original: string;
  readonly #mark: string;
  #text: string;

  /** Throws `host_config_damaged`. A missing or blank file is an empty object. */
  constructor(path: string) {
    this.path = path;
    const stored = exactText(path);
    this.#mark = stored.startsWith(BOM) ? BOM : "";
    this.#text = this.#original = stored.slice(this.#mark.length);
    const errors: jsonc.ParseError[] = [];
    const options = { allowTrailingComma: true, allowEmptyContent: true };
    const value = jsonc.parse(this.#text, errors, options);
    if (errors[0]) {
      const line = this.#text.slice(0, errors[0].offset).split("\n").length;
      throw damagedConfig(path, `${jsonc.printParseErrorCode(errors[0].error)} on line ${line}`);
    }
    if (value !== undefined && !isRecord(value)) throw damagedConfig(path, "not an object");
  }

  get text(): string {
    return this.#text;
  }

  get(...path: Path): unknown {
    return valueAt(jsonc.parse(this.#text), ...path);
  }

  /** `undefined` deletes. An index of -1 appends. */
  set(path: Path, value: unknown): void {
    if (this.#has(path, value)) return;
    const indent = /^[ \t]+(?=")/m.exec(this.#text)?.[0] ?? "  ";
    const formattingOptions = { insertSpaces: indent[0] === " ", tabSize: indent.length };
    try {
      this.#text = value === undefined ? without(this.#text, path) : jsonc.applyEdits(
        this.#text,
        jsonc.modify(this.#text, path, value, {
          formattingOptions,
          // After the last member, ours would come between it and the comment on its line.
          getInsertionIndex: () => 0,
        }),
      );
    } catch {
      throw damagedConfig(this.path, `"${path[0]}" has an unexpected shape`);
    }
    // The edit goes to the first of two equal keys, and readers take the last.
    const missed = typeof path.at(-1) === "string" && !this.#has(path, value);
    if (missed) throw damagedConfig(this.path, `a key in "${path.join(".")}" appears twice`);
  }

  #has(path: Path, value: unknown): boolean {
    return JSON.stringify(this.get(...path)) === JSON.stringify(value);
  }

  save(): void {
    if (this.#text === this.#original) return;
    if (SKELETON.test(this.#text.replace(/\s/g, "")) && !Deno.lstatSync(this.path).isSymlink) {
      return remove(this.path);
    }
    const mode = (ifExists(() => Deno.statSync(this.path).mode) ?? 0o600) & 0o777;
    writeAtomic(this.path, this.#mark + this.#text + (this.#original ? "" : "\n"), { mode });
  }
}

/** Text that can be written back without changing a byte of it. */
export function exactText(path: string): string {
  const bytes = ifExists(() => Deno.readFileSync(path));
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw damagedConfig(path, "not UTF-8");
  }
}

/** Cuts out a member and one comma. The library's own removal takes nearby comments with it. */
function without(text: string, path: Path): string {
  const value = jsonc.findNodeAtLocation(jsonc.parseTree(text)!, path)!;
  const member = value.parent!.type === "property" ? value.parent! : value;
  const siblings = member.parent!.children!;
  const commaAfter = (node: jsonc.Node | undefined): number | undefined => {
    if (!node) return undefined;
    const scanner = jsonc.createScanner(text, true);
    scanner.setPosition(node.offset + node.length);
    scanner.scan();
    return text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
  };
  const comma = commaAfter(member) ?? commaAfter(siblings[siblings.indexOf(member) - 1]);
  const lead = /(\r?\n)?[ \t]*$/.exec(text.slice(Math.max(0, member.offset - 200), member.offset))!;
  // The line break before it may be what ends a comment, so it stays unless another follows.
  const ownsLine = /^,?[ \t]*\r?\n/.test(text.slice(member.offset + member.length));
  const taken = ownsLine ? lead[0].length : 0;
  return jsonc.applyEdits(text, [
    { offset: member.offset - taken, length: member.length + taken, content: "" },
    ...comma === undefined ? [] : [{ offset: comma, length: 1, content: "" }],
  ]);
}

export function damagedConfig(path: string, problem: string): UserError {
  return new UserError(`${path} does not parse (${problem}), so it was left untouched.`, {
    hint: "Correct it and try again.",
    code: "host_config_damaged",
  });
}

export function keysOf(value: unknown): string[] {
  return isRecord(value) ? Object.keys(value) : [];
}

const entrySchema = z.object({
  command: z.string(),
  args: z.catch(z.array(z.string()), []),
  env: lenient(z.record(z.string(), z.string())),
});

/** The server named `papaya` in a table of servers, if it is a command. */
export function papayaServerIn(file: string, servers: unknown): Installation["servers"] {
  const entry = entrySchema.safeParse(valueAt(servers, "papaya")).data;
  return entry ? [{ file, entry }] : [];
}

/** Whether an entry runs this client or the Python one, by whatever launcher. */
export function isOurs({ command, args }: ServerEntry, executable: string): boolean {
  return isSamePath(command, executable) ||
    [command, ...args].some((word) => /^papaya-agent(\.exe|\.cmd)?$/i.test(basename(word)));
}

/** Its address may be an argument too, as it is for a bridge such as `mcp-remote`. */
export function isForPapaya(entry: unknown, apiUrl: string | undefined): boolean {
  return ["url", "httpUrl", "command", "args"].flatMap((key) => valueAt(entry, key) ?? [])
    .flatMap((value) => String(value).split(/\s+/))
    .some((word) =>
      /^papaya-(agent|mcp)(-client)?($|[@.=}])/.test(basename(word)) ||
      isPapayaAddress(word, apiUrl)
    );
}

export function isPapayaAddress(address: string, apiUrl: string | undefined): boolean {
  const url = URL.parse(address);
  return !!url &&
    (/(^|\.)trypapaya\.ai$/.test(url.hostname) || url.origin === URL.parse(apiUrl ?? "")?.origin);
}
