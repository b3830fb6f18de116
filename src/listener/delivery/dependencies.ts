import type { Targets } from "../../jobs/delivery/targets.ts";
import type { WorktreePolicy } from "../../jobs/worktrees/policy.ts";
import type { Dependencies } from "../dependencies.ts";

/** What delivering and following through need of the outside. */
export interface DeliveryDependencies extends Dependencies {
  readonly targets: Targets;
  readonly worktrees: WorktreePolicy;
  /** The connection's, which is one more secret. */
  token(): string;
  /** Tells the scheduler that an event has been queued. */
  wake(): void;
}
