import { ifExists } from "../../lib/files.ts";
import { LineSplitter } from "../../lib/lines.ts";
import { knownSecrets, redact } from "../../lib/redact.ts";
import { printable } from "../../lib/text.ts";
import { jobLogPaths } from "./log.ts";

export interface LogLine {
  /** Absent in a log of the Python client's, or of an earlier release. */
  readonly at: number | undefined;
  readonly text: string;
}

const TIME = /^\d{4}-\d\d-\d\dT[\d:.]{12}Z /;

/** Reads a job's log as it grows, across the moments when a full part is set aside. */
export class LogReader implements Disposable {
  readonly #path: string;
  readonly #decoder = new TextDecoder();
  /** Finding them costs far more than masking a line. */
  readonly #secrets = knownSecrets();
  readonly #lines: LogLine[] = [];
  // The Python client's logs are raw, so the text is cleaned again here.
  readonly #splitter = new LineSplitter(
    64 * 1024,
    (line) => {
      const time = TIME.exec(line)?.[0] ?? "";
      const at = time ? Date.parse(time.trim()) : undefined;
      this.#lines.push({ at, text: redact(printable(line.slice(time.length)), this.#secrets) });
    },
  );
  #file: Deno.FsFile | undefined;

  constructor(home: string, jobId: string) {
    const { previous, current } = jobLogPaths(home, jobId);
    this.#path = current;
    this.#file = ifExists(() => Deno.openSync(previous));
  }

  /** The whole lines written since the last call. */
  newLines(): LogLine[] {
    const latest = ifExists(() => Deno.openSync(this.#path));
    this.#readOn();
    if (latest && latest.statSync().ino === this.#file?.statSync().ino) latest.close();
    else if (latest) {
      this.#file?.close();
      this.#file = latest;
      this.#readOn();
    }
    return this.#lines.splice(0);
  }

  [Symbol.dispose](): void {
    this.#file?.close();
  }

  #readOn(): void {
    const buffer = new Uint8Array(64 * 1024);
    for (let count; (count = this.#file?.readSync(buffer));) {
      this.#splitter.push(this.#decoder.decode(buffer.subarray(0, count), { stream: true }));
    }
  }
}
