/** `listen --deliver push`, with real git over HTTP. */

import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { TOKEN } from "../tools/local-github/mod.ts";
import { delivering } from "./support/delivering.ts";
import { needs } from "./support/needs.ts";

const { test } = needs("git", "sh");

const DONE = "commit b.txt b; finish done 'Added b.' 'Add b'";

test("what a finished job did not commit is named, and a reply can have it pushed", async () => {
  await using rig = await delivering("push");
  const item = rig.papaya.events.assign();
  const shown = await rig.work("touch '@a `1`' b c d e; finish done 'Added five.'");
  match(shown, /ACME-1 left 5 changes uncommitted/);
  strictEqual(
    rig.said(item),
    "comment: Added five.\n\nI did not commit my changes to `@a '1'`, `b`, `c` and 2 more, so they " +
      "are only on the machine that did the work. Reply if you want them committed.",
  );
  rig.papaya.events.comment({ subject: item.subject });
  await rig.work("git add -A; git commit -qm Five; finish done Committed.");
  match(rig.said(item), /^comment: Committed.\n\nI have pushed the branch `\S+`.$/);
});

test("finished work is pushed from the remote's newest commit, without the person's own", async () => {
  await using rig = await delivering("push");
  const { machine, papaya, github: { repository } } = rig;
  const newest = await rig.colleaguePushes("main", "theirs.txt", "theirs");
  await machine.git(["commit", "-q", "--allow-empty", "-m", "Unpushed"]);
  await machine.git(["tag", "-a", "-m", "Private", "private", "HEAD~"]);
  await machine.git(["config", "push.followTags", "true"]);
  machine.write(join(machine.work, ".git/hooks/pre-push"), "#!/bin/sh\nexit 1\n", 0o755);
  machine.write(
    join(repository.path, "hooks/post-receive"),
    '#!/bin/sh\necho "See https://forge.example/news"\necho "https://forge.example/acme/shop/-/merge_requests/7"\n',
    0o755,
  );
  const item = papaya.events.assign();
  await rig.work(DONE);

  const [branch] = rig.branches();
  strictEqual(repository.git("rev-parse", `${branch}~`), newest);
  strictEqual(repository.git("tag"), "");
  deepStrictEqual(
    papaya.seen.on(item.subject),
    [
      `comment: Added b.\n\nI have pushed the branch \`${branch}\`: https://forge.example/acme/shop/-/merge_requests/7`,
      "status: review",
    ],
  );
  match(rig.prompts()[0], /may be public/);
  match((await machine.run(["jobs"])).stdout, /pushed: https/);

  papaya.events.comment({ subject: item.subject, text: "Thanks" });
  await rig.work("true");
  strictEqual(papaya.content.comments.length, 1);
  const checks = JSON.parse((await machine.run(["doctor", "--json"])).stdout).checks;
  strictEqual(checks.find(({ check }) => check === "delivery").status, "ok");
});

test("only work items and instructions that end as done are pushed", async () => {
  await using rig = await delivering("push");
  const { machine, papaya, github: { repository } } = rig;
  repository.git("branch", "release", "main");
  const release = await rig.colleaguePushes("release", "release.txt", "1");
  const asking = papaya.events.assign();
  papaya.events.mention();
  papaya.events.dm();
  papaya.events.instruct({ origin: { kind: "thread", ref: "root" } });
  await rig.work(
    `commit b.txt "$PAPAYA_EVENT_KIND"
     if [ "$PAPAYA_EVENT_KIND" = work_item.assigned ]; then finish question 'Which?'; fi`,
    ["--base", "release"],
  );
  strictEqual(rig.runs().length, 4);
  const saved = machine.write(rig.path("saved.json"), JSON.stringify(asking));
  rig.job(DONE);
  strictEqual((await machine.run(["listen", ...rig.flags, "--replay", saved])).code, 0);

  const [branch, ...others] = rig.branches();
  deepStrictEqual([repository.git("show", `${branch}:b.txt`), others], ["machine.instruction", []]);
  strictEqual(repository.git("rev-parse", `${branch}~`), release);
  match(
    papaya.content.messages.at(-1).content + papaya.content.messages[0].content,
    /I have pushed/,
  );
});

test("a branch is held back for what any of its commits holds, and says why", async () => {
  await using rig = await delivering("push", {
    ".gitignore": ".env\n",
    ".worktreeinclude": ".env\n",
    ".github/workflows/ci.yml": "old\n",
    "example.txt": "known-to-all-123\n",
  });
  const { machine, papaya } = rig;
  await rig.colleaguePushes("main", ".github/workflows/ci.yml", "new");
  machine.write(
    join(machine.work, ".env"),
    "DB_PASSWORD=from-the-file-123\nTEST_KEY=known-to-all-123\n",
  );
  await machine.git(["commit", "-q", "--allow-empty", "-m", "Unpushed"]);
  const undone = (script) => `${script}; git revert --no-edit HEAD`;
  const cases = [
    ["git merge -q --no-edit main", /is not on the remote, and no job made it/],
    ["git cherry-pick --allow-empty main", /a copy of \w+, which its author has not pushed/],
    [
      undone("commit .github/workflows/new.yml x"),
      /`.github\/workflows\/new.yml`, which defines CI/,
    ],
    [
      "git reset -q --hard HEAD~; commit b.txt b; git merge -q -s ours --no-edit origin/main",
      /ci.yml`, which defines CI/,
    ],
    ["commit .env other", /`.env`, which `.worktreeinclude`/],
    ["cp .env copy; git add copy; git commit -qm Copy", /`.env`, which `.worktreeinclude`/],
    [undone('commit b.txt "$SERVICE_TOKEN"'), /secrets/],
    ['git commit -q --allow-empty -m "$PAPAYA_AGENT_TOKEN"', /secrets/],
    ["commit b.txt from-the-file-123", /secrets/],
    [`commit b.txt ${btoa("me:from-a-variable-123")}`, /secrets/],
  ];
  const items = cases.map(() => papaya.events.assign());
  const allowed = papaya.events.assign();
  const scripts = [...cases.map(([script]) => script), "commit c.txt known-to-all-123"];
  const env = { SERVICE_TOKEN: "from-a-variable-123" };
  const byItem = [...items, allowed].map(({ subject }, at) => `${subject}) ${scripts[at]};;`);
  await rig.work(`case $PAPAYA_SUBJECT in ${byItem.join("\n")} esac`, [], { env });

  for (const [at, [script, reason]] of cases.entries()) {
    match(rig.said(items[at]) ?? script, reason);
    strictEqual(rig.status(items[at]), "blocked");
  }
  strictEqual(rig.branches().length, 1);
  match(rig.said(allowed), /I have pushed/);
  match((await machine.run(["status"])).stdout, /Deliveries:[^]*held back\n +A commit holds one/);

  papaya.events.comment({ subject: items[2].subject, text: "Go on" });
  await rig.work("true", ["--allow-ci-changes"], { env });
  match(rig.prompts().at(-1), /held back[^]*> A commit changes/);
  deepStrictEqual([rig.branches().length, rig.status(items[2])], [2, "review"]);
});

test("a job may rewrite its own commits, and never someone else's", async () => {
  await using rig = await delivering("push");
  const { papaya, github: { repository } } = rig;
  const item = papaya.events.assign();
  const again = (script) => {
    papaya.events.comment({ subject: item.subject, text: "Again" });
    return rig.work(script);
  };
  await rig.work(DONE);
  const [branch] = rig.branches();
  await again("git commit -q --amend -m Reworded");
  strictEqual(repository.git("log", "--format=%s", branch), "Reworded\nStart");

  const theirs = await rig.colleaguePushes(branch, "theirs.txt", "theirs");
  await again("commit c.txt c");
  match(rig.said(item), /would overwrite a commit that someone else pushed/);
  strictEqual(repository.tip(branch), theirs);
  match(rig.prompts().at(-1), /Someone else has pushed to "origin\/papaya\//);

  await again(`git merge -q --no-edit origin/${branch}`);
  const merged = repository.tip(branch);
  strictEqual(repository.git("rev-parse", `${merged}^2`), theirs);
  await again("git reset -q --hard HEAD~");
  match(rig.said(item), /would overwrite/);
  strictEqual(repository.tip(branch), merged);
});

test("a job's commit is pushed though the person has copied it since", async () => {
  await using rig = await delivering("push");
  const { machine, papaya } = rig;
  const item = papaya.events.assign();
  await rig.work("commit b.txt b; finish question 'Like this?'");
  const branch = await machine.git(["branch", "--list", "papaya/*", "--format=%(refname)"]);
  const env = { GIT_COMMITTER_DATE: "2090-01-01T00:00:00" };
  strictEqual((await machine.run(["cherry-pick", branch], { program: "git", env })).code, 0);
  papaya.events.comment({ subject: item.subject, text: "Yes" });
  await rig.work("finish done 'Added b.'");
  match(rig.said(item), /I have pushed/);
});

test("a commit that is pushed in the last moment is not overwritten", async () => {
  await using rig = await delivering("push");
  const { papaya, github } = rig;
  const item = papaya.events.assign();
  await rig.work(DONE);
  const [branch] = rig.branches();
  let theirs;
  github.intercept = async (route, answer) => {
    const response = await answer();
    // By then the job has run, and the listener is reading the remote's branches.
    const isLast = rig.read("amended") && route.endsWith("git-upload-pack");
    if (isLast) theirs ??= await rig.colleaguePushes(branch, "theirs.txt", "theirs");
    return response;
  };
  papaya.events.comment({ subject: item.subject, text: "Again" });
  match(await rig.work('git commit -q --amend -m New; echo > "$OUT/amended"'), /tried again/);
  strictEqual(github.repository.tip(branch), theirs);
});

test("a remote's refusal is passed on, and an outage costs no second run", async () => {
  await using rig = await delivering("push");
  const { machine, papaya, github } = rig;
  const hook = join(github.repository.path, "hooks/pre-receive");
  machine.write(hook, "#!/bin/sh\necho 'Commits must be signed, @ana.'\nexit 1\n", 0o755);
  const item = papaya.events.assign();
  github.intercept = (route, answer) =>
    route.endsWith("git-receive-pack") ? new Response(null, { status: 503 }) : answer();
  match(await rig.work(DONE), /could not be delivered: Could not push to origin[^]*tried again/);
  strictEqual(rig.said(item), undefined);

  github.intercept = (_route, answer) => answer();
  await machine.run(["jobs", "retry", "event-" + item.id]);
  await rig.work(DONE);
  match(
    rig.said(item),
    /^comment: Added b\.[^]*> Commits must be signed, @\u2060ana\.\n> pre-receive hook declined/,
  );
  deepStrictEqual([rig.runs().length, rig.branches()], [1, []]);
});

test("a stop cuts a push short, and the next start finishes it without another run", async () => {
  await using rig = await delivering("push");
  const { machine, papaya, github } = rig;
  const item = papaya.events.assign();
  const [pushing, stopped] = [Promise.withResolvers(), Promise.withResolvers()];
  github.intercept = (route, answer) => {
    if (!route.endsWith("git-receive-pack")) return answer();
    pushing.resolve();
    return stopped.promise;
  };
  rig.job(DONE);
  const listener = machine.start(["listen", ...rig.flags]);
  await pushing.promise;
  match((await machine.run(["jobs"])).stdout, /delivering/);
  const { code } = await listener.kill("SIGTERM");
  stopped.resolve(new Response(null, { status: 503 }));
  deepStrictEqual([code, rig.said(item)], [0, undefined]);

  github.intercept = (_route, answer) => answer();
  await rig.work(DONE);
  match(rig.said(item), /Added b\.[^]*I have pushed/);
  strictEqual(rig.runs().length, 1);
});

test("listen and doctor refuse a delivery that cannot work, and ask nothing", async () => {
  await using rig = await delivering("push");
  const { machine, github } = rig;
  const env = { GIT_ASKPASS: machine.script("ask", 'echo > "$OUT/asked"; sleep 600') };
  const refuses = async (flags, reason) => {
    const { code, stderr } = await machine.run(["listen", "--once", "--run=harness", ...flags], {
      env,
    });
    ok(code !== 0, stderr);
    match(stderr, reason);
    doesNotMatch(stderr, new RegExp(TOKEN));
  };
  await refuses(["--base=main"], /--base applies to work that is pushed/);
  await refuses(["--deliver=push", "--no-worktrees"], /--deliver.*--no-worktrees/);
  await refuses(["--deliver=push", "--base=a..b"], /no branch's name/);
  await refuses(["--deliver=push", "--base=absent"], /origin has no branch absent/);
  await machine.git(["config", "remote.origin.pushurl", github.url.replace("acme", "fork")]);
  await refuses(["--deliver=push"], /pushes to another repository/);
  await machine.git(["config", "--unset", "remote.origin.pushurl"]);
  Deno.removeSync(join(machine.userHome, ".git-credentials"));
  await refuses(["--deliver=push"], /Could not fetch from origin.*prompts disabled/);

  await machine.git(["remote", "set-url", "origin", github.url.replace("//", `//owner:${TOKEN}@`)]);
  github.repository.git("config", "http.receivepack", "false");
  await refuses(["--deliver=push"], /Could not push to origin.*403/);
  const { checks } = JSON.parse((await machine.run(["doctor", "--deliver=push", "--json"])).stdout);
  match(checks.find(({ check }) => check === "delivery").message, /Could not push to origin/);
  await machine.git(["remote", "remove", "origin"]);
  await refuses(["--deliver=push"], /needs a remote/);
  strictEqual(rig.read("asked"), "");
});

test("without --deliver, the remote is never contacted", async () => {
  await using rig = await delivering("push");
  rig.papaya.events.assign();
  rig.job(DONE);
  await rig.once(["--worktrees"]);
  match(await rig.machine.git(["branch", "--list", "papaya/*"]), /papaya\//);
  deepStrictEqual(rig.github.requests, []);
});
