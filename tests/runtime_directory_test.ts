import { deepStrictEqual, match, strictEqual } from "node:assert";
import { join } from "pathe";
import { VERSION } from "../src/lib/self.ts";
import { listening } from "./support/listening.ts";
import { needs } from "./support/needs.ts";

const { test } = needs("git", "sh");

/** `work` as a clone of the runtime, whose program notes each call. */
async function withRuntime() {
  const it = listening();
  const { machine } = it;
  await machine.repository({ ".ppy/keep": "" });
  machine.write(
    join(machine.work, "bin/ppy"),
    `#!/bin/sh
    echo "$*" >> "$OUT/calls"
    [ "$1" = serve ] || exec echo '{"protocol": 1, "modes": ["terminal"]}'
    trap 'exit 7' TERM
    echo "serving for $PAPAYA_HOST_CLIENT_VERSION"
    while :; do sleep 0.05; done`,
    0o755,
  );
  await machine.git(["add", "bin/ppy"]);
  return { ...it, named: ["--working-directory", machine.work] };
}

test("listen hands over to a runtime that was named, with its signals and status", async () => {
  await using it = await withRuntime();
  const { machine, named } = it;
  await machine.run(["agents", "edit", "--agent", "scout", ...named]);
  for (const flags of [[...named, "--resume"], []]) {
    const listener = machine.start(["listen", ...flags], { cwd: machine.bin });
    await listener.shows(new RegExp(`serving for ${VERSION}`));
    strictEqual((await listener.kill()).code, 7);
    deepStrictEqual(it.lines("calls").slice(-2), [
      "capabilities --json",
      ["serve", ...flags].join(" "),
    ]);
  }
  deepStrictEqual(it.papaya.requests, []);
});

test("nothing else runs a runtime's program", async () => {
  await using it = await withRuntime();
  const { machine, named } = it;
  const envelope = machine.write(it.path("event.json"), JSON.stringify(it.papaya.events.assign()));
  const refused = [["listen"], ["listen", "--dry-run", ...named], [
    "listen",
    "--replay",
    envelope,
    ...named,
  ], ["service", "install", "--print", ...named]];
  for (const args of refused) {
    const { code, stderr } = await machine.run([...args, "--run", "harness"]);
    strictEqual(code, 1);
    match(stderr, /If you trust its bin\/ppy, run: papaya-agent listen --working-directory/);
  }
  strictEqual((await machine.run(["listen", "--explain-match", envelope, ...named])).code, 0);
  match((await machine.run(["doctor"])).stdout, /holds Papaya's runtime/);
  await machine.git(["rm", "-q", "--cached", "bin/ppy"]);
  match((await machine.run(["listen", ...named])).stderr, /git does not track/);
  deepStrictEqual([it.lines("calls"), it.runs()], [[], []]);
});

test("a runtime without the mode is an error, never our own listener", async () => {
  await using it = await withRuntime();
  const { code, stdout } = await it.machine.run(["listen", "--supervised", ...it.named]);
  const said = stdout.trim().split("\n").map((line) => JSON.parse(line));
  deepStrictEqual([code, said.map(({ type, code }) => code ?? type)], [1, [
    "hello",
    "runtime_unavailable",
  ]]);
  deepStrictEqual(it.lines("calls"), ["capabilities --json"]);
});
