/**
 * What the session log records of a checkout: its branch, its new commits, and their being pushed.
 *
 * Only git's plumbing is run, which starts no program that the repository names.
 *
 * @module
 */

import type { Env } from "../../lib/env.ts";
import { addressOf } from "../../lib/git.ts";
import { basename } from "../../lib/paths.ts";
import { capture } from "../../lib/process.ts";
import { counted } from "../../lib/text.ts";
import { type Draft, fitToSend, nonEmpty, ticketsInBranch } from "./entries.ts";

export interface Position {
  readonly repo: string;
  readonly branch: string;
  readonly head?: string;
  /** Commits that were logged, and have not reached the upstream branch. */
  readonly unpushed: readonly string[];
}

const INERT = ["core.fsmonitor=false", "protocol.allow=never"].flatMap((each) => ["-c", each]);

/** Where the checkout around `cwd` stands now, and what has happened there since `before`. */
export async function observe(
  { cwd, env }: { cwd: string; env: Env },
  before: Position | undefined,
): Promise<{ position: Position; drafts: Draft[] } | undefined> {
  const git = async (...args: string[]): Promise<string[] | undefined> => {
    const argv = ["git", ...INERT, ...args];
    const result = await capture({ argv, cwd, env, timeoutMs: 2000 }).catch(() => undefined);
    return result?.exitCode === 0 ? result.stdout.split(/[\n\0]/).filter(Boolean) : undefined;
  };
  const [top, origin, name = "(detached)", head] = (await Promise.all([
    git("rev-parse", "--show-toplevel"),
    git("config", "--get", "remote.origin.url"),
    git("symbolic-ref", "--quiet", "--short", "HEAD"),
    git("rev-parse", "--quiet", "--verify", "HEAD"),
  ])).map((lines) => lines?.[0]);
  if (!top) return undefined;
  const here = {
    repo: repoOf(origin) ?? `local:${basename(top)}`,
    branch: fitToSend(name, 120),
    head,
  };
  const drafts: Draft[] = [];
  const note = (kind: string, summary: string, more: Partial<Draft>): void =>
    void drafts.push({ source: "gateway", kind, summary, ...more });
  if (!before) return { position: { ...here, unpushed: [] }, drafts };

  const stayed = here.repo === before.repo && here.branch === before.branch;
  const advanced = stayed && head !== before.head;
  const rewritten = advanced && before.head &&
    !await git("merge-base", "--is-ancestor", before.head, "HEAD");
  let unpushed = stayed && !rewritten ? before.unpushed : [];
  if (!stayed || rewritten) {
    const refs = nonEmpty({ tickets: ticketsInBranch(here.branch) });
    note("moved", `Now on ${here.branch}`, { refs, detail: rewritten ? { rewritten: true } : {} });
  } else if (advanced) {
    const range = [head!, ...before.head ? [`^${before.head}`] : []];
    const flags = ["--first-parent", "--max-count=10", "--no-commit-header", "--format=%H %s"];
    const commits = (await git("rev-list", ...flags, ...range, "--") ?? [])
      .map((line) => ({
        sha: line.split(" ", 1)[0]!,
        subject: fitToSend(line.replace(/^\w+/, ""), 120),
      }));
    const paths = await git(
      "diff-tree",
      "-r",
      "-z",
      "--name-only",
      "--no-commit-id",
      before.head ?? "--root",
      head!,
    ) ?? [];
    const folders = paths.map((path) => path.split("/").slice(0, -1).slice(0, 2).join("/"));
    const areas = [...new Set(folders)].filter(Boolean).slice(0, 5);
    note("commits", counted(commits.length, "commit"), { refs: { commits, areas } });
    unpushed = [...commits.map(({ sha }) => sha), ...unpushed].slice(0, 50);
  }

  const local = unpushed.length
    ? await git("rev-list", ...unpushed, "--not", "@{upstream}", "--")
    : undefined;
  const pushed = local ? unpushed.filter((sha) => !local.includes(sha)) : [];
  if (pushed.length) note("on_upstream", `${counted(pushed.length, "commit")} pushed`, {});
  return {
    position: { ...here, unpushed: unpushed.filter((sha) => !pushed.includes(sha)) },
    drafts,
  };
}

/** `host/owner/name`, with no credentials. */
function repoOf(remote = ""): string | undefined {
  const address = addressOf(remote);
  return address?.host.includes(".") ? `${address.host}/${address.path}` : undefined;
}
