import { messageOf } from "./errors.ts";

/** Why a request to `address` got no answer, and what to do about it. */
export function whyUnreachable(address: string, cause: unknown): { message: string; hint: string } {
  const chain = messageOf(cause instanceof Error && cause.cause ? cause.cause : cause);
  if (/certificate|UnknownIssuer/i.test(chain)) {
    return {
      message: `The certificate of ${address} is not trusted on this machine.`,
      hint: "If your network re-signs traffic, add its authority to the system's certificates, " +
        "or name its file in NODE_EXTRA_CA_CERTS.",
    };
  }
  // The runtime lists every layer that the failure passed through; the last one is the reason.
  const reason = chain.split(": ").at(-1)?.replace(/ \(os error \d+\)/, "");
  return {
    message: `Could not reach ${address} (${reason}).`,
    hint: "Check your network and any HTTPS_PROXY, then try again.",
  };
}
