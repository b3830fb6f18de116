/**
 * Keeps Papaya's copy of the status snapshot current: soon after a change, and every 5 minutes.
 *
 * @module
 */

import { retryDelayMs } from "../../lib/backoff.ts";
import { Alarm, type Clock, sleep, timestamp } from "../../lib/clock.ts";
import { isApiError } from "../../papaya/api_error.ts";
import type { ReportsApi } from "../../papaya/reports_api.ts";
import type { Emit } from "./events.ts";

const REFRESH_MS = 300_000;
/** Changes that come close together make one request, and a short `--once` makes none. */
const GATHER_MS = 3000;

export interface SnapshotDependencies {
  api: Pick<ReportsApi, "putSnapshot">;
  clock: Clock;
  emit: Emit;
  snapshot(listening: boolean): Record<string, unknown>;
}

export class SnapshotKeeper {
  readonly #deps: SnapshotDependencies;
  readonly #alarm: Alarm;
  #sentAny = false;
  /** A body that Papaya refused, which must not be sent again. */
  #refused: string | undefined;

  constructor(deps: SnapshotDependencies) {
    this.#deps = deps;
    this.#alarm = new Alarm(deps.clock);
  }

  changed(): void {
    this.#alarm.ring();
  }

  /** Never rejects. The last snapshot, which `giveUp` cuts short, says that we have stopped. */
  async run(closing: AbortSignal, giveUp: AbortSignal): Promise<void> {
    const { clock } = this.#deps;
    for (let failures = 0; !closing.aborted;) {
      await sleep(clock, GATHER_MS, closing);
      if (closing.aborted) break;
      try {
        await this.#put(true, closing);
        failures = 0;
        await this.#alarm.wait(REFRESH_MS - GATHER_MS, closing);
      } catch (error) {
        if (isApiError(error, 404, 405)) return;
        const options = { longestMs: REFRESH_MS, random: clock.random };
        await sleep(clock, retryDelayMs(error, ++failures, options), closing);
      }
    }
    if (this.#sentAny) await this.#put(false, giveUp).catch(() => {});
  }

  async #put(listening: boolean, signal: AbortSignal): Promise<void> {
    const { api, clock, emit, snapshot } = this.#deps;
    const body = snapshot(listening);
    if (JSON.stringify(body) === this.#refused) return;
    try {
      await api.putSnapshot({ as_of: timestamp(clock.now()), ...body }, { signal });
      this.#sentAny = true;
    } catch (error) {
      if (!isApiError(error, 422)) throw error;
      if (!this.#refused) emit({ type: "request_failed", request: "snapshot", error });
      this.#refused = JSON.stringify(body);
    }
  }
}
