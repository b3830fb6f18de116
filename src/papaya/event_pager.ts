/**
 * Fetches the event stream in pages that fit in memory, and that a slow link can deliver in time.
 *
 * @module
 */

import { isUserError } from "../lib/errors.ts";
import { readText } from "../lib/transport_text.ts";
import * as answers from "./answers.ts";
import { isApiError, malformed } from "./api_error.ts";
import { type EventPage, pageOf, parsePage } from "./event_page.ts";
import type { CallOptions, Http } from "./http.ts";

/** The most that the server puts on one page. */
const MOST_EVENTS = 200;
const PAGE_BYTES = { aim: 1_000_000, most: 2_000_000 };
const MOST_EVENT_BYTES = 8_000_000;
/** The wait for one event, which may be as large as that. */
const LONE_TIMEOUT_MS = 120_000;
/** Enough of either end of a page to hold its cursor. */
const END_LENGTH = 1000;

export class EventPager {
  readonly #http: Http;
  readonly #path: string;
  #limit = MOST_EVENTS;
  /** An event whose id is not believed comes again on every page. */
  #named = new Set<string>();

  constructor(http: Http, path: string) {
    this.#http = http;
    this.#path = path;
  }

  /** Each unusable event is reported once. */
  async pull(since: number | undefined, options?: CallOptions): Promise<EventPage> {
    const page = await this.#fetch(since, options);
    const before = this.#named;
    this.#named = new Set(page.unusable.map(({ id }) => id));
    return { ...page, unusable: page.unusable.filter(({ id }) => !before.has(id)) };
  }

  async #fetch(since: number | undefined, options?: CallOptions): Promise<EventPage> {
    const limit = this.#limit;
    const call = { ...limit === 1 && { timeoutMs: LONE_TIMEOUT_MS }, ...options };
    let [length, begun] = [0, false];
    try {
      const body = await this.#http.request("GET", this.#path, {
        ...call,
        query: { limit, since },
        schema: answers.page(),
        read(response, heard) {
          begun = response.ok;
          return readText(response, limit > 1 ? PAGE_BYTES.most : MOST_EVENT_BYTES, heard);
        },
        parse: (text) => (length = text.length, parsePage(text)),
      });
      const fitting = Math.floor(PAGE_BYTES.aim / length * Math.max(1, body.events.length));
      this.#limit = Math.max(1, Math.min(MOST_EVENTS, limit * 2, fitting));
      return pageOf(body, since);
    } catch (error) {
      if (!isApiError(error) || !begun || length) throw error;
      // The answer began and did not end, so the next is to be smaller.
      this.#limit = Math.max(1, Math.floor(limit / 8));
      if (!isUserError(error, "too_large")) throw error;
      return limit > 1 ? await this.#fetch(since, options) : await this.#passOver(since, call);
    }
  }

  /** Reads past an event that is too large to hold, for the cursor that comes with it. */
  async #passOver(since: number | undefined, options: CallOptions): Promise<EventPage> {
    const cursor = await this.#http.request("GET", this.#path, {
      ...options,
      query: { limit: 1, since },
      read: readEnds,
      parse: (ends) => /"next_cursor"\s*:\s*"?(\d+)/.exec(ends)?.[1] ?? null,
    });
    const page = pageOf({ events: [], next_cursor: cursor, has_more: true }, since);
    if (!page.hasMore) throw malformed(this.#path, 200, "a huge event, and no cursor past it");
    const reason = `is larger than ${MOST_EVENT_BYTES / 1e6} MB`;
    return { ...page, unusable: [{ id: String(cursor), reason }] };
  }
}

/** The end of a body and then its start, without what lies between. */
async function readEnds(response: Response, heard: () => void): Promise<string> {
  let [start, end] = ["", ""];
  for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    heard();
    const room = END_LENGTH - start.length;
    start += text.slice(0, room);
    end = (end + text.slice(room)).slice(-END_LENGTH);
  }
  return end + start;
}
