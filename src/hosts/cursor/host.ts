import type { Host } from "../host.ts";

export const cursor: Host = {
  label: "Cursor",
  runtimeKind: "cursor",
  variables: ["CURSOR_TRACE_ID", "CURSOR_AGENT"],
  load: () => import("./cursor.entry.ts"),
  dialect: {
    events: {
      start: "sessionStart",
      prompt: "beforeSubmitPrompt",
      tool: "postToolUse",
      stop: "stop",
      end: "sessionEnd",
    },
    speaksAtPrompt: false,
    output: (point, text) =>
      point === "stop" ? { followup_message: text } : { additional_context: text },
  },
};
