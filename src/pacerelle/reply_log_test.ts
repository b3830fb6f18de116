import { strictEqual, throws } from "node:assert";
import { Machine } from "../../tools/machine.ts";
import { Inbox } from "../inbox/inbox.ts";
import { ReplyLog } from "./reply_log.ts";

Deno.test("with 100 sends uncertain the next is refused, and none is forgotten", async () => {
  await using machine = new Machine();
  using inbox = new Inbox(`${machine.root}/inbox`, { durable: false });
  const begin = (log, n) => log.begin({ local_id: `${n}`, delivery_status: "sending" });
  const first = new ReplyLog(inbox);
  for (let n = 0; n < 100; n++) begin(first, n);
  throws(() => first.dismiss("0", 0), /not a send whose delivery is unknown/);

  const restarted = new ReplyLog(inbox);
  throws(() => begin(restarted, 100), /100 earlier sends/);
  restarted.dismiss("0", 0);
  begin(restarted, 100);
  strictEqual(restarted.uncertain().length, 100);
});
