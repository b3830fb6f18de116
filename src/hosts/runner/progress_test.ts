import { strictEqual } from "node:assert";
import { calling, running, touching } from "./progress.ts";

const cases = [
  [running("curl -H 'key: secret' host"), "Running a command"],
  [running("npm test -- --grep secret"), "Running tests"],
  [running("git add . && git commit -m secret"), "Committing"],
  [running("pip install secret"), "Installing"],
  [touching("Editing", "/home/me/secret/app.ts"), "Editing app.ts"],
  [calling("post_message"), undefined],
];

for (const [{ progress }, activity] of cases) {
  Deno.test(`for "${progress.text}" the workspace sees ${activity ?? "nothing"}`, () => {
    strictEqual(progress.activity, activity);
  });
}
