import { strictEqual } from "node:assert";
import { readText, remove, writeAtomic } from "./files.ts";
import { join } from "./paths.ts";

/** Keeps the file open until it has been replaced, or its draft has been waiting for a while. */
const READER = `const [folder, path] = Deno.args;
  Deno.openSync(path);
  console.log("open");
  for (let seen = 0; seen < 200 && !Deno.statSync(path).size;) {
    if ([...Deno.readDirSync(folder)].length > 1) seen++;
  }`;

Deno.test("writeAtomic() replaces a file that another process is reading", async () => {
  const folder = Deno.makeTempDirSync();
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(() => remove(folder));
  const path = join(folder, "config.json");
  writeAtomic(path, "");
  const args = ["eval", READER, folder, path];
  const reader = new Deno.Command(Deno.execPath(), { args, stdout: "piped" }).spawn();
  cleanup.use(reader);
  for await (const _ of reader.stdout) break;
  writeAtomic(path, "new", { durable: false });
  strictEqual(readText(path), "new");
});
