/**
 * Turns samples into medians, ratios and verdicts, and those into Markdown.
 *
 * @module
 */

import { markdownTable } from "../markdown.ts";
import type { Metric, Sample, Target } from "./suite.ts";

export interface Result {
  name: string;
  /** By contender, ours first. */
  samples: ReadonlyMap<string, readonly Sample[]>;
  targets: readonly Target[];
}

export interface Verdict {
  comparison: string;
  target: string;
  measured: string;
  met: boolean;
}

const METRICS: Readonly<Record<Metric, { heading: string; unit: string }>> = {
  ms: { heading: "Time", unit: " ms" },
  perSecond: { heading: "Rate", unit: "/s" },
  mb: { heading: "Memory", unit: " MB" },
  wakeUps: { heading: "Wake-ups", unit: "/s" },
};

export function quantile(values: readonly number[], share: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (sorted.length - 1) * share;
  const [below, above] = [sorted[Math.floor(at)] ?? NaN, sorted[Math.ceil(at)] ?? NaN];
  return below + (above - below) * (at % 1);
}

function valuesOf(result: Result, contender: string, metric: Metric): number[] {
  return (result.samples.get(contender) ?? []).flatMap((sample) => sample[metric] ?? []);
}

function median(result: Result, contender: string, metric: Metric): number {
  return quantile(valuesOf(result, contender, metric), 0.5);
}

/** How many times better the first contender is than `peer`. */
function advantage(result: Result, peer: string, metric: Metric): number {
  const [first = ""] = result.samples.keys();
  const ratio = median(result, peer, metric) / median(result, first, metric);
  return metric === "perSecond" ? 1 / ratio : ratio;
}

function figure(value: number): string {
  return Math.abs(value) >= 100 ? value.toFixed(0) : value.toPrecision(3);
}

/** A target that names a missing contender or metric compares with NaN, and so is missed. */
export function judge(result: Result, target: Target): Verdict {
  const { heading, unit } = METRICS[target.metric];
  const verdict = (claim: string, measured: string, met: boolean): Verdict => (
    { comparison: result.name, target: `${heading} ${claim}`, measured, met }
  );
  if ("under" in target) {
    const [first = ""] = result.samples.keys();
    const value = median(result, first, target.metric);
    return verdict(`under ${target.under}${unit}`, figure(value) + unit, value < target.under);
  }
  const peers = "than" in target ? target.than : target.of;
  const times = Math.min(...peers.map((peer) => advantage(result, peer, target.metric)));
  const rival = peers.length > 1 ? `the better of ${peers.join(" and ")}` : peers[0];
  if ("timesBetter" in target) {
    const claim = `${target.timesBetter}x better than ${rival}`;
    return verdict(claim, `${figure(times)}x`, times >= target.timesBetter);
  }
  const claim = `at most ${Math.round(target.atMostShare * 100)}% of ${rival}`;
  return verdict(claim, `${Math.round(100 / times)}%`, 1 / times <= target.atMostShare);
}

export function resultsTable(results: readonly Result[]): string[] {
  const all = results.flatMap(({ samples }) => [...samples.values()].flat());
  const metrics = (Object.keys(METRICS) as Metric[])
    .filter((metric) => all.some((sample) => sample[metric] !== undefined));
  const cells = (result: Result, contender: string, metric: Metric, first: boolean): string[] => {
    const values = valuesOf(result, contender, metric);
    if (!values.length) return ["", ""];
    const [low, middle, high] = [0.25, 0.5, 0.75].map((share) => figure(quantile(values, share)));
    const spread = values.length > 1 ? ` (${low}–${high})` : "";
    const ratio = first ? NaN : advantage(result, contender, metric);
    return [middle + METRICS[metric].unit + spread, Number.isNaN(ratio) ? "" : `${figure(ratio)}x`];
  };
  return markdownTable(
    ["Case", "Contender", ...metrics.flatMap((metric) => [METRICS[metric].heading, "Ratio"])],
    results.flatMap((result) =>
      Array.from(result.samples.keys(), (contender, at) => [
        at === 0 ? result.name : "",
        contender,
        ...metrics.flatMap((metric) => cells(result, contender, metric, at === 0)),
      ])
    ),
  );
}

export function verdictsTable(verdicts: readonly Verdict[]): string[] {
  return markdownTable(
    ["Case", "Target", "Measured", "Verdict"],
    verdicts.map((v) => [v.comparison, v.target, v.measured, v.met ? "met" : "**missed**"]),
  );
}
