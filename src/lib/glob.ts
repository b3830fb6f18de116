/**
 * Name patterns as Python's `fnmatchcase` reads them: `*`, `?`, `[a-z]` and `[!abc]`.
 *
 * Glob libraries are made for paths, and give `/`, `.`, `\` and braces meanings of their own.
 *
 * @module
 */

type Step = "*" | ((character: string) => boolean);

/** A `]` that opens a set is a member of it, and a `[` that never closes is itself. */
const PARTS = /\[(?:![^]|[^!])[^\]]*\]|[^]/gu;
const WILDCARD_OR_END = /[*?[]|$/;

/** Matches whole names, case and all, in time no worse than the two lengths multiplied. */
export function globMatcher(glob: string): (name: string) => boolean {
  const literalStart = glob.slice(0, glob.search(WILDCARD_OR_END));
  let steps: Step[] | undefined;
  return (name) => {
    // Of many patterns, nearly all are ruled out here, and need never be taken apart.
    if (!name.startsWith(literalStart)) return false;
    steps ??= (glob.match(PARTS) ?? []).map(stepOf);
    const characters = Array.from(name);
    let [step, at, lastStar, starEnd] = [0, 0, -1, 0];
    while (at < characters.length) {
      const next = steps[step];
      if (next === "*") [lastStar, starEnd] = [step++, at];
      else if (next?.(characters[at]!)) [step, at] = [step + 1, at + 1];
      else if (lastStar >= 0) [step, at] = [lastStar + 1, ++starEnd];
      else return false;
    }
    return steps.slice(step).every((rest) => rest === "*");
  };
}

function stepOf(part: string): Step {
  if (part === "*") return part;
  if (part === "?") return () => true;
  if (part[0] !== "[" || part === "[") return (character) => character === part;
  const negated = part[1] === "!";
  const ranges = Array.from(
    part.slice(negated ? 2 : 1, -1).matchAll(/([^])(?:-([^]))?/gu),
    ([, low, high = low]) => [low!.codePointAt(0)!, high!.codePointAt(0)!] as const,
  );
  return (character) => {
    const point = character.codePointAt(0)!;
    return ranges.some(([low, high]) => low <= point && point <= high) !== negated;
  };
}
