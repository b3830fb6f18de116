import { deepStrictEqual, match, strictEqual } from "node:assert";
import { connectedMachine } from "./support/connected_machine.ts";
import { needs } from "./support/needs.ts";

Deno.test("run gives the host its arguments, input and variables, and ends as it does", async () => {
  await using setup = connectedMachine();
  const { machine } = setup;
  machine.program(
    "codex",
    `print(args.map((word) => "[" + word + "]").join("") + (await stdin()).trim());
    for (const name of Object.keys(env).sort()) {
      if (/^PAPAYA_(AGENT|H.*|ON_CALL|CHANNEL)$/.test(name)) print(name + "=" + env[name]);
    }
    exit(3)`,
  );
  const flags = ["--as", "@Scout", "--on-call", "--channel", "--no-nudge"];
  const { code, stdout } = await machine.run([
    "run",
    ...flags,
    "codex",
    "--help",
    "--",
    "--as",
    "a b",
  ], { stdin: "typed\n" });
  strictEqual(code, 3);
  deepStrictEqual(stdout.replace(/=\S+-g-[0-9a-f]{8}/, "=id").trimEnd().split("\n"), [
    "[--help][--][--as][a b]typed",
    "PAPAYA_AGENT=scout",
    "PAPAYA_CHANNEL=1",
    "PAPAYA_HARNESS=codex",
    "PAPAYA_HUB_SESSION=id",
    "PAPAYA_ON_CALL=1",
  ]);
  strictEqual((await machine.run(["run", "missing"])).code, 127);
  match((await machine.run(["run", "--as", "nobody", "codex"])).stderr, /No agent "nobody"/);
});

for (const [signal, status] of [["SIGTERM", 143], ["SIGINT", 130]]) {
  needs("signals").test(`run passes ${signal} on, and exits ${status}`, async () => {
    await using setup = connectedMachine();
    const running = setup.machine.start(["run", "sh", "-c", "echo up; exec sleep 600"]);
    await running.shows(/up/);
    const { code, signal: own } = await running.kill(signal);
    deepStrictEqual([code, own], [status, null]);
  });
}
