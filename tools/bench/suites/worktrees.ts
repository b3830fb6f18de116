/** What a worktree adds to a job: making it, and pruning an older one. @module */

import { strictEqual } from "node:assert";
import { writeConnectedHome } from "../../connected.ts";
import { spawnPapaya } from "../../local-papaya/spawn.ts";
import { Machine } from "../../machine.ts";
import type { Contender, Suite } from "../suite.ts";

const FILES = Object.fromEntries(Array.from({ length: 100 }, (_, at) => [`src/${at}`, `${at}\n`]));

function perJob(count: number, flag: string): Contender {
  return async () => {
    await using papaya = await spawnPapaya({ record: false });
    await using machine = new Machine({ PAPAYA_API_URL: papaya.url });
    writeConnectedHome(machine.home, papaya, await papaya.control("connect"));
    await machine.repository(FILES);
    await papaya.control("assignMany", { count });
    const start = performance.now();
    const { stderr } = await machine.run(["listen", "--once", "--run", "test -f src/0", flag]);
    const ms = (performance.now() - start) / count;
    strictEqual(stderr.match(/ succeeded /g)?.length, count);
    return { ms };
  };
}

export default {
  title: "Worktrees",
  async run(bench) {
    for (const count of [50, 500]) {
      await bench.compare({
        name: `Each of ${count} new subjects, in a repository of 100 files`,
        rounds: 1,
        warmUp: false,
        contenders: {
          "`--worktrees`": perJob(count, "--worktrees"),
          "`--no-worktrees`": perJob(count, "--no-worktrees"),
        },
      });
    }
  },
} satisfies Suite;
