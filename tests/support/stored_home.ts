import { globSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { join } from "pathe";
import { remove } from "../../src/lib/files.ts";
import { lock } from "../../src/lib/lock.ts";
import { sha256Hex } from "../../src/lib/text.ts";
import { LocalPacerelle } from "../../tools/local-pacerelle/gateway.ts";
import { startPapaya } from "../../tools/local-papaya/mod.ts";
import { Machine } from "../../tools/machine.ts";
import stored from "../fixtures/format-1.json" with { type: "json" };

const ROOT = "/tmp/papaya-format-1";

/** The home that format 1 wrote, with stand-ins that know what its servers knew. */
export async function storedHome() {
  const stack = new AsyncDisposableStack();
  stack.use(await lock(`${ROOT}.lock`, { timeoutMs: 300_000 }));
  remove(ROOT);
  const papaya = stack.use(startPapaya());
  const gateway = stack.use(new LocalPacerelle());
  const machine = stack.use(new Machine({ PAPAYA_API_URL: papaya.url, ...gateway.env }, ROOT));
  const archive = join(import.meta.dirname, "../fixtures/format-1.tar.gz");
  // What ended sessions left is kept for 30 days, so the files and the inbox are made new again.
  await machine.run(["-xzmf", archive, "--no-same-owner", "-C", ROOT], { program: "tar" });
  const inbox = join(machine.home, "sessions/inbox", stored.papaya.agentId, "inbox.sqlite");
  const sqlite = new DatabaseSync(inbox);
  sqlite.exec(`UPDATE items SET added_at = ${Date.now()};
    UPDATE checkpoints SET updated_at = ${Date.now()}`);
  sqlite.close();

  papaya.workspace.id = stored.papaya.workspaceId;
  papaya.agent.id = stored.papaya.agentId;
  const connection = papaya.connect(stored.papaya.connection);
  for (const event of stored.papaya.events) papaya.events.appendText(() => JSON.stringify(event));
  const unposted = papaya.jobs.queue({ id: "unposted" });
  unposted.status = "claimed";

  // The servers have new ports, and both programs keep the address beside their state.
  const config = join(machine.home, "config.json");
  const address = (url) => new URL(url).host;
  machine.write(
    config,
    Deno.readTextFileSync(config).replaceAll(address(stored.papaya.url), address(papaya.url)),
  );
  const inboxes = join(machine.userHome, ".pacerelle/mcp/inboxes");
  const name = (await sha256Hex(JSON.stringify([gateway.agentId, gateway.url]))).slice(0, 32);
  const [key] = globSync("*/inbox.key", { cwd: inboxes });
  Deno.renameSync(join(inboxes, key, ".."), join(inboxes, name));

  return {
    papaya,
    gateway,
    machine,
    connection,
    unposted,
    stored,
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}
