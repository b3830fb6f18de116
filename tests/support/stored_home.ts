import { globSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { join } from "pathe";
import { exists, remove } from "../../src/lib/files.ts";
import { lock } from "../../src/lib/lock.ts";
import { sha256Hex } from "../../src/lib/text.ts";
import { LocalPacerelle } from "../../tools/local-pacerelle/gateway.ts";
import { startPapaya } from "../../tools/local-papaya/mod.ts";
import { Machine } from "../../tools/machine.ts";

/** The home that a released format wrote, with stand-ins that know what its servers knew. */
export async function storedHome(format: number) {
  const root = `/tmp/papaya-format-${format}`;
  const fixture = join(import.meta.dirname, `../fixtures/format-${format}`);
  const stored = JSON.parse(Deno.readTextFileSync(`${fixture}.json`));
  const stack = new AsyncDisposableStack();
  stack.use(await lock(`${root}.lock`, { timeoutMs: 300_000 }));
  remove(root);
  const papaya = stack.use(startPapaya());
  const gateway = stack.use(new LocalPacerelle());
  const machine = stack.use(new Machine({ PAPAYA_API_URL: papaya.url, ...gateway.env }, root));
  // What ended sessions left is kept for 30 days, so the files and the inbox are made new again.
  await machine.run(["-xzmf", `${fixture}.tar.gz`, "--no-same-owner", "-C", root], {
    program: "tar",
  });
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
  const folder = join(inboxes, key, "..");
  Deno.renameSync(folder, join(inboxes, name));
  if (exists(`${folder}.json`)) Deno.renameSync(`${folder}.json`, join(inboxes, `${name}.json`));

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
