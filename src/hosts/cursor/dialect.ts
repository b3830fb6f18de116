import type { HookDialect } from "../dialect.ts";

export const cursorDialect: HookDialect = {
  events: {
    start: "sessionStart",
    prompt: "beforeSubmitPrompt",
    tool: "postToolUse",
    stop: "stop",
    end: "sessionEnd",
  },
  speaksAtPrompt: false,
  output: (moment, text) =>
    moment === "stop" ? { followup_message: text } : { additional_context: text },
};
