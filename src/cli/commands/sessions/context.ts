import { actingAs } from "../../../agent/acting.ts";
import { loadContext } from "../../../agent/context.ts";
import { contextBlock } from "../../../agent/context_block.ts";
import { printable } from "../../../lib/text.ts";
import { defineCommand } from "../../command.ts";
import { identityFlags } from "./identity_flags.ts";

export const context = defineCommand({
  name: "context",
  summary: "Print the agent's persona, rules and memories as the model gets them",
  examples: ["context", "context --json --refresh"],
  flags: {
    refresh: { help: "Ask Papaya even if the cached copy is under a minute old" },
    json: { help: "Print one JSON object" },
    ...identityFlags,
  },

  async run(flags, world) {
    const { connection, remark } = actingAs(world, flags);
    if (remark) world.stderr.line(remark);
    const { clock, signal } = world;
    const { context, fetched, changed } = await loadContext(connection, {
      clock,
      signal,
      refresh: flags.refresh,
    });
    const block = contextBlock(context);
    if (!flags.json) return world.stdout.line(printable(block));
    world.stdout.line(JSON.stringify({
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
  },
});
