/**
 * A task that runs in the background, one pass at a time.
 *
 * @module
 */

export class BackgroundTask {
  readonly #task: () => Promise<void>;
  #passes: Promise<void> = Promise.resolve();
  #requests = 0;

  constructor(task: () => Promise<void>) {
    this.#task = task;
  }

  /** How many requests wait for the next pass. */
  get backlog(): number {
    return this.#requests;
  }

  request(): void {
    if (this.#requests++ > 0) return;
    this.#passes = this.#passes.then(() => {
      this.#requests = 0;
      // A pass that fails is tried again at the next request.
      return this.#task().catch(() => {});
    });
  }

  finished(): Promise<void> {
    return this.#passes;
  }
}
