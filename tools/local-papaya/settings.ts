/** How the stand-in behaves. Every field may be changed while it runs. */
export interface Settings {
  /** The server's clock, in milliseconds since the epoch. @default Date.now */
  now: () => number;
  /** Waits out `latencyMs`. A simulation passes its own. */
  sleep: (ms: number) => Promise<void>;
  /** Added before every API request is handled. @default 0 */
  latencyMs: number;
  /** The longest lease granted, and the one granted when none is asked for. @default 900 */
  leaseTtlSeconds: number;
  /** Keep a work item for the first machine that took it, until it is handed back. @default false */
  enforceHolds: boolean;
  /** Act as a server that predates browser sign-in, refusal reasons and hand-back. @default false */
  oldServer: boolean;
  /** What the person answers on the browser and device sign-in pages. @default "approve" */
  consent: "approve" | "deny";
  /** How the hosted MCP endpoint answers a POST. @default "json" */
  mcpReplies: "json" | "sse";
  /** Whether the hosted MCP endpoint issues session ids. @default true */
  mcpSessions: boolean;
  /** Keep every request and tool call. Benchmarks turn this off. @default true */
  record: boolean;
}

export const defaultSettings: Settings = {
  now: Date.now,
  sleep: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
  latencyMs: 0,
  leaseTtlSeconds: 900,
  enforceHolds: false,
  oldServer: false,
  consent: "approve",
  mcpReplies: "json",
  mcpSessions: true,
  record: true,
};

export function timestamp(settings: Settings, offsetMs = 0): string {
  return new Date(settings.now() + offsetMs).toISOString();
}
