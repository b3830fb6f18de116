import * as z from "zod/mini";
import { described, optional } from "../../lib/tool.ts";

/** What the model gives `papaya_checkpoint`. */
export function reportFields() {
  const fewTexts = z.array(z.string().check(z.maxLength(500))).check(z.maxLength(5));
  return {
    kind: z.enum(["goal", "milestone", "decision", "blocked", "done"]),
    summary: described(z.string().check(z.minLength(1)), "One line, cut at 240 characters."),
    tickets: optional(fewTexts, "The keys or URLs of the tickets that this is for."),
    related: optional(fewTexts, "Other tickets that it touches."),
    links: optional(fewTexts, "URLs, such as a pull request's."),
    outcome: optional(z.enum(["finished", "dropped"]), "For done."),
    resolves: optional(z.union([z.string(), z.boolean()]), "A blocker_id, or true for the newest."),
    phase: optional(z.enum(["implement", "test", "review"]), "For a milestone."),
    workdir: optional(z.string(), "The checkout that you work in, if not where the session began."),
  };
}

export type Report = z.output<z.ZodMiniObject<ReturnType<typeof reportFields>>>;
