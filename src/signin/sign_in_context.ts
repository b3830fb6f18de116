import { readConfig } from "../home/config.ts";
import { homeOf } from "../home/home.ts";
import { printable } from "../lib/text.ts";
import type { World } from "../lib/world.ts";
import { AuthApi } from "../papaya/auth_api.ts";
import { apiUrlForToken, requestedApiUrl } from "../papaya/endpoints.ts";
import { Http } from "../papaya/http.ts";
import type { Prompter } from "./prompter.ts";

/** What every way of signing in works with. */
export interface SignInContext {
  readonly world: World;
  readonly home: string;
  readonly apiUrl: string;
  readonly auth: AuthApi;
  readonly prompter: Prompter;
  /** Tells the person how it is going. */
  say(line: string): void;
  /** For what even a quiet sign-in prints: its link or code, and its outcome. */
  show(line: string): void;
}

/** Signs in where the environment says, else where this home last did, else in production. */
export function signInContext(
  world: World,
  prompter: Prompter,
  output = world.stdout,
  quiet = false,
): SignInContext {
  const home = homeOf(world);
  const apiUrl = requestedApiUrl(world.env) ??
    apiUrlForToken({}, readConfig(home).server_url ?? undefined);
  const auth = new AuthApi(new Http({ apiUrl, clock: world.clock, logRequest: world.logRequest }), {
    signal: world.signal,
  });
  const show = (line: string): void => output.line(printable(line));
  return { world, home, apiUrl, auth, prompter, say: quiet ? () => {} : show, show };
}
