/**
 * What a job printed: private, free of tokens, and bounded however much it prints.
 *
 * Output past a budget per second is dropped unread, all but its end, so that a flood costs the
 * listener neither memory nor the time that it needs to renew leases.
 *
 * @module
 */

import { inHome } from "../../home/home.ts";
import { timestamp } from "../../lib/clock.ts";
import { changedAt, filesIn, makePrivateDirectory, remove, writeAll } from "../../lib/files.ts";
import { LineSplitter } from "../../lib/lines.ts";
import { join } from "../../lib/paths.ts";
import { redact } from "../../lib/redact.ts";
import { fileSafe, printable, withoutEscapes } from "../../lib/text.ts";

/** How many jobs keep their logs and their place in the history. */
export const JOBS_KEPT = 500;
/** A full log becomes the previous part, replacing the one before. */
const PART_BYTES = 512 * 1024;
const CHARACTERS_PER_SECOND = 512 * 1024;
const KEPT_END = 32 * 1024;
const LINE_LIMIT = 16 * 1024;

function jobLogsFolder(home: string): string {
  return inHome(home, "job-logs");
}

export function jobFolder(home: string, jobId: string): string {
  return join(jobLogsFolder(home), fileSafe(jobId));
}

export function jobLogPaths(home: string, jobId: string): { previous: string; current: string } {
  const folder = jobFolder(home, jobId);
  return { previous: join(folder, "output.1.log"), current: join(folder, "output.log") };
}

/** Deletes the folders of all but the newest jobs, and never those of `running`. */
export function pruneJobLogs(home: string, running: readonly string[] = []): void {
  const folders = filesIn(jobLogsFolder(home));
  if (folders.length <= JOBS_KEPT) return;
  const inUse = running.map((jobId) => jobFolder(home, jobId));
  folders.map((path) => ({ path, at: changedAt(path) }))
    .sort((a, b) => b.at - a.at).slice(JOBS_KEPT).filter(({ path }) => !inUse.includes(path))
    .forEach(({ path }) => remove(path));
}

export interface JobLogOptions {
  home: string;
  jobId: string;
  /** Gets the lines as they are logged. */
  echo(lines: string[]): void;
  /** Sees each line first, and takes it out of the log by returning true. */
  intercept?(line: string): boolean;
}

export class JobLog implements Disposable {
  /** The last line that was not blank. */
  lastLine = "";
  readonly #options: JobLogOptions;
  readonly #streams = new Map<string, { splitter: LineSplitter; end: string; skipped: number }>();
  #batch: string[] = [];
  #file: Deno.FsFile | undefined;
  #size = 0;
  #second = 0;
  #spent = 0;
  #catchUp: ReturnType<typeof setTimeout> | undefined;

  constructor(options: JobLogOptions) {
    this.#options = options;
  }

  /** A chunk of one of the program's streams. */
  push(text: string, streamName: string): void {
    const stream = this.#streams.getOrInsertComputed(streamName, () => ({
      splitter: new LineSplitter(LINE_LIMIT, (line, cut) => this.#take(line, cut)),
      end: "",
      skipped: 0,
    }));
    const second = Math.floor(Date.now() / 1000);
    if (second !== this.#second) [this.#second, this.#spent] = [second, 0];
    if (!this.#catchUp && (this.#spent += text.length) <= CHARACTERS_PER_SECOND) {
      stream.splitter.push(text);
      return this.#flush();
    }
    const held = text.length >= KEPT_END ? text : stream.end + text;
    stream.skipped += stream.end.length + text.length - Math.min(held.length, KEPT_END);
    stream.end = held.slice(-KEPT_END);
    this.#catchUp ??= setTimeout(() => this.#resume(), 1000);
  }

  /** A line of our own, or of a runner's progress. */
  line(text: string): void {
    this.push(`${text}\n`, "progress");
  }

  /** Lines for the log alone, such as the end of a command's output. */
  detail(lines: readonly string[]): void {
    this.#batch.push(...lines.map((line) => `    ${line}`));
    this.#flush(false);
  }

  /** Logs whatever is still held back, once the program has ended. */
  finish(): void {
    this.#resume();
    for (const { splitter } of this.#streams.values()) splitter.end();
    this.#flush();
  }

  [Symbol.dispose](): void {
    this.finish();
    this.#file?.close();
    this.#file = undefined;
  }

  #resume(): void {
    clearTimeout(this.#catchUp);
    this.#catchUp = undefined;
    for (const stream of this.#streams.values()) {
      if (stream.skipped) {
        stream.splitter.end();
        this.#batch.push(`[${stream.skipped} characters of output left out]`);
        // What is left of a cut line could be the second half of a token.
        stream.end = stream.end.replace(/^[^\n]*\n?/, "");
      }
      stream.splitter.push(stream.end);
      [stream.end, stream.skipped] = ["", 0];
    }
    this.#flush();
  }

  #take(line: string, cut: boolean): void {
    if (!this.#options.intercept?.(line)) this.#batch.push(cut ? `${line}…` : line);
  }

  #flush(echo = true): void {
    if (this.#batch.length === 0) return;
    const text = redact(printable(withoutEscapes(this.#batch.join("\n"))));
    this.#batch = [];
    const lines = text.split("\n");
    this.lastLine = lines.findLast((line) => line.trim()) ?? this.lastLine;
    if (echo) this.#options.echo(lines);
    try {
      const time = `${timestamp(Date.now())} `;
      this.#append(new TextEncoder().encode(`${time}${lines.join(`\n${time}`)}\n`));
    } catch {
      // A full disk loses the log, not the work.
    }
  }

  #append(bytes: Uint8Array): void {
    const { home, jobId } = this.#options;
    const { current, previous } = jobLogPaths(home, jobId);
    if (this.#file && this.#size >= PART_BYTES) {
      this.#file.close();
      this.#file = undefined;
      try {
        Deno.renameSync(current, previous);
      } catch {
        // On Windows a reader can prevent it for long, so this part grows until the next try.
      }
    }
    if (!this.#file) {
      makePrivateDirectory(jobFolder(home, jobId));
      this.#file = Deno.openSync(current, { append: true, create: true, mode: 0o600 });
      this.#size = this.#file.statSync().size;
    }
    writeAll(this.#file, bytes);
    this.#size += bytes.length;
  }
}
