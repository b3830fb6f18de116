/** Cuts chunks of text into lines, holding at most `limit` characters of each. */
export class LineSplitter {
  readonly #limit: number;
  readonly #onLine: (line: string, cut: boolean) => void;
  #pending = "";
  #cut = false;

  /** `cut` says that the line was longer than `limit`, and that this is only its start. */
  constructor(limit: number, onLine: (line: string, cut: boolean) => void) {
    this.#limit = limit;
    this.#onLine = onLine;
  }

  push(chunk: string): void {
    let start = 0;
    for (let end; (end = chunk.indexOf("\n", start)) !== -1; start = end + 1) {
      this.#hold(chunk.slice(start, end));
      this.#emit();
    }
    this.#hold(chunk.slice(start));
  }

  /** Delivers a last line that had no newline. */
  end(): void {
    if (this.#pending) this.#emit();
  }

  #hold(text: string): void {
    const room = this.#limit - this.#pending.length;
    this.#cut ||= text.length > room;
    this.#pending += text.slice(0, room);
  }

  #emit(): void {
    const [line, cut] = [this.#pending, this.#cut];
    this.#pending = "";
    this.#cut = false;
    this.#onLine(line.endsWith("\r") ? line.slice(0, -1) : line, cut);
  }
}
