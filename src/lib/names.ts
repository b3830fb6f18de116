export interface Named {
  readonly id: string;
  readonly name?: string;
  readonly handle?: string;
  readonly slug?: string;
}

/** Case and the kind of space aside. Other signs count, since "C++" is not "C#". */
function loosely(text: string): string {
  return text.normalize().toLowerCase().trim().replace(/[\s_-]+/g, "-");
}

/** Whole matches only. An id or a handle wins over a name, and an exact name over a similar one. */
export function matching<T extends Named>(all: readonly T[], wanted: string): T[] {
  const key = wanted.replace(/^@/, "");
  const tests: ((each: T) => boolean)[] = [
    ({ id, handle, slug }) =>
      [id, handle, slug].some((own) => own?.toLowerCase() === key.toLowerCase()),
    ({ name }) => name === wanted,
    ({ name, handle, slug }) =>
      [name, handle, slug].some((own) => own && loosely(own) === loosely(key)),
  ];
  return tests.map((test) => all.filter(test)).find((found) => found.length) ?? [];
}
