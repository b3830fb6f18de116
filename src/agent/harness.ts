import { type Env, variable } from "../lib/env.ts";

/** The coding agents that can be connected, by their names in `config.json`. */
export const HARNESSES = ["claude", "cursor", "codex"] as const;
export type Harness = (typeof HARNESSES)[number];

export const HARNESS_LABELS: Readonly<Record<Harness, string>> = {
  claude: "Claude Code",
  cursor: "Cursor",
  codex: "Codex",
};

const TELLTALE_VARIABLES: readonly [Harness, string[]][] = [
  ["claude", ["CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT"]],
  ["codex", ["CODEX_HOME", "CODEX_SANDBOX"]],
  ["cursor", ["CURSOR_TRACE_ID", "CURSOR_AGENT"]],
];

export function harnessNamed(name: string | null | undefined): Harness | undefined {
  const key = name?.toLowerCase();
  return key === "claude-code" ? "claude" : HARNESSES.find((harness) => harness === key);
}

/** The harness that started this process, as far as its environment tells. */
export function harnessOf(env: Env): Harness | undefined {
  return harnessNamed(variable(env, "PAPAYA_HARNESS")) ??
    TELLTALE_VARIABLES.find(([, names]) => names.some((name) => variable(env, name)))?.[0];
}
