/** Replies and refusals in the shapes that Papaya uses. @module */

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

export function found<T>(value: T | undefined, what: string): T {
  if (value === undefined) throw new Refusal(404, `${what} not found`);
  return value;
}

export function secret(prefix: string): string {
  return prefix + crypto.randomUUID().replaceAll("-", "");
}
