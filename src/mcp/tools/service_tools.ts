/**
 * The tools of the services connected to a workspace, such as `github__list_issues`.
 *
 * @module
 */

import { isUserError } from "../../lib/errors.ts";
import type { Output } from "../../lib/output.ts";
import type { WorkspaceApi } from "../../papaya/workspace_api.ts";
import { onlyReads } from "./read_only.ts";
import { resultOf, type SubsetTool } from "./result.ts";

/** Hosts give a server little time to list its tools. */
export const DISCOVERY = { timeoutMs: 8000 };

/** Gives the API to make one call with, or throws if the call may not be made. */
export type Gate = (
  name: string,
  input: unknown,
  signal: AbortSignal,
) => WorkspaceApi | Promise<WorkspaceApi>;

/** A failure to list them is one line on stderr, and no such tools. */
export async function serviceTools(
  catalogue: WorkspaceApi,
  gate: Gate,
  stderr: Output,
): Promise<SubsetTool[]> {
  const tools = await catalogue.serviceTools().catch((error) => {
    if (!isUserError(error)) throw error;
    stderr.line(`The connected services' tools are left out: ${error.message}`);
    return [];
  });
  return tools.map((tool) => ({
    name: tool.prefixedName,
    listing: () => ({
      description: tool.description,
      // A host drops the whole list over one schema that does not describe an object.
      inputSchema: { ...tool.inputSchema, type: "object" },
      outputSchema: tool.outputSchema?.type === "object"
        ? { ...tool.outputSchema, type: "object" }
        : undefined,
      annotations: { readOnlyHint: onlyReads(tool.name) },
    }),
    async call(args, signal) {
      const api = await gate(tool.prefixedName, args, signal);
      return resultOf(await api.callService(tool, args), 2);
    },
  }));
}
