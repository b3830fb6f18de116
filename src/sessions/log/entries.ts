/**
 * What a model's report becomes in the session log.
 *
 * @module
 */

import { redact } from "../../lib/redact.ts";
import { oneLine } from "../../lib/text.ts";
import type { Report } from "./report.ts";

/** An entry before it is numbered. */
export interface Draft {
  readonly source: "agent" | "gateway";
  readonly kind: string;
  readonly summary: string;
  readonly refs?: Readonly<Record<string, unknown>>;
  readonly detail?: Readonly<Record<string, unknown>>;
}

export interface Ticket {
  readonly provider: string;
  readonly record: string;
  readonly role: "primary" | "related";
  readonly url?: string;
}

const KEY = /(?<![a-z0-9])[a-z][a-z0-9]{1,9}-\d{1,7}(?![a-z0-9])/gi;
const PROVIDERS: Record<string, string> = { "github.com": "github", "linear.app": "linear" };

export function fitToSend(text: string, limit: number): string {
  return oneLine(redact(text), limit);
}

/** A link less its credentials. */
function webAddress(text: string): URL | undefined {
  const url = URL.parse(fitToSend(text, 500));
  if (!url || !/^https?:$/.test(url.protocol)) return undefined;
  return Object.assign(url, { username: "", password: "" });
}

function ticketOf(text: string, role: Ticket["role"]): Ticket {
  const url = webAddress(text);
  if (!url) return { provider: "tracker", record: fitToSend(text, 120).toUpperCase(), role };
  const record = url.pathname.split("/").findLast(Boolean) ?? url.host;
  return { provider: PROVIDERS[url.host] ?? url.host, record, role, url: url.href };
}

export function ticketsInBranch(branch = ""): Ticket[] {
  return (branch.match(KEY) ?? []).slice(0, 3).map((key) => ticketOf(key, "primary"));
}

/** `resolves` holds the ids of the blockers that it ends. */
export function draftOf(report: Report, resolves: readonly string[]): Draft {
  const { kind, tickets = [], related = [], phase, outcome = "finished" } = report;
  const links = (report.links ?? []).flatMap((text) => webAddress(text)?.href ?? []);
  const prs = links.flatMap((url) => {
    const [, repo, number] = /^https:\/\/(github\.com\/[^/]+\/[^/]+)\/pull\/(\d+)/.exec(url) ?? [];
    return repo && kind !== "goal" ? { repo, number: Number(number), url } : [];
  });
  const named = [
    ...tickets.map((each) => ticketOf(each, "primary")),
    ...related.map((each) => ticketOf(each, "related")),
  ];
  return {
    source: "agent",
    kind,
    summary: fitToSend(report.summary, 240),
    refs: nonEmpty({ tickets: named, links, prs }),
    detail: {
      ...nonEmpty({ resolves }),
      ...kind === "milestone" && phase && { phase },
      ...kind === "done" && { outcome },
    },
  };
}

export function nonEmpty(lists: Record<string, readonly unknown[]>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(lists).filter(([, list]) => list.length));
}
