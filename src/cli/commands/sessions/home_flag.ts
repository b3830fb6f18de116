import type { World } from "../../../lib/world.ts";

/** On Windows a hook's line cannot set a variable, as it may be given to any of three shells. */
export const homeFlag = {
  home: { value: "DIR", help: "The client's home (default: PAPAYA_AGENT_HOME)" },
} as const;

export function withHome(world: World, home: string | undefined): World {
  return home ? { ...world, env: { ...world.env, PAPAYA_AGENT_HOME: home } } : world;
}
