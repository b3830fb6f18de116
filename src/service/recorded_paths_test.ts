import { strictEqual, throws } from "node:assert";
import { needs } from "../../tests/support/needs.ts";
import { launchd } from "./launchd.ts";
import { lastingPath, requireUsable } from "./recorded_paths.ts";
import { systemd } from "./systemd.ts";

const { test } = needs("a service manager");
const env = { HOME: "/Users/dev", XDG_RUNTIME_DIR: "/elsewhere/run" };

const cases = [
  ["/opt/tools/bin", env, true],
  ["/run/current-system/sw/bin", env, true],
  ["/tmpfiles/project", env, true],
  ["/Users/dev/tmp/project", { ...env, TMPDIR: "/Users/dev/tmp" }, true],
  ["/tmp/project", { HOME: "/tmp/dev" }, true],
  ["/tmp/project", env, false],
  ["/var/folders/zz/T/ca.pem", env, false],
  ["/run/user/4321/bin", env, false],
  ["/elsewhere/run/bin", env, false],
  ["/Users/dev/.local/state/fnm_multishells/1_2/bin", env, false],
];

for (const [path, env, lasts] of cases) {
  const name = `${path} ${lasts ? "lasts" : "does not last"} for a home in ${env.HOME}`;
  test(name, () => strictEqual(lastingPath(path, env), lasts ? path : undefined));
}

test("launchd is given no folder that macOS keeps from services", () => {
  for (const folder of ["Documents", "Desktop", "Downloads", "Library/CloudStorage/Drive"]) {
    const paths = [`/Users/dev/${folder}/shop`];
    throws(() => requireUsable(paths, launchd, env), /keeps services out of \/Users\/dev\//);
    requireUsable(paths, systemd, env);
  }
  requireUsable(["/Users/dev/src/Documents", "/Users/dev/Documents2"], launchd, env);
});
