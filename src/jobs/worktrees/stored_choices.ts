/**
 * The repository that each subject was given, which stays with it after its worktree has gone.
 *
 * @module
 */

import { UserError } from "../../lib/errors.ts";
import { filesIn, readText, remove, writeAtomic } from "../../lib/files.ts";
import { join } from "../../lib/paths.ts";
import { lstat } from "../../lib/tree.ts";
import { type Candidate, chooseRepository, questionAbout, type SubjectFacts } from "./choice.ts";
import { subjectName } from "./location.ts";

const KEPT_MS = 365 * 24 * 3_600_000;
const ASKED = "?";

export class StoredChoices {
  readonly #folder: string;
  readonly #agent: string;

  /** `top` is the folder that worktrees are kept in. */
  constructor(top: string, agent: string) {
    this.#folder = join(top, ".subjects");
    this.#agent = agent;
    for (const path of filesIn(this.#folder)) {
      if (Date.now() - Number(lstat(path)?.mtime) > KEPT_MS) remove(path);
    }
  }

  /** Throws `repository_unsettled`, whose message is the question to ask on the subject. */
  async settle<T extends Candidate>(
    candidates: readonly T[],
    subject: string,
    facts: () => Promise<SubjectFacts>,
    known: T | undefined,
  ): Promise<T> {
    const path = join(this.#folder, await subjectName(this.#agent, subject));
    const stored = readText(path);
    const chosen = candidates.find(({ directory }) => directory === stored) ?? known ??
      chooseRepository(
        candidates,
        await facts(),
        stored === ASKED,
      );
    writeAtomic(path, chosen?.directory ?? ASKED);
    if (chosen) return chosen;
    throw new UserError(questionAbout(candidates), {
      hint: "Answer on the subject, or list its repository with --repo.",
      code: "repository_unsettled",
    });
  }
}
