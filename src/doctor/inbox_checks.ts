/**
 * Looks for damage in the sessions' inboxes. Sound ones are not mentioned.
 *
 * @module
 */

import { type Check, fail, warn } from "./check.ts";

export async function inboxChecks(home: string): Promise<Check[]> {
  const { inboxProblems } = await import("../sessions/mailbox/mailbox.entry.ts");
  return inboxProblems(home).map(({ message, hint, setAside }) =>
    (setAside ? warn : fail)("inbox", message, hint)
  );
}
