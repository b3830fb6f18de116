/** Failures to inject, by route and count. @module */

export interface Fault {
  /** Text or a pattern to find in `METHOD /path`, such as `"/subjects/reserve"`. @default all */
  route?: string | RegExp;
  /** Text that the request's body must contain, such as `"tools/call"`. */
  bodyIncludes?: string;
  /** How many matching requests fail. @default until removed */
  times?: number;
  /** Answer with this status and do nothing. */
  status?: number;
  /** The body sent with `status`: a string as it is, anything else as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
  retryAfter?: number | string;
  /** Do nothing until the fault is removed; then go on, unless the client has given up. */
  hang?: boolean;
  /** Cut the connection, before the request is carried out or after. */
  lose?: "request" | "reply";
}

export interface ActiveFault extends Fault {
  hits: number;
  removed: Promise<void>;
  remove(): void;
}

export class Faults {
  readonly #active = new Set<ActiveFault>();

  add(fault: Fault): ActiveFault {
    const { promise: removed, resolve } = Promise.withResolvers<void>();
    const active: ActiveFault = {
      ...fault,
      hits: 0,
      removed,
      remove: () => {
        this.#active.delete(active);
        resolve();
      },
    };
    this.#active.add(active);
    return active;
  }

  clear(): void {
    for (const fault of this.#active) fault.remove();
  }

  /** The first fault that applies to this request, which is counted against it. */
  take(route: string, body: string): ActiveFault | undefined {
    for (const fault of this.#active) {
      const { route: wanted = "", bodyIncludes = "", times = Infinity } = fault;
      const onRoute = typeof wanted === "string" ? route.includes(wanted) : wanted.test(route);
      if (!onRoute || !body.includes(bodyIncludes) || fault.hits >= times) continue;
      fault.hits++;
      return fault;
    }
  }
}

export function faultResponse({ status, body, headers, retryAfter }: Fault): Response {
  const init = {
    status,
    headers: {
      ...headers,
      ...(retryAfter === undefined ? {} : { "retry-after": `${retryAfter}` }),
    },
  };
  return typeof body === "string"
    ? new Response(body, init)
    : Response.json(body ?? { detail: "Injected fault" }, init);
}
