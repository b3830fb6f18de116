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
}

/** Signs in where the environment says, else where this home last did, else in production. */
export function signInContext(
  world: World,
  prompter: Prompter,
  output = world.stdout,
): SignInContext {
  const home = homeOf(world);
  const apiUrl = requestedApiUrl(world.env) ??
    apiUrlForToken({}, readConfig(home).server_url ?? undefined);
  const auth = new AuthApi(new Http({ apiUrl, clock: world.clock }), { signal: world.signal });
  return { world, home, apiUrl, auth, prompter, say: (line) => output.line(printable(line)) };
}
