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
import { backoffMs } from "../../../lib/backoff.ts";
import { Alarm, type Clock, sleep } from "../../../lib/clock.ts";
import { makePrivateDirectory, readText, remove, writeAtomic } from "../../../lib/files.ts";
import { isRecord, tryParse } from "../../../lib/json.ts";
import { duration } from "../../../lib/text.ts";
import { type ApiError, isApiError } from "../../../papaya/api_error.ts";
import type { Completion, JobsApi } from "../../../papaya/jobs_api.ts";
import type { Say } from "../../dependencies.ts";

/** What is kept of an output that the server finds too large. */
const SHORT_OUTPUT = 10_000;

export class Outbox {
  readonly #ready = new Map<string, Completion>();
  readonly #alarm: Alarm;

  /** Only one process at a time may use `folder`. Job ids must be fit to be file names. */
  constructor(
    private readonly folder: string,
    private readonly deps: { api: JobsApi; clock: Clock; say: Say },
  ) {
    this.#alarm = new Alarm(deps.clock);
    makePrivateDirectory(folder);
    for (const { name } of Deno.readDirSync(folder)) {
      const saved = name.endsWith(".json") && tryParse(readText(join(folder, name)) ?? "");
      if (isRecord(saved)) this.#ready.set(name.slice(0, -5), saved as unknown as Completion);
    }
  }

  get size(): number {
    return this.#ready.size;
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

  /** Posts until `closing` aborts, and then makes one last try, which `giveUp` cuts short. */
  async run(closing: AbortSignal, giveUp: AbortSignal): Promise<void> {
    const { clock, say } = this.deps;
    for (let failures = 0; !closing.aborted;) {
      const failure = await this.#postAll(giveUp);
      if (!failure) {
        failures = 0;
        await this.#alarm.wait(Infinity, closing);
        continue;
      }
      const wait = (failure.retryAfterMs ?? 0) + backoffMs(++failures, { random: clock.random });
      const next = `trying again in ${duration(wait)}`;
      if (failures === 1) say("warning", `could not post a result, ${next}: ${failure.message}`);
      await sleep(clock, wait, closing);
    }
    await this.#postAll(giveUp);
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
      this.deps.say("warning", `job=${jobId} result refused, see its log: ${error.message}`);
    }
  }

  #pathOf(jobId: string): string {
    return join(this.folder, `${jobId}.json`);
  }
}
