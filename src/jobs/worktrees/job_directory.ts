/**
 * Where one job works: its subject's worktree, or the folder itself.
 *
 * @module
 */

import type { DirectoryAccess } from "../../hosts/runner/sandbox.ts";
import type { ProcessOptions } from "../../lib/process.ts";
import type { SubjectFacts } from "./choice.ts";

/** A subject's work, as it stands in the person's repository. */
export interface Change {
  /** The person's checkout. */
  readonly repository: string;
  readonly branch: string;
  readonly commit: string;
  /** The commit that the work started from. */
  readonly base: string;
  readonly commits: number;
  readonly files: number;
  readonly insertions: number;
  readonly deletions: number;
}

/** One job's request for a directory. The process options are for the setup command. */
export interface DirectoryRequest
  extends Pick<ProcessOptions, "signal" | "graceMs" | "guardian" | "onStart" | "onOutput"> {
  readonly subject: string;
  /** What people call the subject, such as `ACME-88`. */
  readonly key?: string | null;
  /** Where the job would have run: the listener's directory, or another that is allowed. */
  readonly directory: string;
  /** For choosing among several repositories. Absent if the job has asked for `directory`. */
  facts?(): Promise<SubjectFacts>;
  note(text: string): void;
}

/** It is the job's alone until disposed of. */
export interface JobDirectory extends Disposable {
  readonly directory: string;
  /** The top of the person's checkout, if `directory` is in a worktree of it. */
  readonly checkout?: string;
  readonly access: DirectoryAccess;
  /** Variables that the job needs to work there. */
  readonly env: Readonly<Record<string, string>>;
  /** Tells the model where it is, and what becomes of its commits. */
  readonly briefing: string;
  /** The paths that jobs have changed and not committed, as far as is known. Ask before `collect`. */
  uncommitted(): Promise<string[]>;
  /** Called after every run, however it ended. `undefined` if the subject has no commits. */
  collect(): Promise<Change | undefined>;
}
