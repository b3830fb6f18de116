/** How soon a comment reaches the host of a running job. @module */

import { ok } from "node:assert";
import { writeConnectedHome } from "../../connected.ts";
import { spawnPapaya } from "../../local-papaya/mod.ts";
import { Machine, until } from "../../machine.ts";
import type { Suite } from "../suite.ts";

/** Says when each line arrives, and never ends its turn. A real host tells only of a later step. */
const HOST = `[ "$1" != --version ] || exec echo "99.0.0 (Claude Code)"
while read -r _; do date +%s%N >> "$OUT"; done`;

export default {
  title: "Steering",
  async run(bench) {
    const name = "From a comment to the host's stdin";
    if (!bench.wants(name)) return;
    await using papaya = await spawnPapaya();
    await using machine = new Machine({ PAPAYA_API_URL: papaya.url });
    const out = machine.env.OUT = machine.write(`${machine.root}/arrivals`, "");
    const arrivals = (): string[] => Deno.readTextFileSync(out).split("\n").slice(0, -1);
    machine.script("claude", HOST);
    writeConnectedHome(machine.home, papaya, await papaya.control("connect"));
    const listener = machine.start(["listen", "--no-sandbox"]);
    await until(async () => (await papaya.control("progress")).sockets, () => listener.stderr);
    const { subject } = await papaya.control("assign");
    await until(() => arrivals().length, () => listener.stderr);
    await bench.compare({
      name,
      contenders: {
        async ours() {
          const before = arrivals().length;
          const { occurred_at } = await papaya.control("comment", { subject });
          const ms = Number(await until(() => arrivals()[before])) / 1e6 - Date.parse(occurred_at);
          ok(ms > 0, "The line came before the comment.");
          return { ms };
        },
      },
      targets: [{ metric: "ms", under: 20 }],
    });
  },
} satisfies Suite;
