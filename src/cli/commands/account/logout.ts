import { homeOf } from "../../../home/home.ts";
import { counted } from "../../../lib/text.ts";
import { revokeConnections, signOut } from "../../../signin/sign_out.ts";
import { defineCommand } from "../../command.ts";

export const logout = defineCommand({
  name: "logout",
  summary: "Remove your session and every token from this machine",
  details: "A listener or session that is running keeps the token it has, unless you revoke it.",
  examples: ["logout", "logout --revoke"],
  flags: { revoke: { help: "First end every connection that was made here; needs your session" } },

  async run({ revoke }, world) {
    const home = homeOf(world);
    if (revoke) {
      const count = await revokeConnections(world);
      world.stdout.line(`Revoked ${counted(count, "connection")}.`);
    }
    const damaged = await signOut(home);
    world.stdout.lines(damaged.map((path) => `Deleted ${path}, which could hold tokens.`));
    world.stdout.line("Signed out.");
  },
});
