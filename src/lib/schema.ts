/**
 * Building blocks for reading what other programs wrote.
 *
 * @module
 */

import * as z from "zod/mini";

/** A field that counts as absent when it is null or of the wrong type. */
export function lenient<T extends z.ZodMiniType>(
  schema: T,
): z.ZodMiniCatch<z.ZodMiniOptional<T>> {
  // `z.catch` would bring all of zod's helpers into each bundle, which is a tenth of a hook's.
  const def = {
    type: "catch",
    innerType: z.optional(schema),
    catchValue: () => undefined,
  } as const;
  return new z.ZodMiniCatch(def) as z.ZodMiniCatch<z.ZodMiniOptional<T>>;
}

export const maybeText = lenient(z.string());
export const someText = z.string().check(z.minLength(1));

/** Builds a schema at its first use. Building them all would cost each hook a millisecond. */
export function onDemand<T>(build: () => T): () => T {
  let built: T | undefined;
  return () => built ??= build();
}

/** Names the first thing that did not fit, such as `agents.a1.command: expected array`. */
export function firstProblem(error: z.core.$ZodError): string {
  const issue = error.issues[0];
  const problem = issue && "expected" in issue
    ? `expected ${issue.expected}`
    : issue?.code === "too_big"
    ? `over the limit of ${issue.maximum}`
    : "unexpected value";
  return issue?.path.length ? `${issue.path.join(".")}: ${problem}` : problem;
}

/** Those of `list` that fit, or none if it is no list. */
export function validItems<Item>(schema: z.ZodMiniType<Item>, list: unknown): Item[] {
  return Array.isArray(list) ? list.flatMap((item) => schema.safeParse(item).data ?? []) : [];
}
