import type { World } from "../../lib/world.ts";
import { worktreesTop } from "./location.ts";
import { type Usage, usageIn } from "./prune.ts";

/** What the worktrees on this machine take up, from their records alone. */
export function worktreeUsage({ env, cwd }: World): Usage & { folder: string } {
  const folder = worktreesTop(env, cwd);
  return { folder, ...usageIn(folder) };
}
