/**
 * One seeded story of a person's sessions beside listeners on other machines. The session runs the
 * real routing, bidding and lease code. No event may be answered twice, or by nobody.
 */

import { ok } from "node:assert";
import { sleep } from "../../src/lib/clock.ts";
import { exists } from "../../src/lib/files.ts";
import { removeProgram } from "../../src/lib/platform.ts";
import { AgentApi } from "../../src/papaya/agent_api.ts";
import { Http } from "../../src/papaya/http.ts";
import { SessionLeases } from "../../src/sessions/conversation/leases.ts";
import { newHeld } from "../../src/sessions/conversation/state.ts";
import { Mailbox } from "../../src/sessions/mailbox/mailbox.entry.ts";
import { Session } from "../../src/sessions/registry.ts";
import { noteInterest } from "../../src/sessions/routing/interests.ts";
import { Papaya } from "../../tools/local-papaya/papaya.ts";
import { SimulatedMachine } from "./machine.ts";
import { seededRandom, Time } from "./time.ts";

const STORM_MS = 120_000;
const CALM_MS = 1_200_000;
const SUBJECTS = ["thread:1", "thread:2", "work_item:00000001-0000-4000-8000-000000000000"];

/** Opens sessions one after another until the storm is over. Each ends in a quit or a kill. */
async function person(world, home) {
  const { papaya, random, time } = world;
  const machine = new SimulatedMachine(world, "person");
  using _unused = machine.ledger;
  const clock = {
    now: () => time.now,
    uptime: () => time.now,
    after: (ms, action) => time.after(ms, action),
    random,
  };
  const connection = {
    id: machine.connection.id,
    home,
    agent: papaya.agent,
    workspaceId: papaya.workspace.id,
  };
  const apiOf = (_, processId) => {
    const credentials = { token: () => machine.connection.token };
    const fetch = (url, init) => machine.fetch(url, init, machine);
    const http = new Http({ apiUrl: "http://papaya.test", credentials, processId, clock, fetch });
    return new AgentApi(http, papaya.workspace.id);
  };
  const context = { current: () => Promise.resolve({ playbook: {} }) };
  const log = (error) => void world.note(`session: ${error.stack ?? error}`);
  const deps = { connection, clock, env: {}, apiOf, context, log };
  world.sabotageSession?.(deps);
  for (let count = 1; time.now < world.calmAt; count++) await runSession(world, deps, `s${count}`);
}

async function runSession(world, deps, id) {
  const { papaya, random, time, note } = world;
  const { connection, clock } = deps;
  const session = Session.create(connection.home, {
    id,
    conversation: id,
    pid: 1,
    host: id,
    plugin: true,
    hub: true,
    startedAt: time.now,
    agentId: papaya.agent.id,
    agentRef: "scout",
    cwd: "/",
    repository: "/",
    workspaceId: connection.workspaceId,
    connectionId: connection.id,
  });
  using _held = session.register();
  const leases = new SessionLeases(deps, id);
  const { conversation } = leases;
  using mailbox = new Mailbox({ ...deps, session, leases: () => leases });
  const setTurn = (inTurn) => conversation.apply({ type: "hook_ran", at: time.now, inTurn });
  /** Time passes, and the pass-through does what it does meanwhile. */
  const pass = async (ms) => {
    for (const end = time.now + ms; time.now < end;) {
      await sleep(clock, Math.min(end - time.now, 5000));
      await leases.keepAlive(0);
    }
  };

  noteInterest(session, "wrote", SUBJECTS.filter(() => random() < 0.8), time.now);
  if (random() < 0.3) session.setOnCall(true, time.now);
  if (random() < 0.3) {
    const [subject, { reservationId: sessionId }, at] = [
      SUBJECTS[2],
      await conversation.state(),
      time.now,
    ];
    const bid = await deps.apiOf(connection).reserve({ subject, sessionId });
    const held = { ...newHeld(sessionId, bid.ttlSeconds, at), kept: true };
    if (bid.granted) await conversation.apply({ type: "reserved", subject, held });
  }

  const shown = [];
  for (let turns = random.between(1, 12); turns > 0; turns--) {
    await setTurn(true);
    await mailbox.stream.catchUp();
    const delivery = await mailbox.takeWithin(1500);
    delivery?.settle(true);
    shown.push(...delivery?.items ?? []);
    await pass(random.pick([500, 500, 8000, 20_000]));
    // A model that is told of a lost lease says nothing more there.
    await leases.check();
    for (const [subject, items] of Map.groupBy(shown.splice(0), ({ topic }) => topic)) {
      const open = conversation.read().leases[subject]?.open ?? [];
      if (random() < 0.4) shown.push(...items);
      else if (items.every(({ id }) => open.includes(Number(id)))) {
        for (const { id } of items) world.answered(Number(id), "session");
        noteInterest(session, "wrote", [subject], time.now);
        await mailbox.answered([subject], time.now);
      }
    }
    await setTurn(false);
    await pass(random.pick([100, 100, 100, 3000, 3000, 15_000, 400_000]));
  }

  // Nothing can tell peers of an answer whose session died before its release.
  const owesNews = Object.values(conversation.read().leases).some(({ finished }) =>
    finished.length
  );
  const killed = !owesNews && random() < 0.3;
  note(`session ${id} ${killed ? "is killed" : "quits"}`);
  if (!killed) await leases.end();
}

/** A listener whose jobs all succeed, and to which no event is too old. */
function withPlainJobs(deps, machine) {
  const { world } = machine;
  const process = machine.process;
  deps.policy.maxAgeMs = 0;
  deps.runJob = ({ input: { event } }) => {
    const { promise: result, resolve } = Promise.withResolvers();
    const cancel = machine.after(world.random.pick([20, 2000, 30_000]), () => {
      world.answered(event.id, machine.name);
      resolve({ cause: { kind: "done" }, exitCode: 0 });
    }, process);
    const stop = (reason) => {
      cancel();
      resolve({ cause: { kind: "stopped", reason }, exitCode: 143 });
    };
    return {
      result,
      stop,
      send: () => Promise.resolve(false),
      pulse: () => ({ beat: world.time.now }),
    };
  };
}

/** Returns all that happened, as lines. */
export async function simulateSessions(seed, sabotageSession) {
  const random = seededRandom(seed);
  const time = new Time();
  const startedAt = time.now;
  const story = [];
  // With routing, what a session declines goes to the hosted agent, and no listener is tested.
  const papaya = new Papaya({
    now: () => time.now,
    leaseTtlSeconds: 300,
    record: false,
    routing: false,
  });
  const note = (text) => story.push(`${((time.now - startedAt) / 1000).toFixed(3)} ${text}`);
  const answers = new Map();
  const world = {
    random,
    time,
    papaya,
    note,
    sabotage: withPlainJobs,
    sabotageSession,
    calmAt: startedAt + STORM_MS,
  };
  world.answered = (id, by) => {
    note(`${by} answers ${id}`);
    if (answers.get(id)) world.fault ??= new Error(`event ${id} is answered twice`);
    answers.set(id, by);
  };
  const machines = ["a", "b"].slice(0, random.between(1, 2)).map((name) =>
    new SimulatedMachine(world, name)
  );
  for (const machine of machines) {
    time.after(random.pick([0, 20_000, 60_000]), () => machine.start());
  }
  for (let count = 0; count < 9; count++) {
    time.after(1000 + random.between(0, 5) * STORM_MS / 6, () => {
      const subject = random.pick(SUBJECTS);
      const { id } = papaya.events[subject === SUBJECTS[2] ? "comment" : "mention"]({ subject });
      answers.set(id, undefined);
      note(`event ${id} on ${subject}`);
    });
  }
  time.after(random.between(0, STORM_MS), () => {
    const machine = random.pick(machines);
    if (machine.process) machine.end(machine.process);
  });

  // In memory where the system allows, since the inbox waits for the disk.
  const home = Deno.makeTempDirSync({ dir: exists("/dev/shm") ? "/dev/shm" : undefined });
  let leftAt = Infinity;
  person(world, home).catch((error) => world.fault ??= error).finally(() => leftAt = time.now);
  try {
    await time.settle();
    const unanswered = () => [...answers].filter(([, by]) => !by).map(([id]) => id);
    while (time.now < leftAt || unanswered().length || papaya.leases.active().length) {
      await time.step();
      papaya.catchUp();
      if (world.fault) throw world.fault;
      ok(time.now < leftAt + CALM_MS, `nobody answers ${unanswered()}`);
    }
  } catch (error) {
    throw new Error(`Seed ${seed}: ${error.message}\n${story.slice(-60).join("\n")}`, {
      cause: error,
    });
  } finally {
    for (const machine of machines) machine.ledger[Symbol.dispose]();
    // A story that fails leaves its inbox open, which Windows cannot delete.
    removeProgram(home);
  }
  return story;
}
