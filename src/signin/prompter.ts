export interface Choice<T> {
  readonly label: string;
  readonly value: T;
}

export interface Question<T> {
  readonly label: string;
  /** What an empty answer stands for. */
  readonly fallback?: string;
  /** Throws a `UserError` to refuse the answer. A person is then asked again. */
  parse(answer: string): T;
}

/** Asks the person, or reads a script's answers from stdin. Ctrl-C throws, with exit status 0. */
export interface Prompter {
  /** Whether a person is there to answer. */
  readonly interactive: boolean;
  ask<T>(question: Question<T>): Promise<T>;
  /** Never echoed or trimmed. Empty if there is no more input. */
  secret(label: string): Promise<string>;
  pickOne<T>(label: string, choices: readonly Choice<T>[], current?: T): Promise<T>;
  /** At a numbered prompt, an empty answer picks `fallback`. */
  pickMany<T>(label: string, choices: readonly Choice<T>[], fallback?: readonly T[]): Promise<T[]>;
}
