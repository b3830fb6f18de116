import { ALLOW_FLAGS, confinementOf } from "../../src/hosts/runner/confinement.ts";

/** What a job is allowed when `listen` is given no flag. */
export const DEFAULT_CONFINEMENT = confinementOf(
  Object.fromEntries(ALLOW_FLAGS.map((flag) => [flag, []])),
  {},
  {},
);
