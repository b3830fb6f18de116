import type { Settings } from "../settings.ts";
import { Content } from "./content.ts";
import { type Agent, type Connection, type ConnectOptions, Directory } from "./directory.ts";
import { Doorbell, TOKEN_REJECTED } from "./doorbell.ts";
import { Events } from "./events.ts";
import { Instructions } from "./instructions.ts";
import { Jobs } from "./jobs.ts";
import { Leases } from "./leases.ts";
import { Routing } from "./routing.ts";
import { Seen } from "./seen.ts";
import { SignIns } from "./signins.ts";
import { Tasks } from "./tasks.ts";
import { WorkItems } from "./work_items.ts";

/** Everything the server knows, seeded with one person, the Acme workspace and its agent Scout. */
export class World {
  readonly doorbell = new Doorbell();
  readonly signIns = new SignIns();
  readonly directory = new Directory((connection) => this.#shutOut(connection));
  readonly user = this.directory.user;
  readonly workspace = this.directory.addWorkspace("Acme");
  readonly agent: Agent = this.directory.addAgent("Scout");
  readonly jobs = new Jobs(this.directory, this.doorbell);
  readonly events: Events = new Events(this);
  readonly leases: Leases = new Leases(this);
  readonly routing: Routing = new Routing(this);
  readonly items: WorkItems = new WorkItems(this);
  readonly tasks: Tasks = new Tasks(this);
  readonly instructions: Instructions = new Instructions(this);
  readonly sessionLog = {
    visibility: "workspace",
    epoch: 1,
    entries: [] as Record<string, unknown>[],
  };
  readonly content: Content;
  readonly seen: Seen;

  constructor(readonly settings: Settings) {
    this.seen = new Seen(settings);
    this.content = new Content(settings, this.seen);
  }

  /**
   * Mints a connection and its token without a sign-in. Unless `onCall` is false it is a machine
   * whose listener pulled a moment ago, as in a restart: work written in the next 90 s waits for it.
   */
  connect({ onCall = true, ...options }: ConnectOptions & { onCall?: boolean } = {}): Connection {
    const connection = this.directory.connect(options);
    if (onCall) this.routing.pulled(connection);
    return connection;
  }

  /** Ends the leases and closes the pickup windows that are due. */
  catchUp(): void {
    this.leases.expireDue();
    this.routing.closeDueWindows();
  }

  #shutOut(connection: Connection): void {
    this.doorbell.hangUp(connection, TOKEN_REJECTED);
    if (!connection.revoked) return;
    for (const lease of this.leases.active()) {
      if (lease.connection === connection) this.leases.end(lease.subject, "revoked");
    }
  }
}
