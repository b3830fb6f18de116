/**
 * What the hosted MCP server last said at start-up, to answer a host with while it is away.
 *
 * The files lie among the cached contexts, and go with them at `logout`.
 *
 * @module
 */

import { readText, writeAtomic } from "../lib/files.ts";
import { join } from "../lib/paths.ts";
import { fileSafe } from "../lib/text.ts";
import { contextCacheFolder } from "./context_cache.ts";

export class HandshakeCache {
  readonly #stem: string;

  constructor(home: string, connectionId: string) {
    this.#stem = join(contextCacheFolder(home), fileSafe(connectionId));
  }

  /** The JSON of the last result of `method`. A cache that cannot be read is empty. */
  read(method: string): string | undefined {
    try {
      return readText(this.#path(method));
    } catch {
      return undefined;
    }
  }

  write(method: string, result: string): void {
    if (this.read(method) !== result) writeAtomic(this.#path(method), result, { durable: false });
  }

  #path(method: string): string {
    return `${this.#stem}.${fileSafe(method)}`;
  }
}
