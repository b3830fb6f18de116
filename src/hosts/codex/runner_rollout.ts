/**
 * Codex reports nothing of a command that its sandbox refuses at once. That is only in the rollout,
 * the file in which it keeps a conversation.
 *
 * @module
 */

import { ifExists } from "../../lib/files.ts";
import { tryParse, valueAt } from "../../lib/json.ts";
import { LineSplitter } from "../../lib/lines.ts";

const LINE_LIMIT = 1024 * 1024;
const FAILED = /^(?:.*\n){0,2}Process exited with code ([1-9]\d*)\n(?:.*\n){0,2}?Output:\n/;

export interface FailedCommand {
  /** The same as its item's, if it has one. */
  readonly id: string;
  readonly command: string;
  readonly exitCode: number;
  readonly output: string;
}

export class Rollout {
  readonly #path: string;
  readonly #commands = new Map<unknown, string>();
  readonly #failed: FailedCommand[] = [];
  readonly #decoder = new TextDecoder();
  readonly #lines = new LineSplitter(LINE_LIMIT, (line) => this.#read(line));
  #offset: number;

  /** What the file holds already is from earlier runs. */
  constructor(path: string) {
    this.#path = path;
    this.#offset = ifExists(() => Deno.statSync(path))?.size ?? 0;
  }

  /** The commands that have failed since the last call. */
  failures(): FailedCommand[] {
    using file = ifExists(() => Deno.openSync(this.#path));
    file?.seekSync(this.#offset, Deno.SeekMode.Start);
    const buffer = new Uint8Array(64 * 1024);
    for (let size; (size = file?.readSync(buffer)); this.#offset += size) {
      this.#lines.push(this.#decoder.decode(buffer.subarray(0, size), { stream: true }));
    }
    return this.#failed.splice(0);
  }

  #read(line: string): void {
    const payload = valueAt(tryParse(line), "payload");
    const id = valueAt(payload, "call_id");
    if (valueAt(payload, "name") === "exec_command") {
      const command = valueAt(tryParse(String(valueAt(payload, "arguments"))), "cmd");
      if (typeof command === "string") this.#commands.set(id, command);
    }
    const [command, text] = [this.#commands.get(id), valueAt(payload, "output")];
    if (command === undefined || typeof text !== "string") return;
    this.#commands.delete(id);
    const found = FAILED.exec(text);
    if (!found) return;
    const output = text.slice(found[0].length);
    this.#failed.push({ id: String(id), command, exitCode: Number(found[1]), output });
  }
}
