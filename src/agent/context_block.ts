/**
 * The agent's context as the model reads it.
 *
 * @module
 */

import { clip, length, oneLine } from "../lib/text.ts";
import type { AgentContext } from "./context.ts";

const BLOCK_LIMIT = 6000;
const CUT_MARK = "\n[Shortened here. get_my_agent_context returns all of it.]";
const GUIDANCE = "For your full, current context call get_my_agent_context " +
  "(or read papaya://me/context). Keep facts about yourself with save_agent_memory. " +
  "Suggest facts about the workspace or its people with propose_memory, which a person reviews.";

/** Identity, the server's text, guidance, then `closing`. */
export function contextBlock(context: AgentContext, closing: readonly string[] = []): string {
  return fitted(identityLine(context), context.rendered, [GUIDANCE, ...closing]);
}

/** Joins the parts within the limit, shortening only `rendered`. */
export function fitted(opening: string, rendered: string, closing: readonly string[] = []): string {
  const fixed = [opening, ...closing].filter(Boolean);
  const room = fixed.reduce((left, part) => left - length(part) - 2, BLOCK_LIMIT);
  const parts = [opening, clip(rendered.trim(), room, CUT_MARK), ...closing];
  return clip(parts.filter(Boolean).join("\n\n"), BLOCK_LIMIT);
}

function identityLine({ identity }: AgentContext): string {
  const { agent_name: name, agent_handle: handle, workspace_name, connection_name } = identity;
  const who = [name, handle && (name ? `(@${handle})` : `@${handle}`)].filter(Boolean).join(" ");
  const words = [
    `You are acting as ${who ? `${who}, ` : ""}a Papaya agent`,
    workspace_name && ` in the workspace ${workspace_name}`,
    connection_name && `, through the connection "${connection_name}"`,
  ];
  return `${oneLine(words.filter(Boolean).join(""), 500)}.`;
}
