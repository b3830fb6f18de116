import { writeAll } from "./files.ts";

/** Standard output or standard error. */
export interface Output {
  write(text: string): void;
  line(text: string): void;
  lines(texts: Iterable<string>): void;
  isTerminal(): boolean;
}

export interface Sink {
  writeSync(bytes: Uint8Array): number;
  isTerminal(): boolean;
}

export function outputTo(sink: Sink): Output {
  const write = (text: string): void => {
    try {
      writeAll(sink, text);
    } catch (error) {
      // The reader has gone, as `head` does or a closed terminal. That must not end work under way.
      if (!(error instanceof Deno.errors.BrokenPipe) && !/os error 5\)/.test(String(error))) {
        throw error;
      }
    }
  };
  return {
    write,
    line: (text) => write(`${text}\n`),
    lines: (texts) => write(Array.from(texts, (text) => `${text}\n`).join("")),
    isTerminal: () => sink.isTerminal(),
  };
}
