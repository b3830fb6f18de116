import { deepStrictEqual, match, strictEqual } from "node:assert";
import { basename, dirname, join } from "pathe";
import { needs } from "./support/needs.ts";
import { commit, repository, SUBJECT } from "./support/worktrees.ts";

const { test } = needs("git", "sh");

/** The repositories `~/src/shop` and `~/src/billing`, and a listener that starts in the home. */
async function twoRepositories() {
  const rig = await repository();
  await rig.sh(`for name in shop billing; do git clone -q . ~/src/$name; done
    git -C ~/src/shop remote set-url origin git@github.com:acme/storefront.git`);
  const flags = ["--repo", "src/shop", "--repo", "~/src/billing", "--worktrees"];
  return {
    ...rig,
    /** Works what is waiting, and returns the repository of each job that ran. */
    async work(script = "") {
      const before = rig.visited().length;
      const { code, shown } = await rig.listen(script, flags, { cwd: rig.machine.userHome });
      strictEqual(code, 0, shown);
      const names = rig.visited().slice(before).map((path) => basename(dirname(path)).slice(0, -9));
      return { names, shown };
    },
  };
}

test("a subject's repository comes from its item, and stays after its worktree has gone", async () => {
  await using rig = await twoRepositories();
  const { events } = rig.papaya;
  events.assign({
    record: { metadata: { repository: { url: "https://github.com/acme/storefront" } } },
  });
  events.assign({ subject: SUBJECT, record: { description: "Totals are wrong in billing." } });
  deepStrictEqual((await rig.work()).names, ["shop", "billing"]);

  rig.age();
  events.assign({ text: "Fix the shop" });
  await rig.work(commit("x"));
  strictEqual(rig.folders().length, 1);
  strictEqual(
    await rig.sh(
      "git -C ~/src/shop log --all --format=%s; git -C ~/src/billing log --all --format=%s",
    ),
    "x\nStart\nStart",
  );
  events.assign({ subject: SUBJECT, text: "As in shop", record: { repo: "shop" } });
  deepStrictEqual((await rig.work()).names, ["billing"]);
});

test("a listener names each of its repositories as it starts", async () => {
  await using rig = await twoRepositories();
  match((await rig.work()).shown, /listening as .* in .+shop, .+billing\n/);
});

test("when nothing names a listed repository, the subject is asked, and its answer settles it", async () => {
  await using rig = await twoRepositories();
  const { papaya, machine } = rig;
  papaya.events.assign({ subject: SUBJECT, record: { repository_path: machine.work } });
  const asked = await rig.work();
  deepStrictEqual(asked.names, []);
  match(
    asked.shown,
    /asked after.*Which repository is this for\? Reply with one of: shop, billing\./,
  );
  match(JSON.stringify(papaya.content.comments), /Reply with one of: shop, billing/);

  papaya.events.comment({ subject: SUBJECT, text: "It is billing." });
  deepStrictEqual((await rig.work()).names, ["billing"]);
});

test("--repo refuses what is no repository, and --working-directory beside it", async () => {
  await using rig = await twoRepositories();
  const source = join(rig.machine.userHome, "src");
  for (
    const [flags, refusal] of [
      [["--repo", source], /--repo needs git and a repository/],
      [["--repo", "missing"], /missing does not exist/],
      [["--repo", ".", "--working-directory", source], /--repo.*--working-directory/],
    ]
  ) {
    const { code, stderr } = await rig.listen("", flags);
    match(stderr, refusal);
    strictEqual(code, 2);
  }
});

test("a bundled runner refuses a folder of repositories, and a command does not", async () => {
  await using rig = await twoRepositories();
  const source = join(rig.machine.userHome, "src");
  for (const wanted of ["default", "never"]) {
    const refusal = await rig.policy({ directory: source, wanted }).catch((error) => error);
    match(
      `${refusal.message} ${refusal.hint}`,
      /is a folder of repositories.*--repo '.*src\/(shop|billing)'/,
    );
  }
  strictEqual(await rig.job("", SUBJECT, ["--working-directory", source]), source);
});
