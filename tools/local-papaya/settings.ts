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
  /** Route events as Papaya does. When off, any machine may reserve any free subject. @default true */
  routing: boolean;
  /** After a decline or an expiry, other machines get a pickup window first. @default false */
  peersFirst: boolean;
  /** A takeover bars machines from the subject for a day. @default true */
  barAfterTakeover: boolean;
  /** A plain release of work that looks unfinished opens a new pickup window. @default false */
  releaseRestartsWindow: boolean;
  /** An agent's comments and status changes come back to it as events. @default false */
  echoOwnWrites: boolean;
  /** How long work waits for its first reserve. @default 720 */
  pickupWindowSeconds: number;
  /** Act as a server that predates browser sign-in, refusal reasons, hand-back and tasks. @default false */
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
  routing: true,
  peersFirst: false,
  barAfterTakeover: true,
  releaseRestartsWindow: false,
  echoOwnWrites: false,
  pickupWindowSeconds: 720,
  oldServer: false,
  consent: "approve",
  mcpReplies: "json",
  mcpSessions: true,
  record: true,
};

export function timestamp(settings: Settings, offsetMs = 0): string {
  return new Date(settings.now() + offsetMs).toISOString();
}
