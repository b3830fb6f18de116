/**
 * What a person sees of a listener: its decisions on stderr, and its jobs' output on stdout.
 *
 * Writing never blocks. A terminal that is paused, or a pipe that nobody reads, would otherwise
 * stop the renewals while jobs work on.
 *
 * @module
 */

import { nameOf } from "../../jobs/job.ts";
import { sleep, systemClock } from "../../lib/clock.ts";
import type { Env } from "../../lib/env.ts";
import { columnsOf } from "../../lib/output.ts";
import { redact } from "../../lib/redact.ts";
import { fold } from "../../lib/screen.ts";
import { oneLine } from "../../lib/text.ts";
import type { Emit } from "./events.ts";
import { linesOf, type Tone } from "./lines.ts";

interface Stream {
  write(bytes: Uint8Array): Promise<number>;
  isTerminal(): boolean;
}

const STYLES: Readonly<Record<Tone, string>> = { note: "2", info: "0", good: "32", warning: "33" };
/** Characters that may wait for a slow reader. More is dropped; the job's log has it. */
const BACKLOG_LIMIT = 4 * 1024 * 1024;

export class Outlet {
  readonly isTerminal: boolean;
  readonly #stream: Stream;
  readonly #colour: boolean;
  #backlog = "";
  #dropped = false;
  #writing: Promise<void> | undefined;

  constructor(stream: Stream, env: Env) {
    this.#stream = stream;
    this.isTerminal = stream.isTerminal();
    this.#colour = this.isTerminal && !env.NO_COLOR && env.TERM !== "dumb";
  }

  styled(tone: Tone, text: string): string {
    return this.#colour ? `\x1b[${STYLES[tone]}m${text}\x1b[0m` : text;
  }

  /** Writes each line after `label`, folded to the terminal's width. */
  labelled(label: string, lines: readonly string[], tone?: Tone): void {
    const indent = `\n${" ".repeat(label.length + 1)}`;
    const room = (this.isTerminal ? columnsOf(this.#stream) : Infinity) - label.length - 1;
    this.write(
      lines.map((line) => {
        const text = fold("", line, room).join(indent);
        return `${this.styled("note", label)} ${tone ? this.styled(tone, text) : text}\n`;
      }).join(""),
    );
  }

  write(text: string): void {
    if (this.#backlog.length > BACKLOG_LIMIT) this.#dropped = true;
    else this.#backlog += text;
    // With the reader gone there is nobody to tell, and no reason to stop working.
    this.#writing ??= this.#drain().catch(() => {}).finally(() => {
      this.#writing = undefined;
      if (this.#backlog) this.write("");
    });
  }

  async flushed(): Promise<void> {
    await this.#writing;
  }

  async #drain(): Promise<void> {
    while (this.#backlog) {
      const gap = this.#dropped ? "[some output was not shown]\n" : "";
      const bytes = new TextEncoder().encode(this.#backlog + gap);
      [this.#backlog, this.#dropped] = ["", false];
      for (let sent = 0; sent < bytes.length;) {
        sent += await this.#stream.write(bytes.subarray(sent));
      }
    }
  }
}

export class ListenerConsole implements AsyncDisposable {
  readonly #decisions: Outlet;
  readonly #output: Outlet;
  /** Of the running jobs, by id. */
  readonly #names = new Map<string, string>();

  constructor(env: Env, jobOutput: Stream = Deno.stdout) {
    this.#decisions = new Outlet(Deno.stderr, env);
    this.#output = jobOutput === Deno.stderr ? this.#decisions : new Outlet(jobOutput, env);
  }

  readonly emit: Emit = (news) => {
    if (news.type === "job_output") return this.#echo(news.jobId, news.lines);
    if (news.type === "job_started") this.#names.set(news.job.jobId, nameOf(news.job));
    if (news.type === "job_ended") this.#names.delete(news.job.jobId);
    for (const [tone, message] of linesOf(news)) this.#say(tone, message);
  };

  #say(tone: Tone, message: string): void {
    const outlet = this.#decisions;
    // A service manager adds times of its own.
    const time = outlet.isTerminal ? `${new Date().toTimeString().slice(0, 8)} ` : "";
    outlet.labelled(`${time}[listen]`, [oneLine(redact(message), 1000)], tone);
  }

  #echo(jobId: string, lines: string[]): void {
    this.#output.labelled(`[${this.#names.get(jobId) ?? jobId}]`, lines);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const flushed = Promise.all([this.#decisions.flushed(), this.#output.flushed()]);
    await Promise.race([flushed, sleep(systemClock, 2000)]);
  }
}
