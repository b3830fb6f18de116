/** What collecting a job's commit and checking it for secrets add to pushing it. @module */

import { ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { writeConnectedHome } from "../../connected.ts";
import { spawnPapaya } from "../../local-papaya/mod.ts";
import { Machine, until } from "../../machine.ts";
import { timed } from "../measure.ts";
import { SOURCES } from "../project.ts";
import { OURS, type Suite } from "../suite.ts";

/** Commits `$1` new files of 10 KB that no other commit has. */
const COMMIT = `folder=$(mktemp -d new.XXXXXX)
head -c $(($1 * 7500)) /dev/urandom | base64 | split -a 4 -b 10150 - "$folder/"
git add "$folder" && git commit -qm Add`;

export default {
  title: "Delivering",
  async run(bench) {
    for (const files of [1, 2000]) {
      const name = `From a job's end to its commit on the remote, ${files * 10} KB`;
      if (!bench.wants(name)) continue;
      await using papaya = await spawnPapaya({ record: false });
      await using machine = new Machine({ PAPAYA_API_URL: papaya.url });
      writeConnectedHome(machine.home, papaya, await papaya.control("connect"));
      await machine.repository(SOURCES);
      const [remote, byHand] = [join(machine.root, "remote.git"), join(machine.root, "by-hand")];
      await machine.git(["clone", "-q", "--bare", ".", remote]);
      await machine.git(["remote", "add", "origin", remote]);
      await machine.git(["clone", "-q", remote, byHand]);
      const commit = machine.script("commit", COMMIT);
      machine.script("job", `commit ${files} && echo committed`);
      const listener = machine.start(["listen", "--run", "job", "--deliver", "push"]);
      await until(async () => (await papaya.control("progress")).sockets, () => listener.stderr);
      const said = (stream: "stdout" | "stderr", words: string, times: number): Promise<unknown> =>
        until(() => listener[stream].split(words).length > times, () => listener.stderr, 300_000);

      await bench.compare({
        name,
        rounds: 5,
        contenders: {
          async [OURS](round) {
            await papaya.control("assign");
            await said("stdout", "committed", round + 1);
            const ms = await timed(() => said("stderr", " is pushed to ", round + 1));
            const branches = await machine.git(["for-each-ref", "refs/heads/papaya"], remote);
            strictEqual(branches.split("\n").length, round + 1);
            return { ms };
          },
          async "`git push`"() {
            ok((await machine.run([String(files)], { program: commit, cwd: byHand })).code === 0);
            return {
              ms: await timed(() => machine.git(["push", "-q", "origin", "HEAD:by-hand"], byHand)),
            };
          },
        },
      });
    }
  },
} satisfies Suite;
