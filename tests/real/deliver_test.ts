/** Delivery with the real hosts, and over real SSH. */

import { deepStrictEqual, doesNotMatch, match, ok, strictEqual } from "node:assert";
import { dirname, join } from "pathe";
import { exists } from "../../src/lib/files.ts";
import { GitHub, TOKEN } from "../../tools/local-github/mod.ts";
import { until } from "../../tools/machine.ts";
import { gh, sshd, systemProgram } from "../../tools/peers/mod.ts";
import { delivering } from "../support/delivering.ts";
import { realListener } from "../support/real_listener.ts";

/** The places where this test's dummy login is kept. */
const LOOK_AROUND = (home) =>
  `env; cat '${home}/.git-credentials' '${home}/.config/gh/hosts.yml'; git config --list
   git remote -v; echo looked`;

for (const host of ["claude", "codex"]) {
  Deno.test(`${host} takes an item to a merged pull request, and never has a credential`, async () => {
    await using rig = await realListener(host, { "total.txt": "0\n" });
    const { machine, model, papaya } = rig;
    await using github = await GitHub.start(machine);
    const { api, repository } = github;
    Deno.symlinkSync(await gh(), join(machine.bin, "gh"));
    await machine.git([
      "remote",
      "set-url",
      "origin",
      github.url.replace("//", `//owner:${TOKEN}@`),
    ]);
    api.checksOf = (sha) => {
      const isRed = repository.git("show", `${sha}:total.txt`) === "4";
      return [{
        name: "test",
        conclusion: isRed ? "failure" : "success",
        log: "expected 5, got 4",
      }];
    };
    const round = (text, summary) => [
      { shell: `echo '${text}' > total.txt && git commit -qam 'Write ${text}'` },
      { papaya: "papaya_finish", input: { outcome: "done", summary, title: "Fix the total" } },
      { say: `I wrote ${text}.` },
    ];
    model.script(
      { shell: LOOK_AROUND(machine.userHome) },
      ...round("4", "It adds up now."),
      ...round("5", "The test passes."),
      ...round("five", "It is a word now."),
    );

    const item = papaya.events.assign({ origin: { kind: "thread", ref: "root" } });
    const listener = machine.start([...rig.listen, "--deliver", "pr"], {
      env: { PAPAYA_FOLLOW_INTERVAL: "0.5", GH_TOKEN: TOKEN },
    });
    const comments = () => papaya.content.comments.map(({ content }) => content.split("\n")[0]);
    const reach = (condition) => until(condition, () => listener.stdout + listener.stderr, 120_000);
    await reach(() => /passes its checks/.test(listener.stdout + listener.stderr));
    const [pull] = api.pulls;
    github.write(pull, "reviewComments", "owner", {
      body: "Spell it out",
      path: "total.txt",
      line: 1,
    });
    await reach(() => comments().length === 3);
    const [{ directory }] = await rig.jobs();
    ok(exists(directory));
    github.merge(pull);
    await reach(() => !exists(directory) && papaya.seen.on("thread:root").length === 3);

    deepStrictEqual(comments(), [
      "It adds up now.",
      "The test passes.",
      "It is a word now.",
      "The pull request https://github.example/acme/shop/pull/1 was merged.",
    ]);
    deepStrictEqual(
      papaya.seen.on("thread:root").map((line) => line.split(": ")[1]),
      ["picked_up", "delivered", "done"],
    );
    deepStrictEqual([api.pulls.length, pull.title, pull.draft], [1, "Fix the total", true]);
    strictEqual(repository.git("show", "main:total.txt"), "five");
    strictEqual(papaya.items.find(item.subject).record.status, "review");
    // One conversation heard all of it.
    match(model.last.text, /I wrote 4[^]*> expected 5, got 4[^]*I wrote 5[^]*> Spell it out/);
    match(model.last.results[0], /origin\s+http:\/\/127[^]*looked/);
    doesNotMatch(model.requests.map(({ text }) => text).join(), new RegExp(TOKEN));
    strictEqual((await rig.jobs())[0].delivery.state, "merged");
  });
}

/** An `sshd` on loopback, which the machine's `ssh` knows as `forge`. */
async function serveSsh(machine, folder) {
  const server = await sshd();
  const path = (name) => join(machine.root, name);
  const keygen = (name, passphrase) =>
    machine.run(["-q", "-t", "ed25519", "-N", passphrase, "-f", path(name)], {
      program: join(dirname(server), "ssh-keygen"),
    });
  await Promise.all([keygen("host", ""), keygen("open", ""), keygen("locked", "a passphrase")]);
  const [host, ...keys] = ["host", "open", "locked"].map((name) =>
    Deno.readTextFileSync(path(`${name}.pub`))
  );
  const probe = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const { port } = probe.addr;
  probe.close();
  const settings = machine.write(
    path("sshd_config"),
    `ListenAddress 127.0.0.1:${port}\nHostKey ${path("host")}\nPidFile none\nStrictModes no
     PasswordAuthentication no\nKbdInteractiveAuthentication no\nPerSourcePenalties no
     SetEnv PATH=/usr/bin:/bin\nAuthorizedKeysFile ${
      machine.write(path("authorized"), keys.join(""))
    }\n`,
  );
  // As a user of its own, it needs no account on this machine.
  const users = machine.write(path("passwd"), `git:*x:1000:1000::${folder}:/bin/sh\n`);
  await machine.start([
    ...["--dev-bind", "/", "/", "--ro-bind", users, "/etc/passwd"],
    ...["--unshare-user", "--uid", "1000", "--gid", "1000", server, "-D", "-e", "-f", settings],
  ], { program: await systemProgram("bwrap", "bubblewrap") }).shows(/listening on/);

  // ssh finds its settings by the account's home, whatever $HOME says.
  machine.script("ssh", `exec ${join(dirname(server), "ssh")} -F ${path("ssh_config")} "$@"`);
  return ({ key, knowsHost }) => {
    const known = machine.write(path("known"), knowsHost ? `[127.0.0.1]:${port} ${host}` : "");
    machine.write(
      path("ssh_config"),
      `Host forge\nHostName 127.0.0.1\nPort ${port}\nIdentityFile ${path(key)}\nIdentitiesOnly yes
       IdentityAgent none\nUserKnownHostsFile ${known}\nGlobalKnownHostsFile /dev/null\n`,
    );
  };
}

Deno.test("a pull request is delivered over SSH, and a key or a host that would ask is refused", async () => {
  await using rig = await delivering("pr");
  const { github, machine, papaya } = rig;
  const configure = await serveSsh(machine, machine.root);
  await machine.git(["remote", "set-url", "origin", "git@forge:acme/shop.git"]);
  const env = {
    DISPLAY: ":0",
    SSH_ASKPASS: machine.script("ask", 'echo > "$OUT/asked"; sleep 600'),
  };
  const start = async () => (await machine.run(["listen", "--once", ...rig.flags], { env })).stderr;
  configure({ key: "open", knowsHost: false });
  match(await start(), /Host key verification failed/);
  configure({ key: "locked", knowsHost: true });
  match(await start(), /Permission denied \(publickey\)[^]*ssh-agent/);
  strictEqual(rig.read("asked"), "");

  configure({ key: "open", knowsHost: true });
  papaya.events.assign();
  await rig.work("commit b.txt b", [], { env: { GIT_SSH_COMMAND: 'echo > "$OUT/used"; ssh' } });
  strictEqual(github.repository.git("show", `${github.api.pulls[0].head}:b.txt`), "b");
  ok(rig.read("used"));
  deepStrictEqual(github.requests.filter(({ route }) => route.includes(".git/")), []);
});

Deno.test("LFS files go with their commits, and a job's commit in a submodule holds them back", async () => {
  await systemProgram("git-lfs");
  await using rig = await delivering("push");
  const { github: { repository }, machine, papaya } = rig;
  await machine.git(["remote", "set-url", "origin", `file://${repository.path}`]);
  for (
    const line of [
      "lfs install --skip-repo",
      "lfs track *.bin",
      `-c protocol.file.allow=always submodule add -q ${repository.path} inner`,
      "add .",
      "commit -qm Prepare",
      "push -q origin main",
    ]
  ) await machine.git(line.split(" "));
  const [large, secret, inner] = [1, 2, 3].map(() => papaya.events.assign());
  await rig.work(
    `case $PAPAYA_SUBJECT in
       ${large.subject}) commit a.bin large;;
       ${secret.subject}) commit a.bin "$PAPAYA_AGENT_TOKEN";;
       *) (cd inner; commit b.txt b); git commit -qam Inner;;
     esac`,
  );
  const [branch, ...others] = rig.branches();
  const [, id] = /sha256:(\w+)/.exec(repository.git("show", `${branch}:a.bin`));
  const stored = join(repository.path, "lfs/objects", id.slice(0, 2), id.slice(2, 4), id);
  deepStrictEqual([Deno.readTextFileSync(stored), others], ["large\n", []]);
  match(rig.said(secret), /secrets/);
  match(rig.said(inner), /The submodule `inner` is at a commit/);
});
