import { deepStrictEqual, match, strictEqual } from "node:assert";
import { ROOT } from "../tools/build.ts";
import { Machine } from "../tools/machine.ts";
import { needs } from "./support/needs.ts";

needs("git").test(
  "the demo is steered, pushes its fix, reports back, and leaves nothing behind",
  async () => {
    await using machine = new Machine();
    // It builds, so it needs this machine's module cache. Its own home is a scratch one.
    const { code, stdout } = await new Deno.Command(Deno.execPath(), {
      args: ["task", "-q", "demo"],
      cwd: ROOT,
      env: { TMPDIR: machine.env.TMPDIR, TMP: machine.env.TMPDIR },
      stderr: "inherit",
    }).output();
    strictEqual(code, 0);
    match(
      new TextDecoder().decode(stdout),
      /^Simulated: [^]*took a comment[^]*I have pushed[^]*status: review[^]*Count the first item[^]*2 files changed/,
    );
    deepStrictEqual([...Deno.readDirSync(machine.env.TMPDIR)], []);
  },
);
