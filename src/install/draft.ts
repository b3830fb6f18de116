import { remove } from "../lib/files.ts";
import { basename, dirname, join } from "../lib/paths.ts";
import { replaceProgram } from "../lib/platform.ts";
import { randomHex } from "../lib/text.ts";

/** A program on its way to `target`. It takes that place by a rename, so nobody runs half of it. */
export class Draft implements Disposable {
  /** It keeps the target's ending, which Windows needs in order to run it. */
  readonly path: string;
  readonly #target: string;

  constructor(target: string) {
    this.#target = target;
    this.path = join(dirname(target), `.${randomHex(8)}.${basename(target)}`);
    Deno.mkdirSync(dirname(target), { recursive: true });
    Deno.writeTextFileSync(this.path, "", { createNew: true, mode: 0o755 });
  }

  install(): void {
    {
      using file = Deno.openSync(this.path, { write: true });
      file.syncSync();
    }
    replaceProgram(this.path, this.#target);
  }

  [Symbol.dispose](): void {
    remove(this.path);
  }
}
