/**
 * The host starts in the job's directory and outside the sandbox, often through a shim of asdf or
 * mise. Those run whatever folder a `path:` version in `.tool-versions` names.
 *
 * @module
 */

import { UserError } from "../../lib/errors.ts";
import { foldersDownTo } from "../../lib/git.ts";
import { join } from "../../lib/paths.ts";
import { lstat } from "../../lib/tree.ts";
import { NOTE_BYTES, readNote } from "../files.ts";

export function refusePathVersions(directory: string): void {
  for (const path of foldersDownTo(directory).map((folder) => join(folder, ".tool-versions"))) {
    const entry = lstat(path);
    if (!entry) continue;
    // Nothing may hide behind a link, or past what is read.
    const text = entry.isFile && entry.size <= NOTE_BYTES ? readNote(path)?.text : undefined;
    if (text !== undefined && !/^[^#\n]*(\bpath:|\.\.\/)/m.test(text)) continue;
    throw new UserError(`${path} may name a program to run outside the sandbox.`, {
      hint: "Make it a plain file of version numbers, with no path: entry.",
      code: "worktree_unusable",
    });
  }
}
