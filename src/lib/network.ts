import { gatheredCertificates } from "./certificates.ts";
import type { Env } from "./env.ts";

const LOOPBACK = "localhost,127.0.0.1,::1";

export function isLoopback(url: URL): boolean {
  return LOOPBACK.split(",").includes(url.hostname.replace(/^\[|\]$/g, ""));
}

/**
 * Makes `fetch` and sockets trust the system's certificates, and keeps loopback away from a proxy.
 * The runtime reads these settings once, so this must come before the first request.
 */
export function prepareNetwork(env: Env, program = "papaya-agent"): void {
  if (!env.DENO_TLS_CA_STORE) Deno.env.set("DENO_TLS_CA_STORE", "system,mozilla");
  const gathered = gatheredCertificates(env, program);
  if (gathered) Deno.env.set("DENO_CERT", gathered);
  const exempt = env.NO_PROXY ?? env.no_proxy;
  if (exempt !== "*") Deno.env.set("NO_PROXY", exempt ? `${exempt},${LOOPBACK}` : LOOPBACK);
}
