/** Replies and refusals in the shapes that Papaya uses. @module */

import * as z from "zod/mini";

// deno-lint-ignore no-explicit-any -- request bodies are whatever the client under test sent.
export type Json = any;

/** Thrown anywhere below a route to answer with an error body. */
export class Refusal extends Error {
  constructor(readonly status: number, readonly detail: unknown) {
    super(typeof detail === "string" ? detail : JSON.stringify(detail));
  }

  toResponse(): Response {
    return Response.json({ detail: this.detail }, { status: this.status });
  }
}

export function invalidField(field: string, msg: string): Refusal {
  return new Refusal(422, [{ loc: ["body", field], msg, type: "value_error" }]);
}

export function requiredText(body: Json, field: string): string {
  const value = body?.[field];
  if (typeof value !== "string" || value === "") throw invalidField(field, "Field required");
  return value;
}

/** The body as `schema` reads it, or a 422 that names the first field at fault. */
export function checked<T>(schema: z.ZodMiniType<T>, body: unknown): T {
  const { data, error } = schema.safeParse(body);
  if (!error) return data;
  const issue = error.issues[0]!;
  const path = issue.code === "unrecognized_keys" ? [...issue.path, ...issue.keys] : issue.path;
  throw invalidField(path.join("."), issue.code);
}

export function textUpTo(limit: number): z.ZodMiniString {
  return z.string().check(z.minLength(1), z.maxLength(limit));
}

export function found<T>(value: T | undefined, what: string): T {
  if (value === undefined) throw new Refusal(404, `${what} not found`);
  return value;
}

export function secret(prefix: string): string {
  return prefix + crypto.randomUUID().replaceAll("-", "");
}
