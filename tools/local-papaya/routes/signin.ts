/**
 * Signing in. `/cli/authorize` and `/device` stand for the app's pages: fetching one is the person
 * opening it and answering as `settings.consent` says.
 *
 * @module
 */

import { createHash } from "node:crypto";
import { found, type Json, Refusal, requiredText, secret } from "../http.ts";
import type { World } from "../state/world.ts";
import { recent, type Routes } from "./route.ts";

const DEVICE_CODE_SECONDS = 600;

function newSession({ signIns, user }: World): Json {
  return { ...signIns.openSession(), user: { email: user.email, full_name: user.name } };
}

function grantError(code: string): Refusal {
  return new Refusal(400, { code });
}

export const signInRoutes: Routes = {
  "POST /auth/login": ({ world, body }) => {
    const { email, password } = world.user;
    if (requiredText(body, "email") !== email || requiredText(body, "password") !== password) {
      throw new Refusal(401, "Invalid email or password");
    }
    return newSession(world);
  },

  "POST /auth/refresh": ({ world, body }) => {
    if (!world.signIns.refreshTokens.delete(requiredText(body, "refresh_token"))) {
      throw new Refusal(401, "Invalid refresh token");
    }
    return newSession(world);
  },

  "GET /auth/cli/start": recent(({ url }) => ({
    authorize_url: `${url.origin}/cli/authorize`,
    code_ttl_seconds: 120,
  })),

  "GET /cli/authorize": ({ world, url }) => {
    const query = Object.fromEntries(url.searchParams);
    if (query.code_challenge_method !== "S256") throw new Refusal(400, "S256 is required");
    const redirectUri = requiredText(query, "redirect_uri");
    const back = new URL(redirectUri);
    if (back.hostname !== "127.0.0.1") throw new Refusal(400, "The redirect must be loopback");
    back.searchParams.set("state", requiredText(query, "state"));
    if (world.settings.consent === "deny") {
      back.searchParams.set("error", "access_denied");
    } else {
      const code = secret("code_");
      const challenge = requiredText(query, "code_challenge");
      world.signIns.browserCodes.set(code, { challenge, redirectUri });
      back.searchParams.set("code", code);
    }
    return new Response(null, { status: 302, headers: { location: back.href } });
  },

  "POST /auth/cli/token": recent(({ world, body }) => {
    const code = requiredText(body, "code");
    const issued = world.signIns.browserCodes.get(code);
    world.signIns.browserCodes.delete(code);
    const proof = createHash("sha256").update(requiredText(body, "code_verifier"));
    if (
      issued?.challenge !== proof.digest("base64url") || issued.redirectUri !== body.redirect_uri
    ) {
      throw grantError("invalid_grant");
    }
    return newSession(world);
  }),

  "POST /auth/device/code": recent(({ world, url, body }) => {
    const deviceCode = secret("dc_");
    const userCode = `WXYZ-${2345 + world.signIns.devices.length}`;
    world.signIns.devices.push({
      deviceCode,
      userCode,
      clientName: body?.client_name ?? "Device",
      expiresAt: world.settings.now() + DEVICE_CODE_SECONDS * 1000,
      state: "pending",
    });
    return {
      device_code: deviceCode,
      user_code: userCode,
      verification_uri: `${url.origin}/device`,
      verification_uri_complete: `${url.origin}/device?user_code=${userCode}`,
      expires_in: DEVICE_CODE_SECONDS,
      interval: 1,
    };
  }),

  "GET /device": ({ world, url }) => {
    const code = url.searchParams.get("user_code");
    const device = found(world.signIns.devices.find((each) => each.userCode === code), "Code");
    device.state = world.settings.consent === "deny" ? "denied" : { approvedFor: world.agent };
    return { answered: world.settings.consent };
  },

  "POST /auth/device/token": recent(({ world, body }) => {
    const code = requiredText(body, "device_code");
    const device = world.signIns.devices.find((each) => each.deviceCode === code);
    if (!device || device.expiresAt <= world.settings.now()) throw grantError("expired_token");
    if (device.state === "pending") throw grantError("authorization_pending");
    if (device.state === "denied") throw grantError("access_denied");
    if (device.state === "collected") throw new Refusal(410, "Already collected");

    const agent = device.state.approvedFor;
    const { id, token, name } = world.connect({ agent, name: device.clientName });
    device.state = "collected";
    return {
      token,
      connection: { id, display_name: name },
      agent: {
        id: agent.id,
        display_name: agent.name,
        handle: agent.handle,
        role_label: agent.role,
      },
      workspace: { id: agent.workspace.id, name: agent.workspace.name },
    };
  }),
};
