/**
 * Bringing the Git LFS objects that a job added into the person's repository.
 *
 * @module
 */

import { exists, remove, renameFile } from "../../lib/files.ts";
import { basename, dirname, join } from "../../lib/paths.ts";
import { walk } from "../../lib/tree.ts";

async function sha256Of(path: string): Promise<string> {
  const hash = (await import("node:crypto")).createHash("sha256");
  for await (const chunk of (await Deno.open(path)).readable) hash.update(chunk);
  return hash.digest("hex");
}

export function lfsPath(objects: string, id: string): string {
  return join(objects, id.slice(0, 2), id.slice(2, 4), id);
}

/** An object is taken only if its content is what its name says. */
export async function collectLfsObjects(from: string, to: string): Promise<void> {
  for await (const { path, info } of walk(from)) {
    const id = basename(path);
    const target = lfsPath(to, id);
    if (!info.isFile || !/^[0-9a-f]{64}$/.test(id) || exists(target)) continue;
    const draft = join(dirname(to), "tmp", `${id}-${Deno.pid}`);
    Deno.mkdirSync(dirname(draft), { recursive: true });
    await Deno.copyFile(path, draft);
    if (await sha256Of(draft) === id) {
      Deno.mkdirSync(dirname(target), { recursive: true });
      renameFile(draft, target);
    } else remove(draft);
  }
}
