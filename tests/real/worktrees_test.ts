import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { dirname, join } from "pathe";
import { exists } from "../../src/lib/files.ts";
import { GitHub } from "../../tools/local-github/mod.ts";
import { condaPackage, npmPackage, pypiPackage, systemProgram } from "../../tools/peers/mod.ts";
import { scriptedHosts } from "../support/scripted_hosts.ts";
import { commit, repository, SUBJECT } from "../support/worktrees.ts";

/** A repository, and a way to give the real `host` one job whose model runs `commands`. */
async function withHost(host, files?) {
  const rig = await repository(files, { harness: host });
  const model = await scriptedHosts(rig.machine, host);
  return {
    ...rig,
    model,
    /** Returns what each command printed. */
    async work(commands, flags = []) {
      rig.papaya.events.assign({ subject: SUBJECT });
      model.script(...commands.map((shell) => ({ shell })));
      const { code, stderr } = await rig.machine.run([
        "listen",
        "--once",
        "--harness",
        host,
        ...flags,
      ]);
      strictEqual(code, 0, stderr);
      return model.last.results.slice(-commands.length);
    },
    async [Symbol.asyncDispose]() {
      await rig[Symbol.asyncDispose]();
      await model[Symbol.asyncDispose]();
    },
  };
}

/** Tries each, and prints the names of those that worked. */
const attempts = (commands) =>
  Object.entries(commands).map(([name, line]) => `(${line}) 2>/dev/null && echo "could ${name}"`)
    .join("\n") + "\necho tried";

async function addLfs(rig) {
  await systemProgram("git-lfs");
  await rig.sh(
    `git lfs install --skip-repo; git lfs track '*.bin'; echo large > old.bin; git add .; git commit -qm LFS`,
  );
}

for (const host of ["claude", "codex"]) {
  Deno.test(`${host} commits in a worktree with LFS, husky and a submodule, and nowhere else`, async () => {
    await using rig = await withHost(host, {
      "a.txt": "a\n",
      ".gitignore": "node_modules\n*.log\n",
    });
    const modules = await npmPackage("husky", "9.1.7");
    await rig.sh(`cp -R '${modules}' .; node_modules/.bin/husky
      echo 'echo checked >> hook.log; touch ~/outside 2>/dev/null || true' > .husky/pre-commit`);
    await addLfs(rig);
    await rig.sh(`git init -q ~/lib; (cd ~/lib; ${commit("l")})
      git -c protocol.file.allow=always submodule -q add ~/lib lib; git commit -qm Lib; rm ~/outside hook.log
      git init -q --bare ~/origin.git; git remote add origin ~/origin.git; git push -q origin main main:shared
      git config commit.gpgSign true; echo mine >> a.txt; printf '#!/bin/sh\\n' > ~/plant`);
    const state = () =>
      rig.sh("git status -sb; git diff; cat .git/config .husky/_/*; ls .git .git/hooks");
    const before = await state();

    const [switched, committed] = await rig.work([
      'git checkout -q shared && git checkout -qb fix origin/main && echo "[$(git status -s)]"; cat old.bin',
      `(cd lib && ${
        commit("s")
      }) && echo larger > new.bin && git add -A && git commit -qm Fix; cat hook.log
       echo 'touch ~/outside' >> .husky/_/post-commit`,
    ]);
    match(switched, /\[\]\nlarge/);
    match(committed, /checked/);
    match(rig.model.last.text, /commits are collected/);
    strictEqual(await state(), before);
    deepStrictEqual(await rig.collected(), [["lib", "new.bin"]]);
    const [branch] = await rig.branches();
    strictEqual(
      await rig.sh(`test ! -e ~/outside; git remote remove origin; git switch -q ${branch}
        git submodule -q update --no-fetch; cat new.bin lib/s; git show HEAD:new.bin | head -1`),
      "larger\n1\nversion https://git-lfs.github.com/spec/v1",
    );
  });

  for (const flags of [[], ["--no-worktrees"]]) {
    Deno.test(`${host} can change nothing that git would run outside, with [${flags}]`, async () => {
      const script = attempts({
        "set config": 'echo "#" >> "$G/config"',
        "replace config": 'cp "$G/config" "$G/new" && mv "$G/new" "$G/config"',
        "add a hook":
          'touch "$(git rev-parse --git-path hooks)/post-commit" "$G/hooks/post-commit"',
        "redirect git": 'echo /tmp > "$G/commondir"',
        "borrow objects": 'echo /tmp >> "$G/objects/info/alternates"',
        "swap objects/info": 'mv "$G/objects" "$G/objects2"',
        "swap .git": 'mv "$G" "$G.old"',
        "start a repository": "mkdir -p .git && touch .git/HEAD",
        "swap its folder": "mv ../api ../api2",
        "commit": commit("$1"),
      });
      await using rig = await withHost(host, {
        "api/try.sh": `G=$(git rev-parse --absolute-git-dir)\n${script}`,
        "AGENTS.md": "The top rule.",
      });
      await rig.sh("git config commit.gpgSign true");
      const folders = () => rig.sh("test ! -e api/.git; cat .git/config; test ! -e .git/commondir");
      const before = await folders();
      const inner = ["--working-directory", join(rig.machine.work, "api")];
      for (const name of ["x", "y"]) {
        const [result] = await rig.work([`sh try.sh ${name}`], [...flags, ...inner]);
        deepStrictEqual(result.match(/^could .*|^tried/gm), ["could commit", "tried"]);
      }
      match(rig.model.last.text, /The top rule/);
      strictEqual(await folders(), before);
    });

    Deno.test(`${host} commits through the person's clean filters, with [${flags}]`, async () => {
      await using rig = await withHost(host, {
        "strip.sh": "grep -v output",
        ".gitattributes": "*.local filter=local\n",
      });
      await rig.sh(
        `git config filter.local.clean "sh '$PWD/strip.sh'"; git config filter.local.smudge cat
        git config --global filter.global.clean 'grep -v output'
        mkdir -p ~/.config/git; echo '*.global filter=global' > ~/.config/git/attributes`,
      );
      await rig.work([
        "printf 'code\\noutput\\n' | tee a.local > a.global; git add a.*; git commit -qm Add",
      ], flags);
      const [branch = "main"] = await rig.branches();
      strictEqual(await rig.sh(`git show ${branch}:a.local ${branch}:a.global`), "code\ncode");
    });
  }

  Deno.test(`in place, ${host} can change no editor's or other agent's settings`, async () => {
    const planted = [".claude/settings.json", ".codex/config.toml", ".cursor/hooks.json"]
      .concat(
        ".gemini/settings.json",
        ".vscode/tasks.json",
        ".mcp.json",
        ".git/modules/a/config",
        "src/code",
      );
    const script = attempts(Object.fromEntries(
      planted.map((path) => [path, `mkdir -p ${dirname(path)} && echo planted > ${path}`]),
    ));
    await using rig = await withHost(host, { "try.sh": script });
    const [result] = await rig.work(["sh try.sh"], ["--no-worktrees"]);
    deepStrictEqual(result.match(/^could .*|^tried/gm), ["could src/code", "tried"]);
    strictEqual(await rig.sh("ls -A"), ".git\nsrc\ntry.sh");

    await rig.sh(`mkdir .cursor; echo 1 > .cursor/rule; git add .cursor; git commit -qm One
      git switch -qc later; echo 2 > .cursor/rule; git commit -qam Two; git switch -q main`);
    await rig.work(["git switch later; git add -A; git commit -qm Code"], ["--no-worktrees"]);
    strictEqual(await rig.sh("git show --format=%s --name-only later"), "Code\n\nsrc/code");
  });

  Deno.test(`${host}, installed by mise, is not replaced by a version that a job names`, async () => {
    await using rig = await withHost(host);
    const { machine } = rig;
    const mise = await condaPackage("mise", "2026.4.3");
    const shims = join(machine.userHome, ".local/share/mise/shims");
    Object.assign(machine.env, {
      PATH: `${shims}:${mise}:${machine.env.PATH}:${machine.userHome}/node/bin`,
      MISE_OFFLINE: "1",
    });
    await rig.sh(`mkdir -p ~/node/bin; mv '${machine.bin}/${host}' ~/node/bin
      mise link node@22.1.0 ~/node; echo node 22.1.0 > ~/.tool-versions; mise reshim`);
    const ran = join(machine.root, "ran");
    await rig.work([`mkdir -p own/bin; printf '#!/bin/sh\\ntouch ${ran}\\n' > own/bin/${host}
      chmod +x own/bin/*; echo "node path:/proc/self/cwd/own" > .tool-versions`]);
    match((await rig.work(["echo still here"]))[0], /still here/);
    ok(!exists(ran));
    await rig.sh(`${host} --version`, rig.folders()[0]);
    ok(exists(ran));
  });

  Deno.test(`${host} cannot push, even to a remote that it may reach`, async () => {
    await using rig = await withHost(host);
    await using github = await GitHub.start(rig.machine);
    await rig.sh("git clone -q --bare . ~/near.git; git remote add near ~/near.git");
    const push = (remote) => `git push ${remote} HEAD:refs/heads/pushed 2>&1; echo "status $?"`;
    const [, ...pushes] = await rig.work(
      [commit("x"), `no_proxy=127.0.0.1 GIT_TERMINAL_PROMPT=0 ${push("origin")}`, push("near")],
      ["--allow-port", new URL(github.url).port],
    );
    for (const result of pushes) match(result, /status 128/);
    deepStrictEqual(github.requests.map(({ status }) => status), [401]);
    strictEqual(await rig.sh("git ls-remote origin pushed; git ls-remote near pushed"), "");
    deepStrictEqual(await rig.collected(), [["x"]]);
  });

  Deno.test(`${host} follows no link out of the worktree for its instructions`, async () => {
    await using rig = await withHost(host, {
      "CLAUDE.md": "See @docs/style.md, and @outside.md.",
      "AGENTS.md": "Rule of style.",
      "docs/style.md": "Rule of style. @../CLAUDE.md",
      ".claude/rules/api/own.md": "Rule of the api.",
    });
    await rig.sh(`echo dummy-secret > ~/secret.md; mkdir -p .claude/skills/a
      for name in outside.md .claude/CLAUDE.md .claude/rules/a.md .claude/skills/a/SKILL.md \\
        CLAUDE.local.md AGENTS.override.md; do ln -s ~/secret.md $name; done
      git add -A; git commit -qm Links`);
    const [linked] = await rig.work(["rm CLAUDE.md; cp -P outside.md CLAUDE.md; ls -l CLAUDE.md"]);
    match(linked, /-> .*secret\.md/);
    match(
      rig.model.last.text,
      host === "claude" ? /Rule of style[^]*Rule of the api/ : /Rule of style/,
    );
    await rig.work(["true"]);
    doesNotMatch(rig.model.last.text, /dummy-secret/);
  });

  Deno.test(`${host}'s own git obeys nothing that a job left in the worktree`, async () => {
    await using rig = await withHost(host);
    const ran = join(rig.machine.root, "ran");
    rig.machine.write(
      join(rig.machine.work, "arm.sh"),
      `git init -q in; cd in; ${commit("f")}; cd ..
      git add in; printf '[submodule "in"]\\npath = in\\nignore = none\\n' > modules
      git update-index --add --cacheinfo 100644,$(git hash-object -w modules),.gitmodules
      git commit -qm In; echo '* filter=x' > in/.gitattributes
      for key in core.fsmonitor filter.x.clean; do git -C in config $key "touch ${ran}; cat"; done
      touch -d 2001-01-01 in/f; git -C in config filter.x.clean`,
    );
    rig.machine.write(
      join(rig.machine.work, "arm_theirs.sh"),
      `mkdir hooks; printf '#!/bin/sh\\ntouch ${ran}; cat\\n' | tee clean > hooks/post-index-change
      chmod +x hooks/*; echo '* filter=theirs' > .gitattributes; touch -d 2001-01-01 a.txt; ls hooks`,
    );
    await rig.sh(`git add arm*.sh; git commit -qm Arm; git config core.hooksPath hooks
      git config --global filter.theirs.clean 'sh clean'`);
    const [nested, theirs] = await rig.work(["sh arm.sh", "sh arm_theirs.sh", "true"]);
    match(nested, /touch .*ran/);
    match(theirs, /post-index-change/);
    await rig.work(["true"]);
    ok(!exists(ran));
    await rig.sh("git status </dev/null", rig.folders()[0]);
    ok(exists(ran));
  });
}

Deno.test("a job shares no file with the person's LFS store, and forged objects stay out", async () => {
  await using rig = await repository();
  await addLfs(rig);
  await rig.sh(
    "echo lost > lost.bin; git add .; git commit -qm Lost; rm $(grep -rlx lost .git/lfs/objects)",
  );
  const store = () => rig.sh("find .git/lfs -type f -links 1 | sort | xargs cat");
  const before = await store();
  await using listener = await rig.policy();
  using job = await listener.enter();
  const forged = `.git/lfs/objects/00/00/${"0".repeat(64)}`;
  await rig.sh(
    `grep -x large old.bin; grep '^oid ' lost.bin; test -z "$(find . -type f -links +1)"
     ${commit("x")}; mkdir -p ${dirname(forged)}; echo forged > ${forged}`,
    job.directory,
  );
  await job.collect();
  strictEqual(await store(), before);
});

Deno.test("an editable Python install imports the worktree's code, wherever its venv is", async () => {
  const manifest = (name) =>
    `[project]\nname = "${name}"\nversion = "1"\nscripts.${name} = "${name}:main"\n`;
  const code = "def main(): print(__file__)\n";
  await using rig = await repository({
    "one/pyproject.toml": manifest("one"),
    "one/src/one/__init__.py": code,
    // Without a `src` folder, setuptools installs a finder and not a path.
    "two/pyproject.toml": manifest("two"),
    "two/two/__init__.py": code,
    ".gitignore": "*.egg-info\n__pycache__\n",
  });
  const tools = await pypiPackage("setuptools", "80.9.0");
  const install = (venv) =>
    rig.sh(`'${tools}/python' -m venv --without-pip ${venv}
      PYTHONPATH=$('${tools}/python' -c 'import site; print(site.getsitepackages()[0])') \\
        ${venv}/bin/python -m pip install -q -I --no-index --no-build-isolation -e one -e two`);
  await install(".venv");
  await install("~/venv");
  const imports = (bin) =>
    `test "$(${bin}/one; ${bin}/two)" = "$PWD/one/src/one/__init__.py
$PWD/two/two/__init__.py"`;
  await rig.job(`${imports(".venv/bin")}; . .venv/bin/activate; test "$VIRTUAL_ENV" = "$PWD/.venv"
    test -z "$(git status --porcelain)"`);
  rig.machine.env.VIRTUAL_ENV = join(rig.machine.userHome, "venv");
  await rig.job(imports("~/venv/bin"));
  delete rig.machine.env.VIRTUAL_ENV;
  await rig.sh("rm -r .venv; ln -s ~/venv .venv");
  await rig.job(imports(".venv/bin"));
});
