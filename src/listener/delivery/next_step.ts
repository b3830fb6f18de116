/**
 * What to do about an open pull request. Nothing here sends or stores anything.
 *
 * @module
 */

import type { Check, Comment } from "../../jobs/delivery/github.ts";
import type { ChecksState, Follow, Tries, Wait } from "../ledger/deliveries.ts";

const MOST_TRIES = 2;

export interface Seen {
  /** The pull request's commit, and whether we pushed it. */
  readonly commit: string;
  readonly isOurs: boolean;
  /** Absent while GitHub works it out. */
  readonly mergeable?: boolean;
  readonly checks: readonly Check[];
  readonly baseChecks: readonly Check[];
  /** The commit is recent enough for its other checks to be worth waiting for. */
  readonly isRecent: boolean;
  /** From people who can write to the repository, and not yet passed on. */
  readonly comments: readonly Comment[];
  /** Papaya gives no lease on an instruction that has its result. */
  readonly canResume: boolean;
}

export type Round =
  | { readonly do: "review"; readonly comments: readonly Comment[] }
  | { readonly do: "checks"; readonly failed: readonly Check[] }
  | { readonly do: "conflict" };

export type Step = Round | { readonly do: "nothing" } | { readonly do: "tell"; readonly why: Wait };

/** Checks that were all skipped have shown no more than none at all. */
export function checksState(checks: readonly Check[]): ChecksState {
  const has = (wanted: Check["result"]): boolean => checks.some(({ result }) => result === wanted);
  return has("failed")
    ? "failing"
    : has("pending") || has("halted")
    ? "pending"
    : has("passed")
    ? "passing"
    : "none";
}

export function nextStep(seen: Seen, before: Follow): { step: Step; follow: Follow } {
  const { commit, checks, baseChecks, comments, canResume } = seen;
  const named = (among: readonly Check[], name: string, result: Check["result"]): boolean =>
    among.some((check) => check.name === name && check.result === result);
  // A quick check can pass before the one that failed has so much as started.
  const isMended = checksState(checks) === "passing" &&
    before.checkTries?.names.every((name) => named(checks, name, "passed"));
  const follow: Follow = {
    ...before,
    checks: checksState(checks),
    checkTries: isMended ? undefined : before.checkTries,
    conflictTries: seen.mergeable ? undefined : before.conflictTries,
    gathered: comments.length,
    waiting: undefined,
  };
  const nothing = { step: { do: "nothing" }, follow } as const;
  const wait = (why: Wait): { step: Step; follow: Follow } => {
    const waits = before.told?.commit === commit ? before.told.waits : [];
    if (waits.includes(why)) return { ...nothing, follow: { ...follow, waiting: why } };
    const told = { commit, waits: [...waits, why] };
    return { step: { do: "tell", why }, follow: { ...follow, waiting: why, told } };
  };
  const another = (tries: Tries | undefined): Tries | undefined =>
    canResume && tries?.commit !== commit && (tries?.count ?? 0) < MOST_TRIES
      ? { commit, count: (tries?.count ?? 0) + 1 }
      : undefined;

  if (!seen.isOurs) return wait("pushed_by_other");
  if (comments.length > 0 && canResume) {
    // Someone may still be writing, until a look finds nothing new.
    if (comments.length !== before.gathered) return nothing;
    const taken = [...before.seen ?? [], ...comments.map(({ key }) => key)];
    return { step: { do: "review", comments }, follow: { ...follow, seen: taken, gathered: 0 } };
  }
  if (seen.mergeable === false) {
    const conflictTries = another(follow.conflictTries);
    if (!conflictTries) return wait("conflict");
    return { step: { do: "conflict" }, follow: { ...follow, conflictTries } };
  }

  const failing = checks.filter(({ result }) => result === "failed");
  const mayChange = checks.some(({ result }) => result === "pending") ||
    failing.some(({ name }) => named(baseChecks, name, "pending"));
  if (failing.length === 0 || (mayChange && seen.isRecent)) return nothing;
  const failed = failing.filter(({ name }) => !named(baseChecks, name, "failed"));
  if (failed.length === 0) return wait("base_fails");
  const tries = another(follow.checkTries);
  if (!tries) return wait("checks");
  const checkTries = { ...tries, names: failed.map(({ name }) => name) };
  return { step: { do: "checks", failed }, follow: { ...follow, checkTries } };
}

/** A person's word ends a run of tries. A commit that has had its try gets no other. */
export function afterPerson(follow: Follow): Follow {
  const { checkTries, conflictTries } = follow;
  return {
    ...follow,
    checkTries: checkTries && { ...checkTries, count: 0 },
    conflictTries: conflictTries && { ...conflictTries, count: 0 },
  };
}
