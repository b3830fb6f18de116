/**
 * The checkable part of an agent's rules, for the pass-through, `guard` and the smaller servers.
 *
 * A rule that we cannot read never blocks anything. An input that we cannot search breaks the rule.
 *
 * @module
 */

import { globMatcher } from "../lib/glob.ts";
import { isTooDeep, MOST_DEPTH, valueAt } from "../lib/json.ts";
import { pythonDumps } from "../lib/python_json.ts";
import { oneLine } from "../lib/text.ts";
import { textAt } from "../papaya/events.ts";

interface Rule {
  readonly source: unknown;
  covers(tool: string): boolean;
  /** What the input must contain. Without it the tool is denied outright. */
  readonly substring: string | undefined;
}

/**
 * Why a call is denied, or `undefined` if it may go ahead. `input` is read only if a rule looks
 * inside it, and should keep its numbers as written (`parseExact`).
 */
export type RuleCheck = (tool: string, input: () => unknown) => string | undefined;

/** The prefix that Claude Code or Codex puts before our tools, from a plugin or not. */
const HOST_PREFIX = /^mcp__(plugin_papaya_)?papaya__/;

/** A Papaya tool's own name, or `undefined` for any other tool of the host. */
export function papayaToolIn(hostToolName: string): string | undefined {
  return HOST_PREFIX.test(hostToolName) ? hostToolName.replace(HOST_PREFIX, "") : undefined;
}

/** `rules` as the context bundle has them. */
export function ruleCheck(rules: readonly unknown[]): RuleCheck {
  const readable = rules.map(ruleOf).filter((rule) => rule !== undefined);
  const byTool = new Map<string, Rule[]>();
  return (tool, input) => {
    if (!byTool.has(tool)) byTool.set(tool, readable.filter((rule) => rule.covers(tool)));
    let searched: string | null | undefined;
    const broken = byTool.get(tool)!.flatMap(({ source, substring }) => {
      if (substring === undefined) return `${headingOf(source)} (${oneLine(tool)} is not allowed.)`;
      if ((searched ??= searchable(input()))?.includes(substring)) return [];
      const need = searched === null
        ? `be nested at most ${MOST_DEPTH} deep to be checked`
        : `contain "${substring}"`;
      return `${headingOf(source)} (The input of ${oneLine(tool)} must ${need}.)`;
    });
    return broken.join("\n") || undefined;
  };
}

function searchable(input: unknown): string | null {
  if (isTooDeep(input)) return null;
  return typeof input === "string" ? input : pythonDumps(input, { ascii: false });
}

function ruleOf(rule: unknown): Rule | undefined {
  const denied = textAt(rule, "enforce", "deny_tool");
  if (denied) return { source: rule, covers: globMatcher(denied), substring: undefined };
  const glob = textAt(rule, "enforce", "require_substring", "tool");
  const substring = valueAt(rule, "enforce", "require_substring", "substring");
  if (!glob || typeof substring !== "string" || !substring) return undefined;
  return { source: rule, covers: globMatcher(glob), substring };
}

function headingOf(rule: unknown): string {
  const id = valueAt(rule, "id") ?? "unnamed";
  return oneLine(`Blocked by agent rule [${id}]: ${textAt(rule, "text") ?? ""}`);
}
