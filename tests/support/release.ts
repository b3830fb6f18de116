import { join } from "pathe";
import { launcherName, launcherScript } from "../../src/lib/platform.ts";
import { installedExecutable, VERSION } from "../../src/lib/self.ts";
import { DIST } from "../../tools/build.ts";
import { copyAsVersion } from "../../tools/release/local_release.ts";

/** The built launcher, also in a run that tests a compiled binary. */
export const LAUNCHER = join(DIST, launcherName("papaya-agent"));

export const installedPath = (machine) => installedExecutable(machine.environment(), "launcher");

/** A script that stands in for a compiled `papaya-agent` of this version. */
export function standInBinary(machine, version = VERSION) {
  const folder = join(machine.root, `bundles-${version}`);
  copyAsVersion(DIST, folder, version);
  const script = launcherScript(Deno.execPath(), join(folder, "main.js"));
  // The bundles run themselves through this.
  machine.write(join(folder, launcherName("papaya-agent")), script, 0o755);
  return script;
}

const through = (bytes, transform) =>
  new Response(new Blob([bytes]).stream().pipeThrough(transform)).bytes();
const repacked = (change) => async (bytes) =>
  through(
    change(await through(bytes, new DecompressionStream("gzip"))),
    new CompressionStream("gzip"),
  );

/** Ways for a download to go wrong, as values of `alter`. */
export const BAD_DOWNLOADS = {
  "a changed byte": repacked((bytes) => bytes.with(-2, 32)),
  "too many bytes": repacked((bytes) => new Blob([bytes, "\n"])),
  "a cut download": (bytes) => bytes.subarray(0, bytes.length / 2),
  "a web page": () => "<html>Sign in to the guest network</html>",
};
