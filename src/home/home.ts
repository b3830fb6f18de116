import { join } from "pathe";
import { type Env, variable } from "../lib/env.ts";
import { expandPath, userHome } from "../lib/platform.ts";

/** The folder that holds the client's state. It is created by the first write. */
export function homeOf(world: { env: Env; cwd: string }): string {
  const chosen = variable(world.env, "PAPAYA_AGENT_HOME");
  return chosen ? expandPath(chosen, world) : join(userHome(world.env), ".papaya-agent");
}
