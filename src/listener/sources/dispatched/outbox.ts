/**
 * Results on their way to Papaya. Each stays on disk until Papaya has it, so neither an outage nor
 * a restart loses one.
 *
 * A job has an entry from the moment it is claimed, saying that the listener died. Its real result
 * replaces that, so a job is never left without an answer, and never run twice.
 *
 * @module
 */

import { join } from "pathe";
import { retryDelayMs } from "../../../lib/backoff.ts";
import { Alarm, type Clock, sleep, whenAborted } from "../../../lib/clock.ts";
import { makePrivateDirectory, readText, remove, writeAtomic } from "../../../lib/files.ts";
import { isRecord, tryParse } from "../../../lib/json.ts";
import { type ApiError, isApiError } from "../../../papaya/api_error.ts";
import type { Completion, JobsApi } from "../../../papaya/jobs_api.ts";
import type { Emit } from "../../report/events.ts";

/** What is kept of an output that the server finds too large. */
const SHORT_OUTPUT = 10_000;
/** How long an exit waits for Papaya to take the last results. The rest go at the next start. */
const LAST_TRY_MS = 5000;

export class Outbox {
  readonly #ready = new Map<string, Completion>();
  readonly #alarm: Alarm;

  /** Only one process at a time may use `folder`. Job ids must be fit to be file names. */
  constructor(
    private readonly folder: string,
    private readonly deps: { api: JobsApi; clock: Clock; emit: Emit },
  ) {
    this.#alarm = new Alarm(deps.clock);
    makePrivateDirectory(folder);
    for (const { name } of Deno.readDirSync(folder)) {
      const saved = name.endsWith(".json") && tryParse(readText(join(folder, name)) ?? "");
      if (isRecord(saved)) this.#ready.set(name.slice(0, -5), saved as unknown as Completion);
    }
  }

  /** Saves what is to be posted if this process does not live to call `send`. */
  hold(jobId: string, completion: Completion): void {
    writeAtomic(this.#pathOf(jobId), JSON.stringify(completion));
  }

  send(jobId: string, completion: Completion): void {
    // In this order, a full disk does not keep the result from being posted.
    this.#ready.set(jobId, completion);
    this.#alarm.ring();
    this.hold(jobId, completion);
  }

  /** Posts until `closing` aborts, and then makes one last try. */
  async run(closing: AbortSignal): Promise<void> {
    const { clock, emit } = this.deps;
    const late = new AbortController();
    const giveUp = late.signal;
    let cancel: (() => void) | undefined;
    whenAborted(closing, () => cancel = clock.after(LAST_TRY_MS, () => late.abort()));
    for (let failures = 0; !closing.aborted;) {
      const failure = await this.#postAll(giveUp);
      if (!failure) {
        failures = 0;
        await this.#alarm.wait(Infinity, closing);
        continue;
      }
      const wait = retryDelayMs(failure, ++failures, { random: clock.random });
      if (failures === 1) {
        emit({ type: "request_failed", request: "post_result", error: failure, retryInMs: wait });
      }
      await sleep(clock, wait, closing);
    }
    await this.#postAll(giveUp).finally(cancel);
    if (this.#ready.size) emit({ type: "results_kept", count: this.#ready.size });
  }

  /** One result that keeps failing does not hold up the others. */
  async #postAll(signal: AbortSignal): Promise<ApiError | undefined> {
    let failure: ApiError | undefined;
    for (const [jobId, completion] of this.#ready) {
      try {
        await this.#post(jobId, completion, signal);
        this.#ready.delete(jobId);
        remove(this.#pathOf(jobId));
      } catch (error) {
        if (signal.aborted) break;
        if (!isApiError(error)) throw error;
        failure = error;
        if (error.status === undefined || error.retryAfterMs !== undefined) break;
      }
    }
    return failure;
  }

  async #post(jobId: string, completion: Completion, signal: AbortSignal): Promise<void> {
    try {
      await this.deps.api.complete(jobId, completion, signal);
    } catch (error) {
      if (isApiError(error, 413) && completion.output.length > SHORT_OUTPUT) {
        const output = `…${completion.output.slice(1 - SHORT_OUTPUT)}`.toWellFormed();
        return await this.#post(jobId, { ...completion, output }, signal);
      }
      // Asking again would change nothing. A 409 is an earlier try whose answer was lost.
      if (!isApiError(error, 400, 404, 409, 410, 413, 422)) throw error;
      if (error.status === 409) return;
      this.deps.emit({ type: "request_failed", request: "post_result", about: jobId, error });
    }
  }

  #pathOf(jobId: string): string {
    return join(this.folder, `${jobId}.json`);
  }
}
