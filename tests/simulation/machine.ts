/** A simulated machine that runs the real listener. Its ledger outlives its processes. */

import { Ledger } from "../../src/listener/ledger/ledger.ts";
import { Listener } from "../../src/listener/scheduler.ts";
import { AgentApi } from "../../src/papaya/agent_api.ts";
import { Http } from "../../src/papaya/http.ts";

export class SimulatedMachine {
  ledger = new Ledger(":memory:");
  cursorFile;
  /** The listener's process, while there is one. */
  process;
  /** Jobs whose processes exist. */
  jobs = new Set();
  asleepUntil = 0;
  cutOffUntil = 0;
  flakyUntil = 0;
  troubledUntil = 0;
  /** Events for which a bid of this machine's was refused. */
  outbid = new Set();
  /** Events that this machine will not run again. */
  settled = new Set();
  gaveUp = new Set();

  constructor(world, name) {
    this.world = world;
    this.name = name;
    this.connection = world.papaya.connect({ name });
    this.slots = { work: world.random.between(1, 3), instruction: 1 };
    // Its own clock is wrong, as real ones are.
    this.skewMs = world.random.between(-90_000, 90_000);
  }

  get asleep() {
    return this.world.time.now < this.asleepUntil;
  }

  /** Runs `action` after `ms`, later if the machine sleeps, and never if `owner` has died. */
  after(ms, action, owner = this) {
    const { time } = this.world;
    if (owner.dead) return () => {};
    return time.after(ms + Math.max(0, this.asleepUntil - time.now), action, owner);
  }

  trouble(ms) {
    return this.troubledUntil = Math.max(this.troubledUntil, this.world.time.now + ms);
  }

  start() {
    const { papaya, random, time, sabotage } = this.world;
    const process = this.process = {};
    const clock = {
      now: () => time.now + this.skewMs,
      uptime: () => time.now,
      after: (ms, action) => ms === Infinity ? () => {} : this.after(ms, action, process),
      random,
    };
    const http = new Http({
      apiUrl: "http://papaya.test",
      credentials: { token: () => this.connection.token },
      clock,
      fetch: (url, init) => this.fetch(url, init, process),
    });
    const deps = {
      clock,
      api: new AgentApi(http, papaya.workspace.id),
      ledger: this.ledger,
      worker: "command",
      limits: { slots: this.slots, pollMs: 20_000, stallAfterMs: 0, stallGraceMs: 0, runMs: 0 },
      policy: {
        recipient: {
          agentId: papaya.agent.id,
          workspaceId: papaya.workspace.id,
          connectionId: this.connection.id,
        },
        maxAgeMs: 0,
        allowFrom: [],
        playbook: () => Promise.resolve({}),
      },
      say: (_tone, message) => {
        this.world.note(`${this.name}: ${message}`);
        const givenUp = /^event=(\d+) given up/.exec(message);
        if (givenUp) this.gaveUp.add(Number(givenUp[1]));
      },
      startJob: (job) => this.startJob(job, process),
      abandonedJobEnds: () =>
        new Promise((resolve) => this.after(4500, () => resolve(true), process)),
      saveCursor: (cursor) => Promise.resolve(this.cursorFile = cursor),
    };
    sabotage?.(deps);
    this.ledger.resume(this.cursorFile, undefined);
    const listener = process.listener = new Listener(deps);
    process.ear = {
      connection: this.connection,
      hear: () => {
        if (time.now < this.cutOffUntil || process.ringing) return;
        process.ringing = true;
        this.after(random.between(1, 40), () => {
          process.ringing = false;
          listener.ring();
        }, process);
      },
    };
    papaya.doorbell.ears.add(process.ear);
    this.trouble(10_000);
    listener.run().then(() => this.end(process), (error) => this.world.fault ??= error);
  }

  end(process) {
    const { papaya, random, time } = this.world;
    process.dead = true;
    this.process = undefined;
    time.cancelAll(process);
    papaya.doorbell.ears.delete(process.ear);
    // The guardian.
    for (const job of this.jobs) this.after(random.between(20, 4000), () => job.kill());
    const downMs = random.pick([100, 3000, 30_000, 90_000]);
    this.trouble(downMs);
    this.after(downMs, () => this.start());
  }

  sleep(ms) {
    if (this.asleep) return;
    this.world.time.suspend([this, this.process ?? this], ms);
    this.asleepUntil = this.world.time.now + ms;
    this.trouble(ms);
  }

  /** A request and its answer each take time, and either may be lost. */
  fetch(url, { signal, ...init }, process) {
    const { papaya, random, time } = this.world;
    const fate = time.now < this.flakyUntil
      ? random.pick(["fine", "fine", "error", "busy", "lost request", "lost reply", "slow"])
      : "fine";
    const lag = () => fate === "slow" ? random.between(1, 12_000) : random.between(1, 60);
    return new Promise((resolve, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason));
      time.after(lag(), async () => {
        if (time.now < this.cutOffUntil || fate === "lost request") return;
        const response = fate === "error"
          ? new Response("Bad gateway", { status: 502 })
          : fate === "busy"
          ? new Response("", { status: 429, headers: { "retry-after": "3" } })
          : await papaya.handle(new Request(url, init));
        if (response.status === 409) this.outbid.add(Number(/-e(\d+)-l-/.exec(init.body)[1]));
        this.after(lag(), () => {
          if (fate === "lost reply") reject(new TypeError("connection reset"));
          else if (time.now >= this.cutOffUntil) resolve(response);
        }, process);
      });
    });
  }

  startJob({ event, sessionId, signal, graceMs, onStart }, process) {
    const { checker, random } = this.world;
    const { promise: result, resolve } = Promise.withResolvers();
    const lane = event.kind === "machine.instruction" ? "instruction" : "work";
    const job = { event, sessionId, lane, machine: this };
    const end = (outcome) => {
      if (!this.jobs.delete(job) || process.dead) return;
      if (!outcome.stopped) checker.finished(job, outcome);
      resolve(outcome);
    };
    job.kill = () => end({ exitCode: 143, stopped: true });
    checker.starting(job);
    this.jobs.add(job);
    onStart(1);

    const outcome = random() < 0.1 ? { exitCode: 75, declined: "" } : { exitCode: 0 };
    const ms = random.pick([20, 20, 2000, 2000, 15_000, 30_000, 100_000]);
    const cancel = this.after(ms, () => end(outcome));
    signal.addEventListener("abort", () => {
      cancel();
      this.after(random.pick([1, graceMs]), job.kill);
    });
    return { result, pulse: () => ({ beat: 0 }) };
  }
}
