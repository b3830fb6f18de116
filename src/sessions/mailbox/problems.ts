import { Inbox } from "../../inbox/inbox.ts";
import { filesIn } from "../../lib/files.ts";
import { basename } from "../../lib/paths.ts";
import { counted } from "../../lib/text.ts";
import { inboxesFolder, isDamage } from "./items.ts";

export interface InboxProblem {
  readonly message: string;
  readonly hint: string;
  /** Whether sessions already work around it. */
  readonly setAside: boolean;
}

/** Reads every inbox in the home, for `doctor`. */
export function inboxProblems(home: string): InboxProblem[] {
  return filesIn(inboxesFolder(home)).flatMap((folder): InboxProblem | [] => {
    if (/\.damaged-\w+$/.test(folder)) {
      const message = `A damaged inbox was set aside as ${folder}.`;
      return { message, hint: "Delete it. Its checkpoints are lost.", setAside: true };
    }
    // A lock, or an inbox that is being made.
    if (basename(folder).includes(".")) return [];
    try {
      using inbox = new Inbox(folder);
      inbox.verify();
      const { length } = inbox.setAside();
      if (!length) return [];
      const message = `The inbox in ${folder} has set aside ${counted(length, "damaged record")}.`;
      return { message, hint: "Check the disk. The rest of the inbox works.", setAside: true };
    } catch (error) {
      if (isDamage(error)) return { message: error.message, hint: error.hint, setAside: false };
      throw error;
    }
  });
}
