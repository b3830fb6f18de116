/** What routing an event to a session costs, as its backlog and the ended sessions grow. @module */

import { strictEqual } from "node:assert";
import { resolveConnection } from "../../../src/agent/connection.ts";
import { systemClock as clock } from "../../../src/lib/clock.ts";
import { eventOf } from "../../../src/papaya/events.ts";
import { sessionDependencies } from "../../../src/sessions/dependencies.ts";
import { openInbox } from "../../../src/sessions/mailbox/items.ts";
import { EventRouter } from "../../../src/sessions/mailbox/router.ts";
import { Subjects } from "../../../src/sessions/mailbox/subjects.ts";
import { pruneSessions } from "../../../src/sessions/prune.ts";
import { Session } from "../../../src/sessions/registry.ts";
import { noteInterest } from "../../../src/sessions/routing/interests.ts";
import { writeConnectedHome } from "../../connected.ts";
import { startPapaya } from "../../local-papaya/mod.ts";
import { Machine } from "../../machine.ts";
import type { Contender, Suite } from "../suite.ts";

const subject = "thread:1";

/** The time for each of `events` on one subject, which a peer reserves and declines on every page. */
function routing(
  { events, perPage, ended }: Record<"events" | "perPage" | "ended", number>,
): Contender {
  return async () => {
    await using papaya = startPapaya();
    await using machine = new Machine({ PAPAYA_API_URL: papaya.url });
    writeConnectedHome(machine.home, papaya, papaya.connect());
    const place = { env: machine.environment(), cwd: machine.work, clock };
    const connection = resolveConnection(place);
    const { home, workspaceId, agent } = connection;
    const register = (id: string, repository: string, key: string): Disposable => {
      const ids = {
        agentId: agent.id,
        agentRef: agent.ref,
        workspaceId,
        connectionId: connection.id,
      };
      const entry = { id, pid: 1, host: id, plugin: true, hub: true, cwd: "/", startedAt: 0 };
      const session = Session.create(home, { ...ids, ...entry, repository });
      const held = session.register();
      noteInterest(session, "wrote", [key], clock.now() - 1000);
      return held;
    };
    for (let n = 0; n < ended; n++) {
      register(`s${n}`, `/${n % 20}`, `thread:old${n}`)[Symbol.dispose]();
    }
    pruneSessions(home, clock.now());
    using _live = register("live", "/", subject);
    using inbox = openInbox(home, agent.id, clock);
    const deps = sessionDependencies(place, connection, "bench");
    const router = new EventRouter(inbox, new Subjects(inbox, clock), deps);

    let id = 0;
    const event = (kind: string, more = {}) =>
      eventOf({ id: ++id, kind, subject, reservable: true, ...more })!;
    const startedAt = performance.now();
    for (let routed = 0; routed < events; routed += perPage) {
      const page = [
        ...Array.from({ length: perPage }, () => event("mention.you")),
        event("mention.you", { subject: "thread:nobody's" }),
        event("subject.reserved"),
        event("subject.released", { payload: { reason: "declined" } }),
      ];
      const rest = { unusable: [], position: id, hasMore: false, serverTime: undefined };
      router.apply({ events: page, ...rest }, {}, clock.now());
    }
    const ms = (performance.now() - startedAt) / events;
    strictEqual(inbox.count(), events);
    return { ms };
  };
}

export default {
  title: "Routing to sessions",
  async run(bench) {
    await bench.compare({
      name: "Each of many events on one subject",
      rounds: 3,
      contenders: {
        "10,000 events": routing({ events: 10_000, perPage: 100, ended: 0 }),
        "1,000 events": routing({ events: 1000, perPage: 100, ended: 0 }),
      },
      targets: [{ metric: "ms", atMostShare: 2, of: ["1,000 events"] }],
    });
    await bench.compare({
      name: "Each event, after many sessions",
      rounds: 3,
      contenders: {
        "1,000 ended": routing({ events: 200, perPage: 1, ended: 1000 }),
        "20 ended": routing({ events: 200, perPage: 1, ended: 20 }),
      },
      targets: [{ metric: "ms", atMostShare: 2, of: ["20 ended"] }],
    });
  },
} satisfies Suite;
