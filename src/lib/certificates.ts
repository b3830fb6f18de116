/**
 * `SSL_CERT_DIR`, which the runtime does not read. Its certificates are gathered into one file.
 *
 * @module
 */

import { type Env, variable } from "./env.ts";
import { filesIn, readText, writeAtomic } from "./files.ts";
import { join, splitPathList } from "./paths.ts";
import { userFolders } from "./platform.ts";

/** The system's store has these already, and reading them would slow every hook. */
const SYSTEM_FOLDERS = /^\/(etc\/ssl|usr\/lib\/ssl|etc\/pki\/tls)\/certs\/?$/;
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----/g;

/** A value for `DENO_CERT` that adds those certificates to it, if there are any. */
export function gatheredCertificates(env: Env, program: string): string | undefined {
  const folders = splitPathList(variable(env, "SSL_CERT_DIR") ?? "")
    .filter((folder) => !SYSTEM_FOLDERS.test(folder));
  const found = folders.flatMap((folder) => unlessFailing(() => filesIn(folder)) ?? [])
    .flatMap(certificatesIn);
  if (!found.length) return undefined;
  const own = variable(env, "DENO_CERT");
  const text = [...new Set([...found, ...own ? certificatesIn(own) : []])].join("\n");
  return unlessFailing(() => {
    // Processes with other folders run at the same time, so each text has a name of its own.
    const path = join(userFolders(env).cache, program, `certificates-${checksum(text)}.pem`);
    if (readText(path) !== text) writeAtomic(path, text, { durable: false });
    return path;
  });
}

function certificatesIn(file: string): string[] {
  return unlessFailing(() => readText(file)?.match(CERTIFICATE)) ?? [];
}

/** As with OpenSSL, what cannot be read is not trusted, and stops nothing else. */
function unlessFailing<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

function checksum(text: string): number {
  return Array.from(text).reduce((sum, mark) => (sum * 31 + mark.charCodeAt(0)) >>> 0, 0);
}
