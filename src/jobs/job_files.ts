import { join } from "pathe";
import { ifExists, readText, remove } from "../lib/files.ts";
import { oneLine } from "../lib/text.ts";

/** The files that a job and the listener pass to each other, in a private folder of their own. */
export class JobFiles implements Disposable {
  readonly folder: string;
  readonly event: string;
  readonly context: string;
  readonly decline: string;
  readonly activity: string;
  readonly session: string;

  /** `name` must be one that no other user can guess, since `parent` is shared. */
  constructor(parent: string, name: string) {
    this.folder = join(parent, name);
    this.event = join(this.folder, "event.json");
    this.context = join(this.folder, "context.md");
    this.decline = join(this.folder, "decline");
    this.activity = join(this.folder, "activity");
    this.session = join(this.folder, "runner-session-id");
  }

  create(envelope: unknown, context: string): void {
    Deno.mkdirSync(this.folder, { mode: 0o700 });
    Deno.writeTextFileSync(this.event, JSON.stringify(envelope), { mode: 0o600 });
    Deno.writeTextFileSync(this.context, context, { mode: 0o600 });
  }

  declineReason(): string | undefined {
    return oneLine(readText(this.decline) ?? "", 500) || undefined;
  }

  /** What the job last wrote to its activity file, and when it last touched it. */
  reportedActivity(): { at: number; activity: string | undefined } | undefined {
    const at = ifExists(() => Deno.statSync(this.activity).mtime?.getTime());
    return at ? { at, activity: oneLine(readText(this.activity) ?? "") || undefined } : undefined;
  }

  [Symbol.dispose](): void {
    try {
      remove(this.folder);
    } catch {
      // A job may leave a read-only folder in here. That must not turn its success into a failure.
    }
  }
}
