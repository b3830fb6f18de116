import { HARNESSES } from "../../../agent/harness.ts";

/** The flags by which the pass-through and every hook choose who to act as. */
export const identityFlags = {
  agent: { value: "REF", help: "Act as this agent instead of the connected one" },
  harness: { choices: HARNESSES, help: "Use this host's connection (default: the calling host)" },
} as const;
