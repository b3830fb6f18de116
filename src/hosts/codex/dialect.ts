import { claudeDialect } from "../claude/dialect.ts";
import type { HookDialect } from "../dialect.ts";

/** As Claude Code's, except that blocking after a tool would replace that tool's result. */
export const codexDialect: HookDialect = {
  ...claudeDialect,
  output: (moment, text) => claudeDialect.output(moment, text, false),
};
