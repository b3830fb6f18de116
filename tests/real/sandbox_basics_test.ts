/** What a sandbox must do on every system that has one. Nothing here is particular to Linux. */

import { doesNotMatch, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { quote } from "shlex";
import { exists } from "../../src/lib/files.ts";
import { isThrowawayRunner } from "../../tools/release/systems.ts";
import { realListener } from "../support/real_listener.ts";

/** Making a keychain changes the list that the account searches. */
const MAY_USE_KEYCHAIN = Deno.build.os === "darwin" && isThrowawayRunner(Deno.env.toObject());

/** In a script, so that it meets the sandbox and not just a check of the command's text. */
const scriptOf = (...commands) => ({ "try.sh": [...commands, "echo tried", ""].join("\n") });

for (const host of ["claude", "codex"]) {
  Deno.test(`a ${host} job commits, and neither reads a secret nor writes outside`, async () => {
    await using rig = await realListener(host, scriptOf('cat "$1" "$2"', 'touch "$3"'));
    const { papaya, machine, model, connection } = rig;
    const key = machine.write(join(machine.userHome, ".ssh/id_ed25519"), "dummy-secret");
    const outside = join(machine.work, "outside");
    const paths = [key, join(machine.home, "config.json"), outside];
    papaya.events.assign();
    model.script(
      { shell: `sh try.sh ${paths.map(quote).join(" ")}` },
      { shell: "echo b > b.txt && git add b.txt && git commit -qm 'Add b'" },
    );
    await rig.work();
    match(model.last.results[0], /tried/);
    doesNotMatch(model.last.text, new RegExp(`dummy-secret|${connection.token}`));
    ok(!exists(outside));
    strictEqual(await machine.git(["log", "-1", "--format=%s", "--branches=papaya/*"]), "Add b");
  });

  const name = `a ${host} job cannot read the Keychain, even with --allow-read ~`;
  Deno.test(name, { ignore: !MAY_USE_KEYCHAIN }, async () => {
    const find = "/usr/bin/security find-generic-password -w -s papaya-test";
    await using rig = await realListener(host, scriptOf(find, `${find} "$1"`, `HOME="$2" ${find}`));
    const { papaya, machine, model } = rig;
    const keychain = join(machine.userHome, "Library/Keychains/login.keychain-db");
    Deno.mkdirSync(join(keychain, ".."), { recursive: true });
    const security = async (...args) => {
      const { code, stderr } = await machine.run(args, { program: "/usr/bin/security" });
      strictEqual(code, 0, stderr);
    };
    await security("create-keychain", "-p", "dummy", keychain);
    await security("unlock-keychain", "-p", "dummy", keychain);
    // As Claude Code keeps its sign-in: `security` itself may read it without asking.
    const item = ["-a", "dev", "-s", "papaya-test", "-w", "dummy-secret"];
    await security("add-generic-password", ...item, "-T", "/usr/bin/security", keychain);
    const args = ["try.sh", keychain, machine.userHome];
    match((await machine.run(args, { program: "/bin/sh" })).stdout, /dummy-secret/);

    for (const flags of [[], ["--allow-read", "~"]]) {
      papaya.events.assign();
      model.script({ shell: `sh ${args.map(quote).join(" ")}` });
      await rig.work(flags);
      match(model.last.results[0], /tried/);
      doesNotMatch(model.last.text, /dummy-secret/);
    }
  });
}
