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
    return await prompter.pickOne(
      `Choose ${kind === "agent" ? "an" : "a"} ${kind}`,
      choices,
      current,
    );
  }

  if (found.length > 1) {
    const labels = found.map(label);
    const distinct = found.map(({ id }, at) =>
      labels.indexOf(labels[at]!) === labels.lastIndexOf(labels[at]!)
        ? labels[at]
        : `${labels[at]} [${id}]`
    );
    // Papaya's runtime reads its choices from this line, which must be the last.
    const message =
      `Multiple Papaya ${kind}s found. Re-run with \`--${kind} <${kind}>\`. Available: ${
        distinct.join("; ")
      }`;
    throw new UserError(message, { hint: "", code: `${kind}_ambiguous` });
  }
  const keyOf = (each: T): string => {
    const key = each.handle ?? each.slug;
    return key && matching(all, key).length === 1 ? key : each.id;
  };
  throw new UserError(
    `No ${kind} ${wanted === undefined ? "is available to you" : `matches "${wanted}"`}.`,
    {
      hint: all.length
        ? `Give --${kind} one of ${oneLine(all.map(keyOf).join(", "))}.`
        : "Create one in the Papaya app, or ask for access.",
      code: `${kind}_not_found`,
    },
  );
}
