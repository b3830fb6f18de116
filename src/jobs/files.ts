import { remove } from "../lib/files.ts";
import { join } from "../lib/paths.ts";
import { oneLine } from "../lib/text.ts";
import { forceRemove } from "../lib/tree.ts";

/** More than any of a job's notes needs, and little enough to read every few seconds. */
const NOTE_BYTES = 32 * 1024;

/**
 * The start of a file that a job may have written, and when it did. Whatever else a job leaves at
 * that path counts as no note, so that it cannot change how the run is judged.
 */
export function readNote(path: string): { text: string; at: number } | undefined {
  try {
    const { isFile, mtime } = Deno.lstatSync(path);
    if (!isFile) return undefined;
    using file = Deno.openSync(path);
    const bytes = new Uint8Array(NOTE_BYTES);
    const text = new TextDecoder().decode(bytes.subarray(0, file.readSync(bytes) ?? 0));
    return { text, at: mtime?.getTime() ?? 0 };
  } catch {
    return undefined;
  }
}

/** Replaces whatever the job has left at `path`, so that no link of its making is written through. */
export function writeNote(path: string, text: string): void {
  remove(path);
  Deno.writeTextFileSync(path, text, { createNew: true, mode: 0o600 });
}

/** It is short, since a Unix socket's whole path must fit in about 100 bytes. */
export function scratchFolder(parent: string, name: string): string {
  return join(parent, `papaya-job-${name.slice(-12)}`);
}

/** The files that a job and the listener pass to each other, in a private folder of their own. */
export class JobFiles implements Disposable {
  readonly folder: string;
  readonly event: string;
  readonly context: string;
  readonly decline: string;
  readonly finish: string;
  readonly activity: string;
  readonly session: string;

  /** `name` must be one that no other user can guess, since `parent` is shared. */
  constructor(parent: string, name: string) {
    this.folder = scratchFolder(parent, name);
    this.event = join(this.folder, "event.json");
    this.context = join(this.folder, "context.md");
    this.decline = join(this.folder, "decline");
    this.finish = join(this.folder, "finish");
    this.activity = join(this.folder, "activity");
    this.session = join(this.folder, "runner-session-id");
  }

  create(envelope: unknown, context: string): void {
    Deno.mkdirSync(this.folder, { mode: 0o700 });
    Deno.writeTextFileSync(this.event, JSON.stringify(envelope), { mode: 0o600 });
    Deno.writeTextFileSync(this.context, context, { mode: 0o600 });
  }

  declineReason(): string | undefined {
    return oneLine(readNote(this.decline)?.text ?? "", 500) || undefined;
  }

  /** What the job last wrote to its activity file, and when it last touched it. */
  reportedActivity(): { at: number; activity: string | undefined } | undefined {
    const note = readNote(this.activity);
    return note && { at: note.at, activity: oneLine(note.text) || undefined };
  }

  [Symbol.dispose](): void {
    try {
      forceRemove(this.folder);
    } catch {
      // What cannot be removed must not turn a job's success into a failure.
    }
  }
}
