/** How Papaya describes an agent to itself, over REST and MCP alike. @module */

import { createHash } from "node:crypto";
import type { Json } from "./http.ts";
import type { Agent, Connection } from "./state/directory.ts";

export function whoami({ id, name, agent }: Connection): Json {
  return {
    kind: "agent",
    agent: { id: agent.id, name: agent.name, handle: agent.handle },
    workspace: agent.workspace,
    connection: { id, name },
    context_hint: { tool: "get_my_agent_context" },
    context_preview: renderContext(agent).slice(0, 200),
  };
}

export function renderContext({ context, memories }: Agent): string {
  if (memories.length === 0) return context.rendered;
  return `${context.rendered}\n\n## Memories\n${memories.map((each) => `- ${each}`).join("\n")}`;
}

export function contextBundle({ name, agent }: Connection, asOf: string): Json {
  const rendered = renderContext(agent);
  return {
    agent: { name: agent.name, handle: agent.handle },
    workspace: { name: agent.workspace.name },
    connection: { display_name: name },
    rendered,
    content_hash: createHash("sha256").update(rendered).digest("hex"),
    as_of: asOf,
    rules: agent.context.rules,
    playbook: agent.context.playbook,
  };
}
