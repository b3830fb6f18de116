import { messageOf, usageError } from "../../lib/errors.ts";
import { readText } from "../../lib/files.ts";
import { isRecord, parseExact } from "../../lib/json.ts";
import { expandPath } from "../../lib/platform.ts";
import type { World } from "../../lib/world.ts";
import { eventOf, type PapayaEvent } from "../../papaya/events.ts";

export function readEnvelope(file: string, world: World): PapayaEvent {
  const unreadable = (problem: string): Error =>
    usageError(
      `${file} ${problem}.`,
      "Give a file that holds one event, such as a copy of a job's $PAPAYA_EVENT_FILE.",
    );
  let envelope: unknown;
  try {
    const text = readText(expandPath(file, world));
    envelope = text === undefined ? undefined : parseExact(text);
  } catch (error) {
    throw unreadable(`cannot be read as JSON (${messageOf(error)})`);
  }
  if (envelope === undefined) throw unreadable("does not exist");
  const event = isRecord(envelope) && (eventOf(envelope) ?? eventOf({ ...envelope, id: 0 }));
  if (!event || !event.kind) throw unreadable('is not an envelope: it has no "kind"');
  return event;
}
