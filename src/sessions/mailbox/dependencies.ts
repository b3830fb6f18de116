import type { SessionLeases } from "../conversation/leases.ts";
import type { SessionDependencies } from "../dependencies.ts";
import type { Session } from "../registry.ts";
import type { SessionCheckpoints } from "./checkpoints.ts";
import type { EventInbox } from "./items.ts";
import type { SessionStream } from "./stream.ts";
import type { Subjects } from "./subjects.ts";

export interface MailboxOptions extends SessionDependencies {
  readonly session: Session;
  /** Those of the conversation that the session serves now. */
  leases(): SessionLeases;
}

export interface MailboxDependencies extends MailboxOptions {
  readonly inbox: EventInbox;
  readonly subjects: Subjects;
  readonly stream: SessionStream;
  readonly checkpoints: SessionCheckpoints;
}
