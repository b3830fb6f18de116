import { claudeDialect } from "../claude/dialect.ts";
import type { HookDialect } from "../dialect.ts";

/** Only blocking continues a turn here, and after a tool it would replace that tool's result. */
export const codexDialect: HookDialect = {
  ...claudeDialect,
  output: (moment, text) => claudeDialect.output(moment, text, moment === "stop"),
};
