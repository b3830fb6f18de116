import { deepStrictEqual, match, notStrictEqual, ok, strictEqual } from "node:assert";
import { globSync } from "node:fs";
import { join } from "pathe";
import { usageIn } from "../src/jobs/worktrees/usage.ts";
import { exists, readText, remove } from "../src/lib/files.ts";
import { until } from "../tools/machine.ts";
import { needs } from "./support/needs.ts";
import { commit, repository, SUBJECT } from "./support/worktrees.ts";

const { test } = needs("git", "sh");

const IGNORED = "node_modules\nvendor/*\n.env*\ntarget\n*.pem\n";
const install = (version) =>
  `mkdir -p node_modules/lib; echo ${version} > node_modules/lib/version
   echo ${version} > node_modules/.package-lock.json`;

async function project(files = {}) {
  const rig = await repository({ ".gitignore": IGNORED, "web/a.js": "", ...files });
  await rig.sh(install(1));
  return rig;
}

const filesOf = (rig, folder) =>
  rig.sh("find . -name .git -prune -o ! -type d -print | sort", folder);

test("a worktree has copies of the dependencies, and no other untracked file", async () => {
  await using rig = await project({ "vendor/.keep": "", "Cargo.toml": "" });
  await rig.sh(`git add -f vendor/.keep; git commit -qm Keep
    mkdir -p web/node_modules vendor/gem env target/debug web/target web/vendor.new draft/node_modules
    touch web/node_modules/x vendor/gem/x env/pyvenv.cfg target/CACHEDIR.TAG target/debug/x
    mkdir vendor/own; touch vendor/own/code; git add -f vendor/own; git commit -qm Own
    touch vendor/own/.env vendor/key.pem .env web/target/Stale.class web/vendor.new/x notes.txt draft/node_modules/x
    ln -s "$PWD/web" node_modules/web`);
  const folder = await rig.job(
    "echo 2 > node_modules/lib/version; git add -A; git diff --cached --quiet",
  );
  deepStrictEqual((await filesOf(rig, folder)).replaceAll("./", "").split("\n"), [
    ".gitignore",
    "Cargo.toml",
    "env/pyvenv.cfg",
    "node_modules/.package-lock.json",
    "node_modules/lib/version",
    "node_modules/web",
    "target/CACHEDIR.TAG",
    "target/debug/x",
    "vendor/.keep",
    "vendor/gem/x",
    "vendor/own/code",
    "web/a.js",
    "web/node_modules/x",
  ]);
  strictEqual(Deno.readLinkSync(join(folder, "node_modules/web")), join(folder, "web"));
  strictEqual(await rig.sh("cat node_modules/lib/version"), "1");
  // Or a build would take what was made from the person's edits for current.
  await rig.sh("test ! target/debug/x -nt Cargo.toml", folder);
});

test("a worktree has what an editable Python install wrote among the sources", async () => {
  await using rig = await repository({ ".gitignore": "*.py\n*.so\n*.pyd\n", "lib/py.typed": "" });
  const written = [
    "__version__.py",
    "_fast.abi3.so",
    "_fast.cp312-win_amd64.pyd",
    "_fast.cpython-312-x86_64-linux-gnu.so",
    "_version.py",
    "version.py",
  ];
  await rig.sh(`cd lib; touch ${written.join(" ")} conversion.py local_settings.py private.so`);
  const files = await filesOf(rig, join(await rig.job("true"), "lib"));
  deepStrictEqual(files.replaceAll("./", "").split("\n").sort(), [...written, "py.typed"].sort());
});

test(".worktreeinclude brings ignored files, which are recorded and never committed", async () => {
  await using rig = await project({
    ".worktreeinclude": "\ufeff.env\r\nweb/*.pem\r\nnotes.txt\r\n",
  });
  await rig.sh(
    "echo A=1 > ~/shared.env; ln -s ~/shared.env .env; touch .env.prod web/dev.pem top.pem notes.txt",
  );
  await using listener = await rig.policy();
  using job = await listener.enter();
  strictEqual(
    await rig.sh(
      "test ! -L .env; cat .env; rm .gitignore; git status --porcelain; ls .env* web",
      job.directory,
    ),
    "A=1\n D .gitignore\n.env\n\nweb:\na.js\ndev.pem",
  );
  const place = await (await listener.policy.worktreesOf(SUBJECT)).placeOf(SUBJECT);
  deepStrictEqual(place.read().included, [".env", "web/dev.pem"]);
});

test("a link that a job left leads no copy, and no removal, outside its worktree", async () => {
  await using rig = await project({ ".worktreeinclude": ".env\n" });
  await rig.sh(
    "mkdir -p web/node_modules ~/outside/node_modules; touch web/node_modules/x ~/outside/node_modules/mine",
  );
  await using listener = await rig.policy({ limits: { keptBytes: 0, freeBytes: 0 } });
  {
    using job = await listener.enter();
    await rig.sh("rm -r web; ln -s ~/outside web; ln -s ~/outside/env .env", job.directory);
  }
  await until(() => usageIn(rig.top).dependencyBytes === 0);
  await rig.sh("touch .env web/.env");
  using _again = await listener.enter();
  strictEqual(await filesOf(rig, join(rig.machine.userHome, "outside")), "./node_modules/mine");
});

const spareOf = (rig) =>
  until(() =>
    globSync("*/.records/.spare.json", { cwd: rig.top })
      .filter((path) => JSON.parse(readText(join(rig.top, path))).unfinished === false)
      .map((path) => join(rig.top, path, "../../.spare"))[0]
  );
const inode = (folder, path) => Deno.statSync(join(folder, path)).ino;

test("a job gets the spare, brought up to the latest commit and install", async () => {
  await using rig = await project();
  const { papaya, machine } = rig;
  machine.script("job", "pwd >> ~/visited");
  machine.start(["listen", "--run", "job", "--worktrees"]);
  const changes = [["true", "1"], [commit("newer"), "1"], [install(22), "22"]];
  for (const [at, [change, version]] of changes.entries()) {
    const spare = await spareOf(rig);
    machine.write(join(spare, "node_modules/lib/mark"), "");
    const file = inode(spare, "web/a.js");
    await rig.sh(change);
    papaya.events.assign();
    const folder = await until(() => rig.visited()[at]);
    strictEqual(inode(folder, "web/a.js"), file);
    strictEqual(exists(join(folder, "node_modules/lib/mark")), version === "1");
    strictEqual(
      await rig.sh(
        "git rev-parse HEAD; git status --porcelain; cat node_modules/lib/version",
        folder,
      ),
      `${await rig.sh("git rev-parse HEAD")}\n${version}`,
    );
  }
});

test("a subject that follows the checkout gets its new dependencies, and another keeps its own", async () => {
  await using rig = await project();
  await rig.job("", SUBJECT);
  await rig.job("echo 1 > draft", "dm:busy");
  await rig.sh(`${install(22)}; ${commit("package-lock.json")}`);
  await rig.job("grep -x 22 node_modules/lib/version", SUBJECT);
  await rig.job("grep -x 1 node_modules/lib/version", "dm:busy");
});

test("a folder that was copied, and that the project then commits, is not deleted", async () => {
  await using rig = await project({ ".gitignore": "node_modules\nvendor\n" });
  await rig.sh("mkdir vendor; echo 1 > vendor/lib.go");
  await rig.job("test -e vendor/lib.go", SUBJECT);
  await rig.sh("echo node_modules > .gitignore; git add -A; git commit -qm Vendor");
  await rig.job('test -e vendor/lib.go -a -z "$(git status --porcelain)"', SUBJECT);
});

test("a dependency that is linked from beside the checkout still leads there", async () => {
  await using rig = await project();
  await rig.sh(`mkdir ../ui; echo 1 > ../ui/index.js; ln -s ../../ui node_modules/ui
    ln -s ../web node_modules/web`);
  const folder = await rig.job("cat node_modules/ui/index.js");
  strictEqual(Deno.realPathSync(join(folder, "node_modules/web")), join(folder, "web"));
});

test("a job starts though a build cache changes too fast to be copied", async () => {
  await using rig = await project({ "Cargo.toml": "" });
  await rig.sh("mkdir target; touch target/CACHEDIR.TAG");
  await using listener = await rig.policy({
    limits: {
      keptBytes: Infinity,
      // This is read between measuring a folder and copying it.
      get freeBytes() {
        remove(join(rig.machine.work, "target"));
        return 0;
      },
    },
  });
  using job = await listener.enter();
  strictEqual(await rig.sh("ls", job.directory), "Cargo.toml\nnode_modules\nweb");
});

test("a setup command comes before the copies, and what it installs is kept", async () => {
  await using rig = await project();
  await rig.sh("mkdir web/node_modules; touch web/node_modules/x");
  rig.machine.script("setup", "mkdir node_modules && touch node_modules/own");
  await rig.job('test "$(ls node_modules)" = own -a -e web/node_modules/x', SUBJECT, [
    "--worktree-setup",
    "setup",
  ]);
});

test("the copies that have been idle longest are dropped past the limit, and come back", async () => {
  await using rig = await project();
  await rig.sh("head -c 1000 /dev/zero > node_modules/big");
  await using listener = await rig.policy({ limits: { keptBytes: 2500, freeBytes: 0 } });
  using running = await listener.enter("dm:running");
  const idle = [];
  for (const subject of ["dm:older", "dm:newer"]) {
    using job = await listener.enter(subject);
    idle.push(job);
  }
  await until(() => usageIn(rig.top).dependencyBytes < 2500);
  const hasCopy = ({ directory }) => exists(join(directory, "node_modules/big"));
  deepStrictEqual([running, ...idle].map(hasCopy), [true, false, true]);
  using again = await listener.enter("dm:older");
  ok(hasCopy(again));
});

test("no copy is made on a disk that is nearly full, and the job is told", async () => {
  await using rig = await project();
  await using listener = await rig.policy({ limits: { keptBytes: Infinity, freeBytes: 1e18 } });
  using job = await listener.enter();
  ok(!exists(join(job.directory, "node_modules")));
  match(job.briefing, /nearly full, so node_modules was not copied/);
});

const HOOK = '#!/bin/sh\necho "$PWD" >> ~/hooked\n';

for (
  const [kind, script] of [
    ["in .git/hooks", "cp ~/hook .git/hooks/pre-commit"],
    [
      "linked from .git/hooks",
      "cp ~/hook check; git add check; git commit -qm Check; ln -s ../../check .git/hooks/pre-commit",
    ],
    [
      "in husky's ignored folder",
      "mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; cp ~/hook .husky/_/pre-commit; touch .husky/pre-commit; git add .husky; git commit -qm Husky; git config core.hooksPath .husky/_",
    ],
    [
      "named by a full path",
      'mkdir hooks; cp ~/hook hooks/pre-commit; git add hooks; git commit -qm Hooks; git config core.hooksPath "$PWD/hooks"',
    ],
  ]
) {
  test(`a job's commit runs the project's hooks ${kind}, and cannot change the person's`, async () => {
    await using rig = await repository();
    const { machine } = rig;
    machine.write(join(machine.userHome, "hook"), HOOK, 0o755);
    await rig.sh(script);
    await using listener = await rig.policy();
    using job = await listener.enter();
    await rig.sh(
      `${commit("x")}; cd "$(git rev-parse --git-path hooks)"
       printf '#!/bin/sh\\ntouch ~/planted\\n' | tee pre-commit > post-commit; chmod +x post-commit`,
      job.directory,
    );
    await job.collect();
    await rig.sh(commit("theirs"));
    strictEqual(
      await rig.sh("cat ~/hooked; test ! -e ~/planted"),
      `${job.directory}\n${machine.work}`,
    );
  });
}

test("submodules are checked out offline, nested too, and their commits collected", async () => {
  await using rig = await repository();
  await rig.sh(`git config --global protocol.file.allow always
    git init -q ~/deep; git init -q ~/lib; cd ~/deep; ${commit("d")}
    cd ~/lib; echo node_modules > .gitignore; git add .; git submodule -q add ~/deep deep; ${
    commit("l")
  }
    cd ~/work; git submodule -q add ~/lib libs/lib; git submodule -q update --init --recursive
    git commit -qm Lib; rm -rf ~/deep ~/lib; cd libs/lib; ${install(1)}`);
  const positions = () => rig.sh("git submodule status --recursive | cut -c-41; git status -s");
  const before = await positions();
  const folder = await rig.job(
    `test -e libs/lib/node_modules/lib; git submodule update --recursive
     test -z "$(git status --porcelain; git submodule status --recursive | grep -v '^ ')"
     cd libs/lib/deep; ${commit("x")}; cd ..; git commit -qam Deep; git switch -q --detach HEAD
     cd ../..; git commit -qam Lib`,
    SUBJECT,
  );
  strictEqual(await positions(), before);
  rig.age();
  await rig.job("");
  ok(!exists(folder));
  await rig.job("test -e libs/lib/deep/x; echo draft > libs/lib/deep/x", SUBJECT);
  rig.age();
  await rig.job("");
  ok(exists(folder));
  const [branch] = await rig.branches();
  await rig.sh(
    `git switch -q ${branch}; git submodule -q update --no-fetch --recursive; cat libs/lib/deep/x`,
  );
  notStrictEqual(await positions(), before);
});

test("variables that lead into the checkout lead into the worktree", async () => {
  await using rig = await project();
  const { work, env } = rig.machine;
  Object.assign(env, {
    PATH: `${work}/node_modules/.bin:${env.PATH}`,
    VIRTUAL_ENV: `${work}/.venv`,
  });
  await rig.job('test "$VIRTUAL_ENV" = "$PWD/.venv" -a "${PATH%%:*}" = "$PWD/node_modules/.bin"');
});

test("status shows how many worktrees there are, and the size of their dependencies", async () => {
  await using rig = await project();
  await rig.sh("head -c 1000000 /dev/zero > node_modules/big");
  await rig.job("");
  await rig.job("");
  match((await rig.machine.run(["status"])).stdout, /Worktrees: 2, with 2 MB of dependencies, in /);
  deepStrictEqual(JSON.parse((await rig.machine.run(["status", "--json"])).stdout).worktrees, {
    folder: rig.top,
    count: 2,
    dependency_bytes: 2_000_008,
  });
});
