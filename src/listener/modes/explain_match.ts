import { printable } from "../../lib/text.ts";
import type { World } from "../../lib/world.ts";
import type { ListenFlags } from "../flags.ts";
import { readEnvelope } from "./envelope.ts";

/** Exits 0 if the patterns let the event through, and 1 if not. */
export async function explainMatch(
  file: string,
  flags: ListenFlags,
  world: World,
): Promise<number> {
  const { canonicalString, eventFilter } = await import("../filter/filter.entry.ts");
  const filter = eventFilter(flags);
  const event = readEnvelope(file, world);
  const refusal = await filter(event);
  world.stdout.lines([
    `Canonical: ${printable(canonicalString(event))}`,
    `Verdict: ${refusal ?? "run"}`,
  ]);
  return refusal ? 1 : 0;
}
