import type { HoldBack } from "./hold_back.ts";

/** What became of a job's commits under `--deliver push` or `pr`. `branch` is the remote's. */
export type DeliveryOutcome =
  | { readonly is: "pushed"; readonly branch: string; readonly link?: string }
  | { readonly is: "pull_request"; readonly link: string }
  /** People have been told of all of them before. */
  | { readonly is: "unchanged" }
  | { readonly is: "held"; readonly held: HoldBack };
