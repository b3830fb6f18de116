import { variable } from "../../lib/env.ts";
import { agentRoute } from "../../papaya/http.ts";
import type { SessionDependencies } from "../dependencies.ts";
import { LazyLog } from "./tool.ts";

/** `session` is absent in a job. */
export function agentLog(
  deps: SessionDependencies,
  session?: { cwd: string; name(): string },
): LazyLog {
  const { connection, env } = deps;
  const { home, id, harness, workspaceId } = connection;
  const item = variable(env, "PAPAYA_WORK_ITEM_ID");
  return new LazyLog({
    ...deps,
    home,
    owner: id,
    harness,
    http: deps.apiOf(connection, "papaya-hub").http,
    base: `${agentRoute(workspaceId)}/sessions`,
    name: session?.name ?? (() => `gw:job-${variable(env, "PAPAYA_JOB_ID")}`),
    cwd: session?.cwd,
    tickets: !session && item ? [{ provider: "papaya", record: item, role: "primary" }] : [],
  });
}
