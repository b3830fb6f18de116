/** Tells an agent's open sockets that there is something to fetch. @module */

import type { Agent, Connection } from "./directory.ts";

export interface Ear {
  connection: Connection;
  hear(frame: string): void;
  close(code: number): void;
}

export const TOKEN_REJECTED = 4001;
const SERVICE_RESTART = 1012;

export class Doorbell {
  readonly ears = new Set<Ear>();
  /** While true nothing rings, so only polling finds new work. */
  muted = false;

  ring(agent: Agent, event: string, data?: unknown): void {
    if (this.muted) return;
    const frame = JSON.stringify({ event, data });
    for (const ear of this.ears) if (ear.connection.agent === agent) ear.hear(frame);
  }

  ping(): void {
    if (this.muted) return;
    for (const ear of this.ears) ear.hear(JSON.stringify({ event: "ping" }));
  }

  /** Closes one connection's sockets, or all of them. */
  hangUp(connection?: Connection, code = SERVICE_RESTART): void {
    for (const ear of this.ears) {
      if (connection && ear.connection !== connection) continue;
      this.ears.delete(ear);
      ear.close(code);
    }
  }
}
