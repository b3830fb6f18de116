/**
 * Keeps the gateway supplied with our prekeys. A failure here holds up only new sessions, so it is
 * retried beside the socket and never in its way.
 *
 * @module
 */

import { Alarm, type Clock } from "../../lib/clock.ts";
import type { KeyStore } from "../crypto/key_store.ts";
import * as prekeys from "../crypto/prekeys.ts";
import type { Diagnostics } from "../diagnostics.ts";
import { backOff, type GatewayApi } from "./api.ts";

export interface PublisherOptions {
  api: GatewayApi;
  keyStore: KeyStore;
  diagnostics: Diagnostics;
  clock: Clock;
}

/** The gateway does not say how many it has left, so we count the sessions that they started. */
const LOW_ON_KEYS = 10;
const ROTATION_CHECK_MS = 3_600_000;

export class PrekeyPublisher {
  readonly #options: PublisherOptions;
  readonly #runningLow: Alarm;
  #publishedId: number | undefined;
  #keysLeft = 0;

  constructor(options: PublisherOptions) {
    this.#options = options;
    this.#runningLow = new Alarm(options.clock);
  }

  /** Resolves after the first attempt, whatever came of it, and goes on until `signal` aborts. */
  start(signal: AbortSignal): Promise<void> {
    return new Promise((attempted) => void this.#run(signal, attempted).then(attempted));
  }

  noteSessionStarted(): void {
    if (--this.#keysLeft <= LOW_ON_KEYS) this.#runningLow.ring();
  }

  async #run(signal: AbortSignal, attempted: () => void): Promise<void> {
    const { diagnostics, clock } = this.#options;
    for (let failures = 0; !signal.aborted;) {
      try {
        await this.#publish().finally(attempted);
        failures = 0;
        diagnostics.recovered("prekeys");
        await this.#runningLow.wait(ROTATION_CHECK_MS, signal);
      } catch (error) {
        // The next try begins with the bundle, so that an outage makes no keys.
        this.#publishedId = undefined;
        if (!signal.aborted) diagnostics.failed("prekeys", error);
        await backOff(error, ++failures, { clock, signal });
      }
    }
  }

  /** Private halves are saved before their public ones leave. */
  async #publish(): Promise<void> {
    const { api, keyStore, clock } = this.#options;
    const bundle = await keyStore.transaction((keys) => prekeys.currentBundle(keys, clock.now()));
    if (bundle.signed_prekey_id !== this.#publishedId) await api.publishBundle(bundle);
    this.#publishedId = bundle.signed_prekey_id;
    const oneTimeKeys = await keyStore.transaction((keys) => {
      prekeys.retireSignedPrekeys(keys, bundle, clock.now());
      return this.#keysLeft > LOW_ON_KEYS ? [] : prekeys.createOneTimeKeys(keys);
    });
    if (!oneTimeKeys.length) return;
    await api.publishOneTimeKeys(oneTimeKeys);
    this.#keysLeft = Math.max(0, this.#keysLeft) + oneTimeKeys.length;
  }
}
