/**
 * The routes of the session log.
 *
 * @module
 */

import * as z from "zod/mini";
import { lenient, maybeText } from "../lib/schema.ts";
import { isApiError } from "./api_error.ts";
import type { CallOptions, Http } from "./http.ts";

const pingAnswer = z.object({ visibility: maybeText, epoch: lenient(z.int()) });
const entriesAnswer = z.object({
  results: z.array(z.object({ client_entry_id: maybeText, status: maybeText })),
});

/** With any other status, an entry is to be sent again. */
const FINAL = ["accepted", "duplicate", "rejected", "stale"];

export class SessionLogApi {
  readonly #http: Http;
  readonly #base: string;

  /** `base` is the path of an agent's or a person's sessions. */
  constructor(http: Http, base: string) {
    this.#http = http;
    this.#base = base;
  }

  /** The current epoch, or that the workspace has the log off, or that the server has none. */
  async ping(key: string, call: CallOptions): Promise<number | "off" | "unsupported"> {
    try {
      const path = `${this.#base}/${key}/ping`;
      const answer = await this.#http.request("POST", path, { ...call, schema: pingAnswer });
      return answer.visibility === "off" ? "off" : answer.epoch ?? 1;
    } catch (error) {
      return refusalIn(error);
    }
  }

  /** The status of each entry that need not be sent again, by its id. */
  async send(
    key: string,
    body: { client_now: string; entries: readonly object[] },
    call: CallOptions,
  ): Promise<Map<string, string> | "off" | "unsupported"> {
    try {
      const path = `${this.#base}/${key}/entries`;
      const { results } = await this.#http.request("POST", path, {
        ...call,
        body,
        schema: entriesAnswer,
      });
      return new Map(
        results.flatMap(({ client_entry_id: id = "", status = "" }) =>
          FINAL.includes(status) ? [[id, status]] : []
        ),
      );
    } catch (error) {
      return refusalIn(error);
    }
  }
}

function refusalIn(error: unknown): "off" | "unsupported" {
  if (isApiError(error, 404, 405)) return "unsupported";
  const said = isApiError(error, 403) ? JSON.stringify(error.detail) + error.message : "";
  if (said.includes("session_log_off")) return "off";
  throw error;
}
