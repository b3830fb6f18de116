import type { Host } from "../host.ts";

export const claude: Host = {
  label: "Claude Code",
  runtimeKind: "claude-code",
  variables: ["CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT"],
  pidVariable: "CLAUDE_PID",
  relistingClient: "claude-code",
  runsJobs: true,
  load: () => import("./claude.entry.ts"),
  dialect: {
    events: {
      start: "SessionStart",
      prompt: "UserPromptSubmit",
      tool: "PostToolUse",
      stop: "Stop",
      end: "SessionEnd",
    },
    speaksAtPrompt: true,
    output(point, text, blocking) {
      // At a prompt, blocking would throw away what the person typed.
      return blocking && (point === "stop" || point === "tool")
        ? { decision: "block", reason: text }
        : { hookSpecificOutput: { hookEventName: this.events[point], additionalContext: text } };
    },
  },
};
