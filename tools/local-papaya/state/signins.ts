/** The person's sessions, and the browser and device sign-ins that are under way. @module */

import { secret } from "../http.ts";
import type { Agent } from "./directory.ts";

export interface DeviceRequest {
  deviceCode: string;
  userCode: string;
  clientName: string;
  expiresAt: number;
  state: "pending" | "denied" | "collected" | { approvedFor: Agent };
}

export class SignIns {
  readonly accessTokens = new Set<string>();
  /** Each works once. */
  readonly refreshTokens = new Set<string>();
  readonly browserCodes = new Map<string, { challenge: string; redirectUri: string }>();
  readonly devices: DeviceRequest[] = [];

  openSession(): { access_token: string; refresh_token: string } {
    const session = {
      access_token: secret("eyJhbGciOiJub25lIn0.e30."),
      refresh_token: secret("rt_"),
    };
    this.accessTokens.add(session.access_token);
    this.refreshTokens.add(session.refresh_token);
    return session;
  }
}
