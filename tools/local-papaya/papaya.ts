/** The stand-in's core: a request handler over state. It opens no socket and sets no timer. @module */

import { type Json, Refusal } from "./http.ts";
import { HostedMcp } from "./mcp/hosted.ts";
import { servePerson } from "./mcp/person.ts";
import { accountRoutes } from "./routes/account.ts";
import { contentRoutes } from "./routes/content.ts";
import { instructionRoutes } from "./routes/instructions.ts";
import { jobRoutes } from "./routes/jobs.ts";
import { authenticate, router } from "./routes/route.ts";
import { sessionLogRoutes } from "./routes/session_log.ts";
import { signInRoutes } from "./routes/signin.ts";
import { snapshotRoutes } from "./routes/snapshot.ts";
import { workRoutes } from "./routes/work.ts";
import { workItemRoutes } from "./routes/work_items.ts";
import { defaultSettings, type Settings } from "./settings.ts";
import { type ActiveFault, faultResponse, Faults } from "./state/faults.ts";
import { World } from "./state/world.ts";

export interface LoggedRequest {
  /** `METHOD /path`, without `/api/v1` or the query. */
  route: string;
  query: Record<string, string>;
  headers: Record<string, string>;
  /** The bearer token, or empty. */
  token: string;
  body: Json;
  /** The body as it was sent. */
  text: string;
  /** Absent until answered. */
  status?: number;
}

/** What `handle` throws for a cut connection. Like a failure of `fetch`, it is a `TypeError`. */
export class ConnectionLost extends TypeError {}

/** Only the sign-in pages are served outside `/api/v1`. */
const SERVED = /^\/api\/v1(\/.*)$|^(\/cli\/authorize|\/device)$/;

const runRoute = router({
  ...workRoutes,
  ...accountRoutes,
  ...signInRoutes,
  ...jobRoutes,
  ...contentRoutes,
  ...workItemRoutes,
  ...instructionRoutes,
  ...snapshotRoutes,
  ...sessionLogRoutes,
});

export class Papaya extends World {
  readonly faults = new Faults();
  readonly mcp = new HostedMcp(this);
  readonly requests: LoggedRequest[] = [];

  constructor(settings: Partial<Settings> = {}) {
    super({ ...defaultSettings, ...settings });
  }

  /** The logged requests whose `METHOD /path` contains this text. */
  requestsTo(route: string): LoggedRequest[] {
    return this.requests.filter((request) => request.route.includes(route));
  }

  readonly handle = async (request: Request): Promise<Response> => {
    const url = new URL(request.url);
    const [, apiPath, pagePath] = SERVED.exec(url.pathname) ?? [];
    if (!apiPath && !pagePath) return new Refusal(404, "Not Found").toResponse();

    const text = await request.text();
    const logged: LoggedRequest = {
      route: `${request.method} ${apiPath ?? pagePath}`,
      query: Object.fromEntries(url.searchParams),
      headers: Object.fromEntries(request.headers),
      token: request.headers.get("authorization")?.replace(/^Bearer /, "") ?? "",
      body: parseBody(text),
      text,
    };
    if (this.settings.record) this.requests.push(logged);
    if (this.settings.latencyMs > 0) await this.settings.sleep(this.settings.latencyMs);

    const fault = this.faults.take(logged.route, text);
    if (fault?.hang) await hang(fault, request.signal);
    if (fault?.lose === "request") throw new ConnectionLost("The request was lost");
    const response = fault?.status
      ? faultResponse(fault)
      : await this.#answer(request, url, logged);
    if (fault?.lose === "reply") {
      // A streamed answer has not finished its work until it has been read.
      await response.arrayBuffer();
      throw new ConnectionLost("The reply was lost");
    }
    logged.status = response.status;
    response.headers.set("date", new Date(this.settings.now()).toUTCString());
    return response;
  };

  async #answer(request: Request, url: URL, logged: LoggedRequest): Promise<Response> {
    const { route, token, body, text } = logged;
    try {
      if (text !== "" && body === undefined) throw new Refusal(422, "The body is not JSON");
      if (url.pathname === "/api/v1/mcp/") {
        const connection = authenticate(this, token);
        if (!connection) return await servePerson(request, body, this);
        return await this.mcp.handle(request, body, connection);
      }
      const processId = logged.headers["x-papaya-process-id"];
      const answer = await runRoute(route, { world: this, url, token, body, processId });
      return answer instanceof Response ? answer : Response.json(answer);
    } catch (error) {
      if (error instanceof Refusal) return error.toResponse();
      throw error;
    }
  }
}

function parseBody(text: string): Json {
  try {
    return text === "" ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}

function hang(fault: ActiveFault, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const giveUp = () => reject(new ConnectionLost("The client gave up"));
    if (signal.aborted) giveUp();
    signal.addEventListener("abort", giveUp, { once: true });
    fault.removed.then(resolve);
  });
}
