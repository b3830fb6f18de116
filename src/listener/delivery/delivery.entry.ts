/**
 * The bundle behind `--deliver push` and `pr`, which no other listener loads.
 *
 * @module
 */

export { Targets } from "../../jobs/delivery/targets.ts";
export { Deliverer } from "./deliverer.ts";
