/**
 * Says which feature a test is about, where a system may lack it. There the test is skipped under a
 * name that gives the feature, and the run lists what it left out.
 *
 * @module
 */

import { findProgram, isWindows } from "../../src/lib/platform.ts";

const POSIX = !isWindows;

const FEATURES = {
  Windows: isWindows,
  /** Wine has none. */
  git: findProgram("git", Deno.env.toObject(), "/") !== undefined,
  sh: POSIX,
  signals: POSIX,
  "process groups": POSIX,
  "file modes": POSIX,
  "symbolic links": POSIX,
  "special files": POSIX,
  /** Its /proc, /tmp, systemd or bubblewrap. */
  Linux: Deno.build.os === "linux",
  "deletion of open files": POSIX,
  "resource limits": POSIX,
  "a service manager": POSIX,
  "a sandbox": POSIX,
};

type Feature = keyof typeof FEATURES;

/** For the one check in a test that needs a feature, when the rest of it does not. */
export function has(feature: Feature): boolean {
  if (!(feature in FEATURES)) throw new Error(`There is no feature called "${feature}".`);
  return FEATURES[feature];
}

/** `needs("signals").test(name, fn)` is `Deno.test(name, fn)` wherever there are signals. */
export function needs(...features: Feature[]) {
  const [missing] = features.filter((feature) => !has(feature));
  return {
    test(name: string, fn: (context: Deno.TestContext) => unknown): void {
      Deno.test({ name: missing ? `${name} [needs ${missing}]` : name, ignore: !!missing, fn });
    },
  };
}
