import { isNewer } from "../../install/versions.ts";
import type { Env } from "../../lib/env.ts";
import { UserError } from "../../lib/errors.ts";
import { capture } from "../../lib/process.ts";

/**
 * Refuses a host that says it is older than `oldest`. `otherCheck` runs meanwhile, and its failure
 * counts second, since an old host may be the reason for it.
 */
export async function requireVersion(
  host: { program: string; label: string; npmPackage: string; oldest: string },
  { env, directory }: { env: Env; directory: string },
  otherCheck?: Promise<void>,
): Promise<void> {
  const asked = capture({ argv: [host.program, "--version"], env, cwd: directory });
  await Promise.allSettled([asked, otherCheck]);
  const [version] = /\d+\.\d+\.\d+/.exec((await asked).stdout) ?? [];
  if (!version || !isNewer(host.oldest, version)) return await otherCheck;
  throw new UserError(`Jobs need ${host.label} ${host.oldest} or later, and this is ${version}.`, {
    hint: `Update it, for example with npm install -g ${host.npmPackage}@latest.`,
    code: "cannot_start",
  });
}
