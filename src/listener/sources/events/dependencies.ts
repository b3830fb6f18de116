import type { AgentApi } from "../../../papaya/agent_api.ts";
import type { PapayaEvent } from "../../../papaya/events.ts";
import type { ReportsApi } from "../../../papaya/reports_api.ts";
import type { Dependencies, Policy } from "../../dependencies.ts";

/** What following the event stream needs of the outside. */
export interface EventDependencies extends Dependencies {
  readonly api: AgentApi;
  /** Pulls as a session does, which does not put this machine on call. */
  readonly offCallApi: Pick<AgentApi, "pull">;
  readonly reportsApi: ReportsApi;
  readonly policy: Policy;
  readonly handBackOnShutdown: boolean;
  /** Waits a while for the processes of a dead listener's job, and says whether they are gone. */
  abandonedJobEnds(lease: { sessionId: string; pid: number }): Promise<boolean>;
  onEventsFound?(): void;
  saveCursor(cursor: number): Promise<void>;
  /**
   * Whether a live session on this machine is expected to answer an event, or has answered it under
   * a lease that was taken for another.
   */
  sessionClaim?(event: PapayaEvent): "expected" | "answered" | undefined;
  /**
   * Waits for the subject's reports, but only briefly once `hurry` aborts, which by default is when
   * the listener stops. False says that one which needs the lease is still unsent. Never rejects.
   */
  beforeRelease?(subject: string, hurry?: AbortSignal): Promise<boolean>;
}
