import { Draft, removeReplaced } from "../../../install/draft.ts";
import { newerProgram, refreshPluginWith } from "../../../install/plugin_refresh.ts";
import { isNewer, versionOf } from "../../../install/versions.ts";
import type { Env } from "../../../lib/env.ts";
import { UserError } from "../../../lib/errors.ts";
import { exists } from "../../../lib/files.ts";
import { refuseTogether } from "../../../lib/flags.ts";
import * as self from "../../../lib/self.ts";
import type { World } from "../../../lib/world.ts";
import { defineCommand } from "../../command.ts";
import { report } from "./report.ts";

export const update = defineCommand({
  name: "update",
  summary: "Get the latest release, and refresh the plugin",
  details: "Nothing updates by itself. Running listeners and sessions keep the old version " +
    "until they restart. PAPAYA_AGENT_RELEASE_URL names a mirror.",
  examples: ["update", "update --check"],
  flags: {
    check: { help: "Only say whether there is a newer release" },
    pluginOnly: { help: "Only refresh the plugin, in the hosts that have it" },
  },

  async run(flags, world) {
    refuseTogether(flags, "check", ["pluginOnly"]);
    const { check, pluginOnly } = flags;
    if (pluginOnly) return await refreshPlugin(world);
    const { stdout, env } = world;
    const { current, target } = installed(env);
    if (!check && !current) {
      throw new UserError("This is a build in a checkout, which releases do not replace.", {
        hint: "Pull the checkout and build it again, or install it with deno task install.",
      });
    }
    if (!check) removeReplaced(target);
    const { downloadOwnBinary, latestRelease } = await import("../../../install/download.entry.ts");
    const release = await latestRelease(world);
    const version = current ?? self.VERSION;
    if (!isNewer(release.version, version)) {
      return stdout.line(`papaya-agent ${version} is up to date.`);
    }
    if (check) return stdout.line(`papaya-agent ${release.version} is out; this is ${version}.`);

    using draft = new Draft(target);
    // Ctrl-C ends the process before this function has unwound.
    world.signal.addEventListener("abort", () => draft[Symbol.dispose]());
    world.stderr.line(`Downloading papaya-agent ${release.version}`);
    await downloadOwnBinary(world, release, draft.path);
    if (versionOf(draft.path) !== release.version) {
      throw new UserError(`Release ${release.version} does not run on this machine.`, {
        hint: `Nothing was changed: ${version} is still installed.`,
      });
    }
    draft.install();
    stdout.line(`Updated ${target} from ${version} to ${release.version}.`);
    return await refreshPluginWith(target, world);
  },
});

/** The file that an update replaces, and its version. One that is missing or broken has the lowest. */
function installed(env: Env): { target: string; current?: string } {
  const usual = self.usualExecutable(env);
  const target = Deno.build.standalone ? usual : self.installedExecutable(env, "binary");
  const present = [target, self.installedExecutable(env, "launcher")].find(exists);
  const isCheckout = !Deno.build.standalone && usual === self.ownExecutable() && !present;
  return { target, current: isCheckout ? undefined : versionOf(present ?? target) ?? "0.0.0" };
}

async function refreshPlugin(world: World): Promise<number> {
  const newer = newerProgram(world);
  if (newer) return await refreshPluginWith(newer, world);
  const { refreshHosts } = await import("../../../hosts/setup/hosts.entry.ts");
  const executable = self.lastingExecutable(world);
  return report(await refreshHosts({ ...world, executable }), world);
}
