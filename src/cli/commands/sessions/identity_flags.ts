import { harnessChoices } from "../../../hosts/registry.ts";

/** The flags by which the pass-through and every hook choose who to act as. */
export const identityFlags = {
  agent: { value: "REF", help: "Act as this agent instead of the connected one" },
  harness: { ...harnessChoices, help: "Use this host's connection (default: the calling host)" },
} as const;
