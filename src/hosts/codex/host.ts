import { claude } from "../claude/host.ts";
import type { Host } from "../host.ts";

export const codex: Host = {
  label: "Codex",
  runtimeKind: "codex",
  variables: ["CODEX_HOME", "CODEX_SANDBOX"],
  runsJobs: true,
  load: () => import("./codex.entry.ts"),
  daemon: { program: /(^|\/)codex( |$)/, server: /codex app-server / },
  dialect: {
    ...claude.dialect,
    // Only blocking continues a turn here, and after a tool it would replace that tool's result.
    output: (point, text) => claude.dialect.output(point, text, point === "stop"),
  },
};
