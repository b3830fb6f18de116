import { usageError } from "./errors.ts";
import { isLoopback } from "./network.ts";

/**
 * A server's address with no trailing slash, fit to send a token to. `source` names the flag or
 * variable. The value is never repeated in a complaint, since it may hold a password.
 */
export function checkedAddress(
  source: string,
  text: string,
  scheme: "http" | "ws",
  exampleHost: string,
): string {
  const url = URL.parse(text);
  const refuse = (problem: string): Error =>
    usageError(
      `${source} ${problem}.`,
      `Give an address such as ${scheme}s://${exampleHost}.`,
      "invalid_endpoint",
    );
  if (!url || ![`${scheme}:`, `${scheme}s:`].includes(url.protocol)) {
    throw refuse(`does not start with ${scheme}s://`);
  }
  if (url.protocol === `${scheme}:` && !isLoopback(url)) {
    throw refuse(`must use ${scheme}s:// unless it names this machine`);
  }
  if (url.username || url.password || url.search || url.hash) {
    throw refuse("cannot have credentials, a query or a fragment");
  }
  return url.origin + url.pathname.replace(/\/+$/, "");
}
