import { strictEqual } from "node:assert";
import { join } from "pathe";
import { GitHub } from "../../tools/local-github/mod.ts";
import { gh } from "../../tools/peers/mod.ts";
import { listening } from "./listening.ts";

const HELPERS = `
  printf '%s\\0' "$1" >> "$OUT/prompts"
  commit() { mkdir -p "$(dirname "$1")"; echo "$2" > "$1"; git add -f "$1"; git commit -qm "Change $1"; }
  finish() { printf '{"outcome":"%s","summary":"%s","title":"%s"}' "$1" "$2" "$3" > "$PAPAYA_FINISH_FILE"; }
  set -e`;

/** A connected machine whose repository is on the stand-in for GitHub, and a command as its job. */
export async function delivering(mode, files = { "a.txt": "a\n" }) {
  const rig = listening();
  const { machine, papaya } = rig;
  await machine.repository(files);
  const github = await GitHub.start(machine);
  if (mode === "pr") Deno.symlinkSync(await gh(), join(machine.bin, "gh"));
  const flags = ["--run", "harness {prompt}", "--deliver", mode];
  /** `commit FILE TEXT` and `finish OUTCOME SUMMARY TITLE` are there for the script. */
  const job = (script) => rig.harness(`${HELPERS}\n${script}`);
  const other = join(machine.root, "other");

  return {
    ...rig,
    github,
    flags,
    job,
    prompts: () => rig.read("prompts").split("\0").slice(0, -1),
    /** The last thing that was posted on a subject. */
    said: ({ subject }) => papaya.seen.on(subject).findLast((line) => line.startsWith("comment")),
    status: ({ subject }) => papaya.items.find(subject).record.status,
    branches: () =>
      github.repository.git("for-each-ref", "--format=%(refname:short)", "refs/heads/papaya")
        .split("\n").filter(Boolean),

    /** Works what is waiting with `script`, and expects the listener to exit 0. */
    async work(script, more = [], options = {}) {
      job(script);
      const { code, stdout, stderr } = await machine.run(
        ["listen", "--once", ...flags, ...more],
        options,
      );
      strictEqual(code, 0, stdout + stderr);
      return stdout + stderr;
    },

    /** A colleague commits to a branch on the remote, and gets the commit. */
    async colleaguePushes(branch, file, text) {
      await Deno.remove(other, { recursive: true }).catch(() => {});
      await machine.git(["clone", "-q", "-b", branch, github.repository.path, other]);
      machine.write(join(other, file), `${text}\n`);
      for (const args of [["add", "."], ["commit", "-qm", `Write ${file}`], ["push", "-q"]]) {
        await machine.git(args, other);
      }
      return github.repository.tip(branch);
    },

    async [Symbol.asyncDispose]() {
      await rig[Symbol.asyncDispose]();
      await github[Symbol.asyncDispose]();
    },
  };
}
