/**
 * Reads one page of the event stream, so that an event which cannot be used harms only itself.
 *
 * @module
 */

import { parseTimestamp } from "../lib/clock.ts";
import { isRecord, isTooDeep, MOST_DEPTH, numberOf, parseExact, tryParse } from "../lib/json.ts";
import { oneLine } from "../lib/text.ts";
import type { PageBody } from "./answers.ts";
import { eventOf, type PapayaEvent } from "./events.ts";

/** An event that is passed over. */
export interface UnusableEvent {
  /** As it was written, for a person to read. */
  readonly id: string;
  /** Completes "it …". */
  readonly reason: string;
}

export interface EventPage {
  /** In ascending order. */
  events: PapayaEvent[];
  unusable: UnusableEvent[];
  /** Where the next pull starts. Absent only if neither the request nor the answer told. */
  position: number | undefined;
  hasMore: boolean;
  serverTime: number | undefined;
}

const LONGEST_NAME = 1000;
const LONGEST_HOLD_OFF_MS = 3_600_000;
/** An id is far above another if it is this many times as large, and this large. */
const FAR = { times: 1000, atLeast: 1_000_000 };

/** Marks an event in which a value could not be read. Holds the reason. */
const UNREADABLE = "\0unreadable";
/** Of the page, of its list of events, and of an event. */
const EVENT_DEPTH = 3;

/** `parseExact` for a page, some of whose events may not be JSON that we can hold. */
export function parsePage(text: string): unknown {
  const value = tryParse(text, parseExact);
  if (value !== undefined && !isTooDeep(value)) return value;
  return parseExact(withoutUnreadable(text));
}

/** Cuts out what is nested too deeply, and the NaN and Infinity that Python writes. */
function withoutUnreadable(text: string): string {
  let [kept, from, depth, reason] = ["", 0, 0, ""];
  const put = (start: number, end: number, replacement: string): void => {
    kept += text.slice(from, start) + replacement;
    from = end;
  };
  const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|NaN|-?Infinity/g;
  let cutAt = 0;
  for (const { 0: token, index } of text.matchAll(tokens)) {
    if (token === "[" || token === "{") {
      if (++depth === EVENT_DEPTH) reason = "";
      if (depth === MOST_DEPTH + 1) cutAt = index;
    } else if (token === "]" || token === "}") {
      if (depth === MOST_DEPTH + 1) {
        put(cutAt, index + 1, "null");
        reason = `is nested more than ${MOST_DEPTH} deep`;
      } else if (depth === EVENT_DEPTH && token === "}" && reason) {
        put(index, index, `,${JSON.stringify(UNREADABLE)}:"${reason}"`);
      }
      depth--;
    } else if (token[0] !== '"' && depth <= MOST_DEPTH) {
      put(index, index + token.length, "null");
      reason = `holds ${token}, which is not JSON`;
    }
  }
  return kept + text.slice(from);
}

/** What a page holds for someone who has seen everything up to `since`. */
export function pageOf(body: PageBody, since: number | undefined): EventPage {
  const unusable: UnusableEvent[] = [];
  const numbered = body.events.flatMap((envelope) => {
    const event = eventOf(envelope);
    if (event) return since === undefined || event.id > since ? event : [];
    const id = JSON.stringify(isRecord(envelope) ? envelope.id ?? null : null);
    unusable.push({ id: oneLine(id, 40), reason: "has no usable id" });
    return [];
  }).sort((a, b) => a.id - b.id);

  const stated = numberOf(body.next_cursor);
  const events: PapayaEvent[] = [];
  let position = since;
  let farId = Infinity;
  for (const event of numbered) {
    // A cursor never moves back, so one wrong id would hide every later event for good. A real
    // jump is borne out by the page's cursor, and by an event that follows it.
    const followed = event !== numbered.at(-1) || body.has_more === true;
    const borneOut = followed && (stated ?? Infinity) >= event.id;
    const isFar = !borneOut && isFarAbove(event.id, position || stated);
    if (isFar) farId = Math.min(farId, event.id);
    else position = event.id;
    const reason = isFar ? "has an id far above the rest" : flawOf(event);
    if (reason) unusable.push({ id: String(event.id), reason });
    else events.push(event);
  }
  if (stated !== undefined && Number.isSafeInteger(stated) && stated < farId) {
    const isBelieved = body.has_more === true || !isFarAbove(stated, position);
    if (isBelieved) position = Math.max(position ?? 0, stated);
  }
  return {
    events,
    unusable,
    position,
    // Asking again for a page that moved nothing would never end.
    hasMore: body.has_more === true && position !== since,
    serverTime: parseTimestamp(body.server_time),
  };
}

function isFarAbove(id: number, other: number | undefined): boolean {
  return other !== undefined && other > 0 && id >= Math.max(FAR.atLeast, other * FAR.times);
}

function flawOf({ envelope, kind, subject = "", holdOffMs }: PapayaEvent): string | undefined {
  const unreadable = envelope[UNREADABLE];
  if (typeof unreadable === "string") return unreadable;
  if (Math.max(kind.length, subject.length) > LONGEST_NAME) {
    return `has a kind or subject of more than ${LONGEST_NAME} characters`;
  }
  return holdOffMs > LONGEST_HOLD_OFF_MS ? "asks for a hold-off of more than an hour" : undefined;
}
