/**
 * `deno task trial`: longer trials of the `papaya-agent` that `deno task compile` has left.
 *
 * @module
 */

import { join } from "pathe";
import { usageError, UserError } from "../../src/lib/errors.ts";
import { exists } from "../../src/lib/files.ts";
import { binaryName, thisSystem } from "../../src/lib/platform.ts";
import { PROGRAM } from "../../src/lib/self.ts";
import { writeConnectedHome } from "../connected.ts";
import { startPapaya } from "../local-papaya/mod.ts";
import { Machine } from "../machine.ts";
import { compile } from "./compiler.ts";
import { copyAsVersion } from "./local_release.ts";
import { script } from "./script.ts";
import { survivesKill } from "./service_trial.ts";
import { binaryPath, isThrowawayRunner, RELEASE } from "./systems.ts";
import { installsAndUpdates, LATER_VERSION } from "./update_trial.ts";

async function tryUpdate(binary: string): Promise<void> {
  await using scratch = new Machine();
  const later = join(scratch.root, binaryName(PROGRAM));
  copyAsVersion(join(RELEASE, "bundles"), scratch.work, LATER_VERSION);
  await compile(scratch.work, PROGRAM, thisSystem(), later);
  const binaries = { current: Deno.readFileSync(binary), later: Deno.readFileSync(later) };
  for (const by of ["npm", "hand"] as const) await installsAndUpdates(binaries, by);
}

async function tryService(binary: string): Promise<void> {
  await using papaya = startPapaya();
  await using machine = new Machine({
    PAPAYA_API_URL: papaya.url,
    PAPAYA_AGENT_BIN: binary,
    // Where systemctl finds the user's manager.
    XDG_RUNTIME_DIR: `/run/user/${Deno.uid()}`,
  });
  writeConnectedHome(machine.home, papaya, papaya.connect());
  await survivesKill({ machine, papaya }, binary);
}

await script({
  update: { help: "It installs itself, and updates to a second binary" },
  service: { help: "It runs under this machine's own service manager, through a kill -9" },
}, async ({ update, service }, { env, stdout }) => {
  if (!update && !service) throw usageError("No trial is named.", "Add --update or --service.");
  if (service && !isThrowawayRunner(env)) {
    throw new UserError("This trial would replace your own papaya-agent service.", {
      hint: "It runs only on GitHub's hosted runners.",
    });
  }
  const binary = binaryPath(RELEASE, PROGRAM, thisSystem());
  if (!exists(binary)) {
    throw new UserError(`${binary} is missing.`, { hint: "Run deno task compile" });
  }
  if (update) await tryUpdate(binary);
  if (service) await tryService(binary);
  stdout.line(`${binary} passed.`);
});
