import { clearHome, homeOf } from "../../../home/home.ts";
import { ownLink } from "../../../install/installation.ts";
import { jobHomes } from "../../../jobs/sandbox/job_home.ts";
import { UserError } from "../../../lib/errors.ts";
import { exists, remove } from "../../../lib/files.ts";
import { join } from "../../../lib/paths.ts";
import { removeProgram, userFolders } from "../../../lib/platform.ts";
import * as self from "../../../lib/self.ts";
import { removeTree } from "../../../lib/tree.ts";
import type { World } from "../../../lib/world.ts";
import { defineCommand } from "../../command.ts";
import { report } from "./report.ts";

export const uninstall = defineCommand({
  name: "uninstall",
  summary: "Remove this program and all that it set up",
  details: "Worktrees are kept, since they may hold work. Connections stay valid in Papaya " +
    "unless you run logout --revoke first.",
  examples: ["uninstall", "uninstall --keep-data"],
  flags: { keepData: { help: "Keep the sign-in, the inbox, and the history and logs of jobs" } },

  async run({ keepData }, world) {
    const { stdout } = world;
    const home = homeOf(world);
    const { removeServices } = await import("../../../service/service.entry.ts");
    stdout.lines((await removeServices(world)).map((path) => `Removed ${path}`));
    const { anyListenerAlive } = await import("../../../listener/ledgers.entry.ts");
    if (anyListenerAlive(home)) {
      throw new UserError("A listener is running.", { hint: "Stop it, then run this again." });
    }

    const { removeFromHosts } = await import("../../../hosts/setup/hosts.entry.ts");
    const executable = self.lastingExecutable(world);
    if (report(await removeFromHosts({ ...world, executable }), world)) {
      throw new UserError("The program was kept, since a host may still start it.", {
        hint: "Correct that, then run this again.",
      });
    }
    if (!keepData && exists(home)) {
      const kept = clearHome(home);
      stdout.line(
        kept.length ? `Kept ${kept.join(", ")} and removed the rest of ${home}` : `Removed ${home}`,
      );
    }
    await removeTree(jobHomes(world.env));
    removeInstallation(world);
  },
});

/** Last, because nothing can be loaded once the bundles are gone. */
function removeInstallation({ env, stdout }: World): void {
  const link = ownLink(env);
  if (link) remove(link);
  const folders = [self.installFolder(env), join(userFolders(env).cache, self.PROGRAM)];
  for (const folder of folders.filter(exists)) {
    stdout.line(
      removeProgram(folder) ? `Removed ${folder}` : `Delete ${folder} once this has ended.`,
    );
  }
  const own = self.ownExecutable();
  if (Deno.build.standalone && exists(own)) {
    stdout.line(`You put ${own} there, so it is yours to delete.`);
  }
}
