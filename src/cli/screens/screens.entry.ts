/**
 * The bundle behind `status`, `jobs` and `logs`.
 *
 * @module
 */

export { showDiff } from "./diff.ts";
export { showJobs } from "./jobs.ts";
export { showLogs } from "./logs.ts";
export { showStatus } from "./status.ts";
