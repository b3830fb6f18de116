import { join } from "pathe";
import manifest from "../../deno.json" with { type: "json" };

export const VERSION: string = manifest.version;

/** The running executable: the compiled binary, or the launcher that sits beside the bundles. */
export function ownExecutable(name = "papaya-agent"): string {
  return Deno.build.standalone ? Deno.execPath() : join(import.meta.dirname!, name);
}
