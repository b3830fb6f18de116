/**
 * Says which feature a test is about, where a system may lack it. There the test is skipped under a
 * name that gives the feature, and the run lists what it left out.
 *
 * @module
 */

import { findProgram, isWindows } from "../../src/lib/platform.ts";

const POSIX = !isWindows;

const FEATURES = {
  /** Wine has none. */
  git: findProgram("git", Deno.env.toObject(), "/") !== undefined,
  sh: POSIX,
  signals: POSIX,
  "process groups": POSIX,
  "file modes": POSIX,
  "symbolic links": POSIX,
  "special files": POSIX,
  "resource limits": POSIX,
  "a service manager": POSIX,
  "a sandbox": POSIX,
};

/** `needs("signals").test(name, fn)` is `Deno.test(name, fn)` wherever there are signals. */
export function needs(...features: (keyof typeof FEATURES)[]) {
  const unknown = features.find((feature) => !(feature in FEATURES));
  if (unknown) throw new Error(`There is no feature called "${unknown}".`);
  const missing = features.find((feature) => !FEATURES[feature]);
  return {
    test(name: string, fn: (context: Deno.TestContext) => unknown): void {
      Deno.test({ name: missing ? `${name} [needs ${missing}]` : name, ignore: !!missing, fn });
    },
  };
}
