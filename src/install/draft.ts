import { changedAt, exists, filesIn, remove, renameFile } from "../lib/files.ts";
import { basename, dirname, join } from "../lib/paths.ts";
import { isWindows, removeProgram } from "../lib/platform.ts";
import { randomHex } from "../lib/text.ts";

/** No download takes this long, so an older draft is from a process that was killed. */
const ABANDONED_MS = 24 * 3_600_000;

/** A program on its way to `target`. It takes that place by a rename, so nobody runs half of it. */
export class Draft implements Disposable {
  /** It keeps the target's ending, which Windows needs in order to run it. */
  readonly path: string;
  readonly #target: string;

  constructor(target: string) {
    this.#target = target;
    this.path = join(dirname(target), `.${randomHex(8)}.${basename(target)}`);
    Deno.mkdirSync(dirname(target), { recursive: true });
    removeReplaced(target);
    Deno.writeTextFileSync(this.path, "", { createNew: true, mode: 0o755 });
  }

  install(): void {
    {
      using file = Deno.openSync(this.path, { write: true });
      file.syncSync();
    }
    const target = this.#target;
    if (!isWindows || !exists(target)) return renameFile(this.path, target);
    // Windows lets a running program be renamed, but not replaced or deleted.
    const aside = `${target}.${Date.now()}.old`;
    renameFile(target, aside);
    try {
      renameFile(this.path, target);
    } catch (error) {
      renameFile(aside, target);
      throw error;
    }
    removeProgram(aside);
  }

  [Symbol.dispose](): void {
    remove(this.path);
  }
}

/** Deletes the programs that `target` replaced while they ran, and abandoned drafts of it. */
export function removeReplaced(target: string): void {
  for (const path of filesIn(dirname(target))) {
    const name = basename(path);
    const isOld = /^(.+)\.\d+\.old$/.exec(name)?.[1] === basename(target);
    const isDraft = /^\.[0-9a-f]{8}\.(.+)$/.exec(name)?.[1] === basename(target);
    if (isOld || isDraft && Date.now() - changedAt(path) > ABANDONED_MS) removeProgram(path);
  }
}
