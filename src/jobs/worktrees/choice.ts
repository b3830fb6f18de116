/**
 * Which of several repositories a subject belongs to. What people wrote is only compared with the
 * listed repositories, never used as a path.
 *
 * @module
 */

import { addressOf } from "../../lib/git.ts";
import { valueAt } from "../../lib/json.ts";
import { basename } from "../../lib/paths.ts";

/** What is known of a subject. */
export interface SubjectFacts {
  /** The event's payload, then the item's record: whatever may have a field for the repository. */
  readonly records: readonly unknown[];
  /** The item's title and description. */
  readonly about: string;
  /** What this event says, which may answer our question. */
  readonly latest: string;
}

export interface Candidate {
  readonly directory: string;
  /** The addresses of its remotes. */
  readonly remotes: readonly string[];
}

const FIELDS = ["repo", "repository", "repository_url", "repository_path"];
const FORMS = ["url", "path", "slug", "name"];

/** The first value that names a repository. */
function namedBy(records: readonly unknown[]): string | undefined {
  return [...records, ...records.map((record) => valueAt(record, "metadata"))]
    .flatMap((record) => FIELDS.map((name) => valueAt(record, name)))
    .flatMap((value) => [value, ...FORMS.map((form) => valueAt(value, form))])
    .find((value): value is string => typeof value === "string" && value.trim() !== "");
}

/** A remote's address as `host/owner/name`, or a name or path as it is. */
function normalized(named: string): string {
  const text = named.trim().toLowerCase();
  const address = addressOf(text);
  return address ? `${address.host}/${address.path}` : text.replace(/^file:\/\/|(\.git)?\/*$/g, "");
}

function namesOf({ directory, remotes }: Candidate): string[] {
  const ofRemotes = remotes.map(normalized)
    .flatMap((address) => [address, address.split("/").slice(-2).join("/"), basename(address)]);
  const path = directory.toLowerCase();
  return [basename(path), ...ofRemotes, path.split("/").slice(-2).join("/"), path].filter(Boolean);
}

/** Those that `text` names as a word of its own, or by an address. */
function mentioned<T extends Candidate>(candidates: readonly T[], text: string): T[] {
  const plain = text.toLowerCase();
  return candidates.filter((candidate) =>
    namesOf(candidate).some((name) => {
      // `shop` is not named by `src/shop`, `other/shop`, `shop-api` or `shop.ts`.
      const before = name.includes("/") ? "[\\w.-]" : "[\\w./-]";
      const after = name.includes("/") ? "[\\w-]" : "[\\w/-]";
      const pattern = `(?<!${before})${RegExp.escape(name)}(\\.git)?(?!${after}|\\.\\w)`;
      return new RegExp(pattern).test(plain);
    })
  );
}

function only<T>(matches: readonly T[]): T | undefined {
  return matches.length === 1 ? matches[0] : undefined;
}

/** `undefined` if that is not settled. Once we have asked, the answer comes first. */
export function chooseRepository<T extends Candidate>(
  candidates: readonly T[],
  { records, about, latest }: SubjectFacts,
  hasAsked: boolean,
): T | undefined {
  const answered = hasAsked ? only(mentioned(candidates, latest)) : undefined;
  if (answered) return answered;
  const named = namedBy(records);
  if (named) return only(candidates.filter((one) => namesOf(one).includes(normalized(named))));
  return only(candidates) ?? only(mentioned(candidates, `${about}\n${latest}`));
}

/** Names no path, since it is posted where others read it. */
export function questionAbout(candidates: readonly Candidate[]): string {
  const labels = candidates.map((candidate) => labelOf(candidate, candidates));
  return `Which repository is this for? Reply with one of: ${labels.join(", ")}.`;
}

/** A short name that means this one alone. */
export function labelOf(
  candidate: Candidate,
  candidates: readonly Candidate[],
): string | undefined {
  return namesOf(candidate).filter((name) => name.split("/").length <= 2)
    .find((name) => only(mentioned(candidates, name)) === candidate);
}
