/**
 * The routes that sign a person in. None of them takes a token.
 *
 * @module
 */

import * as z from "zod/mini";
import { lenient, maybeText, someText } from "../lib/schema.ts";
import type { CallOptions, Http } from "./http.ts";

/** The link is handed to the system's opener, which would run other schemes too. */
const webAddress = z.url({ protocol: /^https?$/ });

const sessionSchema = z.object({
  access_token: someText,
  refresh_token: someText,
  user: lenient(z.object({
    email: maybeText,
    full_name: maybeText,
    name: maybeText,
    display_name: maybeText,
    first_name: maybeText,
  })),
});
const startSchema = z.object({ authorize_url: webAddress });
const deviceCodeSchema = z.object({
  device_code: someText,
  user_code: someText,
  verification_uri: webAddress,
  verification_uri_complete: lenient(webAddress),
  expires_in: lenient(z.number()),
  interval: lenient(z.number()),
});
const labels = { display_name: maybeText, name: maybeText };
const deviceGrantSchema = z.object({
  token: someText,
  connection: lenient(z.object({ id: maybeText, ...labels })),
  agent: z.object({ id: someText, handle: maybeText, role_label: maybeText, ...labels }),
  workspace: z.object({ id: someText, name: maybeText }),
});

export type SessionGrant = z.infer<typeof sessionSchema>;
export type DeviceCode = z.infer<typeof deviceCodeSchema>;
export type DeviceGrant = z.infer<typeof deviceGrantSchema>;

export class AuthApi {
  constructor(readonly http: Http, private readonly options: CallOptions = {}) {}

  login(email: string, password: string): Promise<SessionGrant> {
    return this.#post("/auth/login", { email, password }, sessionSchema);
  }

  /** Spends `refreshToken`: only the one in the answer works afterwards. */
  refresh(refreshToken: string): Promise<SessionGrant> {
    return this.http.request("POST", "/auth/refresh", {
      ...this.options,
      body: { refresh_token: refreshToken },
      bodyToken: refreshToken,
      schema: sessionSchema,
    });
  }

  async authorizeUrl(): Promise<string> {
    const options = { ...this.options, schema: startSchema };
    return (await this.http.request("GET", "/auth/cli/start", options)).authorize_url;
  }

  redeemCode(code: string, verifier: string, redirectUri: string): Promise<SessionGrant> {
    const body = { code, code_verifier: verifier, redirect_uri: redirectUri };
    return this.#post("/auth/cli/token", body, sessionSchema);
  }

  deviceCode(clientName: string): Promise<DeviceCode> {
    return this.#post("/auth/device/code", { client_name: clientName }, deviceCodeSchema);
  }

  deviceToken(deviceCode: string): Promise<DeviceGrant> {
    return this.#post("/auth/device/token", { device_code: deviceCode }, deviceGrantSchema);
  }

  #post<T>(path: string, body: unknown, schema: z.ZodMiniType<T>): Promise<T> {
    return this.http.request("POST", path, { ...this.options, body, schema });
  }
}
