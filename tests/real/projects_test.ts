import { deepStrictEqual, match, strictEqual } from "node:assert";
import { createHash } from "node:crypto";
import { join } from "pathe";
import { exists, readText } from "../../src/lib/files.ts";
import { checkOut, PROJECTS } from "../support/projects.ts";
import { realListener } from "../support/real_listener.ts";

/** Every file and link below `folder`, with a hash of what it holds. */
function contents(folder, found = new Map()) {
  for (const { name, isDirectory, isSymlink } of exists(folder) ? Deno.readDirSync(folder) : []) {
    const path = join(folder, name);
    if (isDirectory) contents(path, found);
    else {
      const content = isSymlink ? Deno.readLinkSync(path) : Deno.readFileSync(path);
      found.set(path, createHash("sha1").update(content).digest("hex"));
    }
  }
  return found;
}

for (const [name, { test, source, failure, success, warm }] of Object.entries(PROJECTS)) {
  for (const host of ["claude", "codex"]) {
    Deno.test(`${host} fixes a bug in the ${name} project, while the person edits`, async () => {
      await using rig = await realListener(host, { "NOTES.md": "Nothing yet.\n" });
      const { papaya, machine, model } = rig;
      const caches = await checkOut(name, machine);
      const everything = () =>
        [machine.work, ...caches].reduce((all, f) => contents(f, all), new Map());
      const before = everything();

      const item = papaya.events.assign({ text: "The total is wrong" }).payload.work_item;
      const edits = { [source]: "Half of a thought", "NOTES.md": "Lunch", "draft.txt": "New" };
      const comment = { work_item_id: item.id, content: "The total now covers every item." };
      model.script(
        { shell: warm[0] },
        { shell: test },
        () => {
          for (const [file, text] of Object.entries(edits)) {
            machine.write(join(machine.work, file), text);
          }
          return {
            shell: `sed -i.old 's/price + quantity/price * quantity/' ${source}; rm ${source}.old`,
          };
        },
        { shell: test },
        { shell: "git add -A && git commit -qm 'Multiply by the quantity'" },
        { papaya: "create_work_item_comment", input: comment },
      );
      await rig.work();

      const [cached, reproduced, , fixed] = model.last.results;
      match(reproduced, failure);
      match(fixed, success);
      match(cached, warm[1]);
      const [job] = await rig.jobs();
      deepStrictEqual([job.outcome, job.denials], ["succeeded", []]);
      strictEqual(papaya.content.comments[0].content, comment.content);

      const branch = await machine.git(["branch", "--list", "papaya/*", "--format=%(refname)"]);
      const log = await machine.git(["log", "--format=%an: %s", "--name-only", `main..${branch}`]);
      strictEqual(log, `Example: Multiply by the quantity\n\n${source}`);
      match(await machine.git(["show", `${branch}:${source}`]), /price \* quantity/);

      const after = everything();
      const ours = /\/\.git\/(objects\/|(logs\/)?refs\/(heads\/)?papaya)/;
      const changed = [...new Set([...before.keys(), ...after.keys()])]
        .filter((path) => before.get(path) !== after.get(path) && !ours.test(path));
      const edited = Object.keys(edits).map((file) => join(machine.work, file));
      deepStrictEqual(changed.sort(), edited.toSorted());
      deepStrictEqual(edited.map(readText), Object.values(edits));
    });
  }
}

Deno.test("a Go job that may download still builds from the person's modules", async () => {
  await using rig = await realListener("codex");
  await checkOut("go", rig.machine);
  rig.papaya.events.assign();
  rig.model.script({ shell: 'go vet ./... && touch "$(go env GOMODCACHE)/new" && echo Built' });
  await rig.work(["--allow-host", "git.invalid"]);
  match(rig.model.last.results[0], /^Built$/m);
  strictEqual(exists(join(rig.machine.userHome, "go/pkg/mod/new")), false);
});
