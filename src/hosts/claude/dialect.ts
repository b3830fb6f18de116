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
  output(moment, text, urgent) {
    // At a prompt, blocking would throw away what the person typed.
    return moment === "stop" || (moment === "tool" && urgent)
      ? { decision: "block", reason: text }
      : { hookSpecificOutput: { hookEventName: this.events[moment], additionalContext: text } };
  },
};
