/**
 * An MCP tool, whichever server offers it. It needs no SDK.
 *
 * @module
 */

import * as z from "zod/mini";
import { UserError } from "./errors.ts";
import { jsonSchemaOf } from "./json_schema.ts";
import { firstProblem, onDemand } from "./schema.ts";

type Fields = Record<string, unknown>;

/** A tool's entry in `tools/list`, less its name. */
export interface Listing {
  description?: string;
  inputSchema: { type: "object" };
  outputSchema?: { type: "object" } & Fields;
  annotations: { readOnlyHint: boolean } & Record<string, boolean>;
}

export interface Tool<Result> {
  readonly name: string;
  /** Without it the tool is not listed, so a host's hooks can call it but the model cannot. */
  listing?(): Listing;
  /** A `UserError` is for the model to read. `signal` aborts if the host cancels the call. */
  call(input: Fields, signal: AbortSignal): Result | Promise<Result>;
}

export interface ToolDefinition<Shape extends z.core.$ZodShape, Result> {
  name: string;
  description: string;
  input: Shape;
  annotations?: Listing["annotations"];
  outputSchema?: Listing["outputSchema"];
  /** `given` is the input as it came. */
  run(
    input: z.output<z.ZodMiniObject<Shape>>,
    signal: AbortSignal,
    given: Fields,
  ): Result | Promise<Result>;
}

export const READ_ONLY = { readOnlyHint: true };

/** A tool whose input is checked against the very schema that the model is shown. */
export function defineTool<Shape extends z.core.$ZodShape, Result>(
  definition: ToolDefinition<Shape, Result>,
): Required<Tool<Result>> {
  const { name, description, input, annotations = { readOnlyHint: false } } = definition;
  const schema = onDemand(() => z.strictObject(input));
  return {
    name,
    listing() {
      const inputSchema = { ...jsonSchemaOf(schema()), type: "object" as const };
      return { description, inputSchema, outputSchema: definition.outputSchema, annotations };
    },
    call(given, signal) {
      // Strict, since a misspelt argument that was ignored could change what the call does.
      const parsed = schema().safeParse(withoutNulls(given));
      if (parsed.success) return definition.run(parsed.data as never, signal, given);
      throw new UserError(`The arguments do not fit (${firstProblem(parsed.error)}).`, {
        hint: `${name} takes ${Object.keys(input).join(", ") || "none"}. Nothing was changed.`,
      });
    },
  };
}

/** Models write null for what they leave out. */
export function withoutNulls(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null));
}

export function described<Schema extends z.ZodMiniType>(schema: Schema, text: string): Schema {
  return schema.check(z.describe(text));
}

/** An argument that may be left out. */
export function optional<Schema extends z.ZodMiniType>(
  schema: Schema,
  text: string,
): z.ZodMiniOptional<Schema> {
  return z.optional(described(schema, text));
}
