import { toggle } from "./env.ts";
import { isUserError, messageOf } from "./errors.ts";
import { redact } from "./redact.ts";
import { printable } from "./text.ts";
import type { World } from "./world.ts";

/** Prints what happened and what to do next, and returns the exit status. */
export function reportFailure(
  error: unknown,
  { stdout, stderr, env }: World,
  { json = false, program = "papaya-agent", debugVariable = "PAPAYA_DEBUG" } = {},
): number {
  const known = isUserError(error);
  const hint = known
    ? error.hint
    : /\(os error \d+\)/.test(messageOf(error))
    ? "Check that path, its permissions and the free space, then try again."
    : `This is a fault in ${program}. ${debugVariable}=1 shows the details for a report.`;
  const details = toggle(env, debugVariable) ? [Deno.inspect(error)] : [];
  const lines = [messageOf(error), hint, ...details].filter(Boolean).map((text) =>
    printable(redact(text))
  );
  if (json) {
    const code = (known && error.code) || "failed";
    stdout.line(JSON.stringify({ ok: false, error: { code, message: lines.join(" ") } }));
  } else stderr.lines(lines);
  return known ? error.exitCode : 1;
}
