import * as z from "zod/mini";
import { UserError } from "../../lib/errors.ts";
import { firstProblem } from "../../lib/schema.ts";
import type { Fields } from "../relay/message.ts";
import type { LocalTool, Reply } from "../relay/sidecar.ts";

const TYPES = { string: z.string(), number: z.number(), integer: z.int(), boolean: z.boolean() };

type Property = { type: keyof typeof TYPES; description: string; maxLength?: number };
type ValueOf<Of extends Property> = z.infer<typeof TYPES[Of["type"]]>;
type Input<Properties extends Record<string, Property>, Required> = {
  [Name in keyof Properties]:
    | ValueOf<Properties[Name]>
    | (Name extends Required ? never : undefined);
};

/** A tool whose input is checked against the very schema that the model is shown. */
export function checkedTool<
  const Properties extends Record<string, Property>,
  const Required extends keyof Properties & string = never,
>(
  definition: Omit<LocalTool, "run" | "properties" | "required"> & {
    properties: Properties;
    required?: Required[];
  },
  run: (input: Input<Properties, Required>, signal: AbortSignal) => Promise<Reply> | Reply,
): LocalTool {
  const { name, properties, required = [] as string[] } = definition;
  const refuse = (problem: string): never => {
    throw new UserError(`Bad input for ${name} (${problem}).`, { hint: "Nothing was changed." });
  };
  const check = (input: Fields, key: string, { type, maxLength = Infinity }: Property): unknown => {
    const value = input[key] ?? undefined;
    if (value === undefined) return required.includes(key) ? refuse(`${key} is missing`) : value;
    const { error } = TYPES[type].safeParse(value);
    if (error) refuse(`${key}: ${firstProblem(error)}`);
    return String(value).length > maxLength
      ? refuse(`${key} is over ${maxLength} characters`)
      : value;
  };
  return {
    ...definition,
    run({ input }, signal) {
      const checked = Object.entries(properties)
        .map(([key, each]) => [key, check(input, key, each)]);
      return run(Object.fromEntries(checked), signal);
    },
  };
}
