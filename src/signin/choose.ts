/**
 * Choosing a workspace or an agent: by a flag, because there is only one, or by asking.
 *
 * @module
 */

import { UserError } from "../lib/errors.ts";
import { matching, type Named } from "../lib/names.ts";
import { oneLine } from "../lib/text.ts";
import type { RemoteAgent, Workspace } from "../papaya/user_api.ts";
import type { Prompter } from "./prompter.ts";

export interface Candidates<T extends Named> {
  readonly kind: "workspace" | "agent";
  readonly all: readonly T[];
  label(candidate: T): string;
}

export function workspacesIn(all: readonly Workspace[]): Candidates<Workspace> {
  const label = ({ id, name, slug }: Workspace): string =>
    oneLine(`${name || id}${slug ? ` (${slug})` : ""}`);
  return { kind: "workspace", all, label };
}

export function agentsIn<T extends RemoteAgent>(all: readonly T[]): Candidates<T> {
  const label = ({ id, name, handle, role }: T): string =>
    oneLine([name || id, handle && `@${handle}`, role && `(${role})`].filter(Boolean).join(" "));
  return { kind: "agent", all, label };
}

export interface Choosing {
  /** The flag's value, if it was given. */
  wanted?: string;
  /** Without one, or with nobody at it, a choice among several is an error. */
  prompter?: Prompter;
  /** The id that the picker starts on. */
  currentId?: string | null;
}

/** Throws `<kind>_not_found` or `<kind>_ambiguous`. */
export async function choose<T extends Named>(
  { kind, all, label }: Candidates<T>,
  { wanted, prompter, currentId }: Choosing,
): Promise<T> {
  const found = wanted === undefined ? all : matching(all, wanted);
  if (found.length === 1) return found[0]!;
  if (found.length > 1 && prompter?.interactive) {
    const choices = found.map((value) => ({ label: label(value), value }));
    const current = found.find(({ id }) => id === currentId);
    return await prompter.pickOne(`Which ${kind}?`, choices, current);
  }

  const matches = wanted === undefined ? "is available to you" : `matches "${wanted}"`;
  const offered = found.length ? found : all;
  const keyOf = (each: T): string => {
    const key = each.handle ?? each.slug;
    return key && matching(all, key).length === 1 ? key : each.id;
  };
  throw new UserError(`${found.length ? "More than one" : "No"} ${kind} ${matches}.`, {
    hint: offered.length
      ? `Give --${kind} one of ${oneLine(offered.map(keyOf).join(", "))}.`
      : "Create one in the Papaya app, or ask for access.",
    code: `${kind}_${found.length ? "ambiguous" : "not_found"}`,
  });
}
