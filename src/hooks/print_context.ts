import { actingAs } from "../agent/acting.ts";
import type { ConnectionChoice } from "../agent/connection.ts";
import { ContextSource } from "../agent/context.ts";
import { contextBlock } from "../agent/context_block.ts";
import { printable } from "../lib/text.ts";
import type { World } from "../lib/world.ts";

/** Shows a person what a session would start with. Unlike a hook, it fails aloud. */
export async function printContext(
  world: World,
  { json, refresh, ...choice }: ConnectionChoice & { json: boolean; refresh: boolean },
): Promise<void> {
  const { clock, signal, stdout, stderr } = world;
  const { connection, explanation } = actingAs(world, choice);
  if (explanation) stderr.line(printable(explanation));
  const source = new ContextSource(connection, clock);
  const cached = source.cached();
  const context = await source.load({ signal, refresh });
  const [fetched, changed] = [context !== cached, context.contentHash !== cached?.contentHash];
  const block = contextBlock(context);
  if (!json) return stdout.line(printable(block));
  stdout.line(JSON.stringify({
    content_hash: context.contentHash,
    changed,
    block,
    as_of: context.asOf ?? null,
    from_cache: !changed,
    agent_ref: connection.agent.ref,
    workspace_id: connection.workspaceId,
    connection_id: connection.id,
    fetched,
  }));
}
