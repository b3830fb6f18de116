/**
 * Takes one finished run's commit to the remote, and to a pull request.
 *
 * Each step first looks at what the remote and GitHub have, so all of it can be repeated after a
 * crash or a lost answer.
 *
 * @module
 */

import type { GitHub, Pull } from "../../jobs/delivery/github.ts";
import { type DeliveryOutcome, pushCommit } from "../../jobs/delivery/push.ts";
import { secretsOf } from "../../jobs/delivery/secrets.ts";
import type { Target } from "../../jobs/delivery/targets.ts";
import type { JobResult } from "../../jobs/job.ts";
import { Repository } from "../../jobs/worktrees/repository.ts";
import { isUserError } from "../../lib/errors.ts";
import { maskSecrets } from "../../lib/redact.ts";
import { oneLine } from "../../lib/text.ts";
import type { DeliveryRecord } from "../ledger/deliveries.ts";
import { postable } from "../report/wording.ts";
import type { DeliveryDependencies } from "./dependencies.ts";
import type { PullRequestFollower } from "./follower.ts";
import { reference } from "./origin.ts";

/** GitHub takes 256 characters. */
const TITLE_LIMIT = 200;

export interface Publishing extends DeliveryDependencies, Target {
  readonly follower: PullRequestFollower;
  readonly signal: AbortSignal;
}

export async function publish(
  record: DeliveryRecord,
  result: JobResult,
  deps: Publishing,
): Promise<DeliveryOutcome> {
  const { follower, github, ledger, remote, signal, targets: { setting } } = deps;
  const { subject } = record;
  const { commit, branch: local } = result.change!;
  const save = (change: Partial<DeliveryRecord>): void => {
    record = ledger.deliveries.save({ ...record, ...change });
  };
  if (commit === record.delivered?.commit) return { is: "unchanged" };

  if (github && record.pull !== undefined && !record.ended) {
    record = follower.noteEnd(record, await github.pull(record.pull, signal));
  }
  if (record.ended && record.pushed.includes(commit)) return { is: "unchanged" };
  if (record.ended) {
    const { about, repository, pending } = record;
    record = ledger.deliveries.save({
      subject,
      about,
      repository,
      pending,
      pushed: [],
      follow: {},
    });
  }

  const wanted = record.branch ?? local.replace(/^papaya-/, "papaya/");
  let { branch, pull } = github && record.pull === undefined
    ? await usableBranch(github, wanted, commit, signal)
    : { branch: wanted, pull: undefined };
  save({ branch });

  const repository = await Repository.open(remote.checkout, setting.env);
  const place = await deps.worktrees.all.find(({ checkout }) =>
    checkout.root === record.repository
  )!
    .placeOf(subject);
  const secrets = [
    deps.token(),
    ...secretsOf(setting.env, record.repository, place.read().included),
  ];
  if (pull?.state !== "closed") {
    const pushed = await pushCommit({
      remote,
      repository,
      place,
      branch,
      commit,
      secrets,
      signal,
      allowCiChanges: setting.allowCiChanges,
      ours: record.pushed,
      onPush() {
        save({ pushed: [...new Set([...record.pushed, commit])] });
        ledger.flush();
      },
    });
    if (pushed.is === "held") return pushed;
    if (pushed.is === "merged") return { is: "unchanged" };
    // A person may have pushed it for us, after it was held back.
    save({ pushed: [...new Set([...record.pushed, commit])], link: record.link ?? pushed.link });
  }
  if (!github) return { is: "pushed", branch, link: record.link };
  if (record.pull !== undefined) return { is: "pull_request", link: record.link! };

  try {
    const words = await describe(record, result, repository, secrets);
    pull ??= await github.open(
      { head: branch, base: await remote.base(signal), ...words },
      signal,
    );
  } catch (error) {
    // One that has only just been opened is found at the next try.
    if (!isUserError(error, "github_refused") || /already exists/.test(error.message)) throw error;
    return { is: "held", held: { why: "pull_request_refused", said: error.message } };
  }
  save({ pull: pull.number, link: pull.html_url });
  return { is: "pull_request", link: pull.html_url };
}

/** The first name that no closed pull request has used for other work, with its pull request. */
async function usableBranch(
  github: GitHub,
  wanted: string,
  commit: string,
  signal: AbortSignal,
): Promise<{ branch: string; pull: Pull | undefined }> {
  for (let count = 1;; count++) {
    const branch = count === 1 ? wanted : `${wanted}-${count}`;
    const pulls = await github.pullsFrom(branch, signal);
    const pull = pulls.find(({ state }) => state === "open") ??
      pulls.find(({ head }) => head.sha === commit);
    if (pull || pulls.length === 0) return { branch, pull };
  }
}

/** Only the job's own words: the item's are not for everyone who can read the repository. */
async function describe(
  record: DeliveryRecord,
  { change, closing, directory }: JobResult,
  { git }: Repository,
  secrets: readonly string[],
): Promise<{ title: string; body: string }> {
  const fit = (text: string): string => postable(maskSecrets(text, secrets), directory);
  const { title, summary = "" } = closing?.finish ?? {};
  const subjectLine = ["log", "-1", "--no-show-signature", "--format=%s", change!.commit];
  return {
    title: oneLine(fit(title?.trim() || await git.run(subjectLine)), TITLE_LIMIT) || record.branch!,
    body: [fit(summary), reference(record)].filter(Boolean).join("\n\n"),
  };
}
