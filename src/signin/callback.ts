/**
 * The loopback page that the browser returns to.
 *
 * Any program or web page can reach it, so only a request with our `state` ends the wait.
 *
 * @module
 */

import { systemClock, within } from "../lib/clock.ts";
import { sha256Hex } from "../lib/text.ts";

export type Consent = { approved: true; code: string } | { approved: false };

export interface Callback extends AsyncDisposable {
  readonly redirectUri: string;
  readonly consent: Promise<Consent>;
}

/** `undefined` on a machine that gives us no loopback port. */
export function listenForCallback(state: string): Callback | undefined {
  const { promise: consent, resolve } = Promise.withResolvers<Consent>();
  let server: Deno.HttpServer<Deno.NetAddr>;
  try {
    server = Deno.serve(
      { hostname: "127.0.0.1", port: 0, onListen() {} },
      (request) => answer(request, state, resolve),
    );
  } catch {
    return undefined;
  }
  return {
    redirectUri: `http://127.0.0.1:${server.addr.port}/callback`,
    consent,
    async [Symbol.asyncDispose]() {
      // Long enough for the page to leave. A browser may keep a spare connection for minutes.
      await within(systemClock, 500, server.shutdown());
    },
  };
}

async function answer(
  request: Request,
  state: string,
  settle: (consent: Consent) => void,
): Promise<Response> {
  const { pathname, searchParams: query } = new URL(request.url);
  if (request.method !== "GET") return page(405, "This address only answers a browser.");
  if (pathname !== "/callback") return page(404, "There is nothing here.");
  // Comparing digests, the time taken says nothing about how much of a guess was right.
  if (await sha256Hex(query.get("state") ?? "") !== await sha256Hex(state)) {
    return page(400, "This link belongs to another sign-in. Use the newest one in your terminal.");
  }
  if (query.has("error")) {
    settle({ approved: false });
    return page(200, "Sign-in was denied. You can close this tab.");
  }
  const code = query.get("code");
  if (!code) return page(400, "This link is incomplete. Use the one in your terminal.");
  settle({ approved: true, code });
  return page(200, "Approved. Close this tab and go back to your terminal.");
}

/** `message` is always our own: nothing from the request is shown. */
function page(status: number, message: string): Response {
  const html = `<!doctype html><html lang="en"><meta name="color-scheme" content="light dark">
<title>Papaya</title><body style="font: 1.2rem system-ui; text-align: center; margin: 30vh 1rem">
<h1>Papaya</h1><p>${message}</p></body></html>`;
  const headers = {
    "content-type": "text/html; charset=utf-8",
    "cache-control": "no-store",
    connection: "close",
  };
  return new Response(html, { status, headers });
}
