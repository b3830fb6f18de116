import { isRecord, parseExact, tryParse } from "../lib/json.ts";

export type Payload = Record<string, unknown>;

/** What the host gave a hook on its input. `undefined` if that is not a JSON object. */
export function readPayload(): Payload | undefined {
  if (Deno.stdin.isTerminal()) return undefined;
  // Read by hand, because setting up a stream takes a good part of a hook's whole time.
  const buffer = new Uint8Array(1 << 16);
  const decoder = new TextDecoder();
  let text = "";
  for (let count; (count = Deno.stdin.readSync(buffer)) !== null;) {
    const part = decoder.decode(buffer.subarray(0, count), { stream: true });
    text += part;
    // A whole object is enough, since the host may leave our input open.
    const value = part.trimEnd().endsWith("}") && tryParse(text, parseExact);
    if (isRecord(value)) return value;
  }
  return undefined;
}
