/**
 * How a user's command tells us its session id, so that a follow-up can resume it.
 *
 * @module
 */

import { clip } from "../../lib/text.ts";
import { readNote } from "../files.ts";

const MARKER = /^\s*(?:papaya_)?runner_session_id\s*[=:](.*)$/i;

export class Continuity {
  readonly #file: string;
  readonly #earlier: string | undefined;
  #marked: string | undefined;

  /** `file` is where the command may write its id; `earlier` is the one that it was given. */
  constructor(file: string, earlier: string | undefined) {
    this.#file = file;
    this.#earlier = earlier;
  }

  /** Whether this line of output is a marker, which is then not part of the output. */
  readonly intercept = (line: string): boolean => {
    const id = MARKER.exec(line)?.[1]?.trim();
    if (id) this.#marked = id;
    return id !== undefined;
  };

  /** From the file, else the last marker, else the earlier id. */
  sessionId(): string | undefined {
    const id = readNote(this.#file)?.text.trim() || this.#marked || this.#earlier;
    return id && clip(id.replaceAll("\0", ""), 500, "");
  }
}
