/**
 * A job's output as it is posted to Papaya: stdout and stderr merged, and bounded however much the
 * job prints. The start and the end are kept, since they hold the set-up and the answer.
 *
 * @module
 */

export interface TranscriptLimits {
  readonly start: number;
  readonly end: number;
}

export class Transcript {
  readonly #limits: TranscriptLimits;
  #start = "";
  #end = "";
  #leftOut = 0;

  constructor(limits: TranscriptLimits = { start: 200_000, end: 800_000 }) {
    this.#limits = limits;
  }

  push(text: string): void {
    const room = this.#limits.start - this.#start.length;
    this.#start += text.slice(0, room);
    this.#end += text.slice(room);
    // Trimming copies, so it waits until there is as much to drop as to keep.
    if (this.#end.length > 2 * this.#limits.end) this.#trim();
  }

  text(): string {
    this.#trim();
    if (this.#leftOut === 0) return this.#start + this.#end;
    // Half of a token would escape redaction, so a word that was cut goes altogether.
    const start = this.#start.replace(/(?<![\w.-])[\w.-]{1,4096}$/, "");
    const end = this.#end.replace(/^[\w.-]{0,4096}/, "");
    const cut = this.#start.length - start.length + this.#end.length - end.length;
    return `${start}\n[${this.#leftOut + cut} characters left out]\n${end}`.toWellFormed();
  }

  #trim(): void {
    const excess = Math.max(0, this.#end.length - this.#limits.end);
    this.#leftOut += excess;
    this.#end = this.#end.slice(excess);
  }
}
