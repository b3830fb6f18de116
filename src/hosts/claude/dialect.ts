import type { HookDialect } from "../dialect.ts";

export const claudeDialect: HookDialect = {
  events: {
    start: "SessionStart",
    prompt: "UserPromptSubmit",
    tool: "PostToolUse",
    stop: "Stop",
    end: "SessionEnd",
  },
  speaksAtPrompt: true,
  output(moment, text, blocking) {
    // At a prompt, blocking would throw away what the person typed.
    return blocking && (moment === "stop" || moment === "tool")
      ? { decision: "block", reason: text }
      : { hookSpecificOutput: { hookEventName: this.events[moment], additionalContext: text } };
  },
};
