import { writeAll } from "./files.ts";

/** Standard output or standard error. */
export interface Output {
  write(text: string): void;
  /** Escapes nothing, so it is not for a terminal. */
  verbatim(text: string | Uint8Array): void;
  line(text: string): void;
  lines(texts: Iterable<string>): void;
  isTerminal(): boolean;
}

/** How wide a line may be. Only a terminal has a limit. */
export function columnsOf(output: { isTerminal(): boolean }): number {
  return output.isTerminal() && Deno.consoleSize().columns || Infinity;
}

export interface Sink {
  writeSync(bytes: Uint8Array): number;
  isTerminal(): boolean;
}

/** What `JSON.stringify` leaves raw, though it drives a terminal, breaks a line or reorders text. */
const UNSAFE = /[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

/** In JSON these occur only inside strings, where the escape means the same. */
function escaped(text: string): string {
  return text.replace(UNSAFE, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function outputTo(sink: Sink): Output {
  const verbatim = (text: string | Uint8Array): void => {
    try {
      writeAll(sink, text);
    } catch (error) {
      // The reader has gone, as `head` does or a closed terminal. That must not end work under way.
      if (!(error instanceof Deno.errors.BrokenPipe) && !/os error 5\)/.test(String(error))) {
        throw error;
      }
    }
  };
  const write = (text: string): void => verbatim(escaped(text));
  return {
    write,
    verbatim,
    line: (text) => write(`${text}\n`),
    lines: (texts) => write(Array.from(texts, (text) => `${text}\n`).join("")),
    isTerminal: () => sink.isTerminal(),
  };
}
