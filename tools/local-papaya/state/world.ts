import type { Settings } from "../settings.ts";
import { Content } from "./content.ts";
import { type Agent, type Connection, type ConnectOptions, Directory } from "./directory.ts";
import { Doorbell, TOKEN_REJECTED } from "./doorbell.ts";
import { Events } from "./events.ts";
import { Jobs } from "./jobs.ts";
import { Leases } from "./leases.ts";
import { SignIns } from "./signins.ts";

/** Everything the server knows, seeded with one person, the Acme workspace and its agent Scout. */
export class World {
  readonly doorbell = new Doorbell();
  readonly signIns = new SignIns();
  readonly directory = new Directory((connection) => this.#shutOut(connection));
  readonly user = this.directory.user;
  readonly workspace = this.directory.addWorkspace("Acme");
  readonly agent: Agent = this.directory.addAgent("Scout");
  readonly jobs = new Jobs(this.directory, this.doorbell);
  readonly events: Events;
  readonly leases: Leases;
  readonly content: Content;

  constructor(readonly settings: Settings) {
    this.events = new Events(settings, this.directory, this.doorbell);
    this.leases = new Leases(settings, this.events);
    this.content = new Content(settings);
  }

  /** Mints a connection and its token without a sign-in. */
  connect(options?: ConnectOptions): Connection {
    return this.directory.connect(options);
  }

  #shutOut(connection: Connection): void {
    this.doorbell.hangUp(connection, TOKEN_REJECTED);
    if (!connection.revoked) return;
    for (const lease of this.leases.active()) {
      if (lease.connection === connection) this.leases.end(lease.subject, "revoked");
    }
  }
}
