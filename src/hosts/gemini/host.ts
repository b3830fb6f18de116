import type { Host } from "../host.ts";

export const gemini: Host = {
  label: "Gemini CLI",
  runtimeKind: "gemini",
  variables: ["GEMINI_CLI"],
  load: () => import("./gemini.entry.ts"),
  dialect: {
    events: {
      start: "SessionStart",
      prompt: "BeforeAgent",
      tool: "AfterTool",
      stop: "AfterAgent",
      end: "SessionEnd",
    },
    speaksAtPrompt: true,
    output(point, text) {
      // Anywhere else, a denial would throw away the person's prompt or the tool's result.
      return point === "stop"
        ? { decision: "deny", reason: text }
        : { hookSpecificOutput: { hookEventName: this.events[point], additionalContext: text } };
    },
  },
};
