import type { Harness } from "../agent/harness.ts";
import { claudeDialect } from "./claude/dialect.ts";
import { codexDialect } from "./codex/dialect.ts";
import { cursorDialect } from "./cursor/dialect.ts";
import type { HookDialect, Moment } from "./dialect.ts";

const DIALECTS: Readonly<Record<Harness, HookDialect>> = {
  claude: claudeDialect,
  codex: codexDialect,
  cursor: cursorDialect,
};

export function dialectOf(harness: Harness = "claude"): HookDialect {
  return DIALECTS[harness];
}

export function momentOf({ events }: HookDialect, event: unknown): Moment | undefined {
  return (Object.keys(events) as Moment[]).find((moment) => events[moment] === event);
}
