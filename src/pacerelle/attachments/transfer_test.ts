import { strictEqual, throws } from "node:assert";
import { Machine } from "../../../tools/machine.ts";
import { realPath } from "../../lib/paths.ts";
import { readToSend } from "./transfer.ts";

const cases = [
  ["a file of a project that lies in a hidden folder", ".projects/web/notes.txt", true],
  ["a saved attachment", ".store/files/1-0.txt", true],
  ["a hidden file of the project", ".projects/web/.env", false],
  ["a file beside the project, in that hidden folder", ".projects/other/notes.txt", false],
];

for (const [what, name, isSent] of cases) {
  Deno.test(`readToSend() ${isSent ? "reads" : "refuses"} ${what}`, async () => {
    await using machine = new Machine();
    const home = realPath(machine.userHome);
    machine.write(`${home}/.projects/web/README.md`, "The project");
    const path = machine.write(`${home}/${name}`, "four");
    const store = { root: `${home}/.store`, attachments: `${home}/.store/files` };
    const read = () => readToSend(path, store, `${home}/.projects/web`);
    if (isSent) strictEqual(read().bytes.length, 4);
    else throws(read, /is hidden/);
  });
}
