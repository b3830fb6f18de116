/**
 * One thing at a time acts on a subject: a claim, a reservation, a release or a person.
 *
 * @module
 */

export class BusySubjects {
  /** Each has a promise of when it is free again. */
  readonly #taken = new Map<string, PromiseWithResolvers<void>>();
  readonly #wanted = new Set<string>();
  readonly #onFree: (subject: string) => void;
  readonly #onError: (error: unknown) => void;

  constructor(onFree: (subject: string) => void, onError: (error: unknown) => void) {
    this.#onFree = onFree;
    this.#onError = onError;
  }

  get all(): string[] {
    return [...this.#taken.keys(), ...this.#wanted];
  }

  has(subject: string): boolean {
    return this.#taken.has(subject) || this.isWanted(subject);
  }

  /** Whether `actNext` waits for it, so that no job should start there. */
  isWanted(subject: string): boolean {
    return this.#wanted.has(subject);
  }

  take(subject: string): void {
    this.#taken.set(subject, Promise.withResolvers());
  }

  free(subject: string): void {
    this.#taken.get(subject)?.resolve();
    this.#taken.delete(subject);
    this.#onFree(subject);
  }

  /** Does nothing if the subject is busy. Never rejects. */
  async act(subject: string, action: () => Promise<void>): Promise<void> {
    if (!this.has(subject)) await this.actNext(subject, action);
  }

  /** Goes before any claim, for one caller at a time. Never rejects. */
  async actNext(subject: string, action: () => Promise<void>): Promise<void> {
    this.#wanted.add(subject);
    while (this.#taken.has(subject)) await this.#taken.get(subject)!.promise;
    this.#wanted.delete(subject);
    this.take(subject);
    await action().catch(this.#onError);
    this.free(subject);
  }

  async idle(): Promise<void> {
    while (this.#taken.size) await Promise.all(this.#taken.values().map(({ promise }) => promise));
  }
}
