import { deepStrictEqual, strictEqual } from "node:assert";
import { join } from "pathe";
import { needs } from "../../tests/support/needs.ts";
import { Machine } from "../../tools/machine.ts";
import { findCheckout } from "./git.ts";

const { test } = needs("git");

test("findCheckout() agrees with git on a checkout, a worktree and a submodule", async () => {
  await using machine = new Machine();
  await machine.repository({ "deep/er/a": "" });
  await machine.git(["worktree", "add", "-q", "../linked"]);
  await machine.git(["-c", "protocol.file.allow=always", "submodule", "add", machine.work, "sub"]);
  for (const folder of [".", "deep/er", "../linked/deep", "sub/deep"]) {
    const directory = join(machine.work, folder);
    const asked = ["--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"];
    const [root, gitDir, commonDir] = (await machine.git(["rev-parse", ...asked], directory))
      .split("\n");
    deepStrictEqual(findCheckout(directory), { root, gitDir, commonDir });
  }
});

test("findCheckout() follows no pointer to a repository that does not point back", async () => {
  await using machine = new Machine();
  await machine.repository({ a: "" });
  await machine.git(["worktree", "add", "-q", "../linked"]);
  const folder = join(machine.userHome, "other");
  for (const target of [".git", ".git/worktrees/linked", ".."]) {
    machine.write(join(folder, ".git"), `gitdir: ${join(machine.work, target)}\n`);
    strictEqual(findCheckout(folder), undefined);
  }
});
