/** A simulated machine that runs the real listener. Its ledger outlives its processes. */

import { Changes } from "../../src/inbox/changes.ts";
import { serveControl } from "../../src/listener/control/control.ts";
import { Ledger } from "../../src/listener/ledger/ledger.ts";
import { linesOf } from "../../src/listener/report/lines.ts";
import { Reporter } from "../../src/listener/report/reporter.ts";
import { Scheduler } from "../../src/listener/scheduler.ts";
import { DispatchedSource } from "../../src/listener/sources/dispatched/source.ts";
import { EventSource } from "../../src/listener/sources/events/source.ts";
import { AgentApi } from "../../src/papaya/agent_api.ts";
import { Http } from "../../src/papaya/http.ts";
import { JobsApi } from "../../src/papaya/jobs_api.ts";
import { ReportsApi } from "../../src/papaya/reports_api.ts";
import { startJob } from "./jobs.ts";

export const MAX_AGE_MS = 100_000;
export const STALL_MS = 40_000;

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
  limitedUntil = 0;
  troubledUntil = 0;
  /** The spans in which it may have been out of Papaya's reach. */
  away = [];

  constructor(world, name) {
    this.world = world;
    this.name = name;
    this.connection = world.papaya.connect({ name });
    const { between } = world.random;
    this.slots = { instruction: 1, message: between(0, 1), work: between(1, 3), dispatched: 1 };
    // Its own clock is wrong, as real ones are.
    this.skewMs = between(-90_000, 90_000);
  }

  get asleep() {
    return this.world.time.now < this.asleepUntil;
  }

  laneOf(subject) {
    const lane = { instruction: "instruction", job: "dispatched" }[subject.split(":")[0]];
    return lane ?? (subject.startsWith("thread:") && this.slots.message ? "message" : "work");
  }

  /** Runs `action` after `ms`, later if the machine sleeps, and never if `owner` has died. */
  after(ms, action, owner = this) {
    const { time } = this.world;
    if (owner.dead) return () => {};
    return time.after(ms + Math.max(0, this.asleepUntil - time.now), action, owner);
  }

  trouble(ms) {
    const { now } = this.world.time;
    this.away.push([now, now + ms]);
    return this.troubledUntil = Math.max(this.troubledUntil, now + ms);
  }

  start() {
    const { checker, papaya, random, time, sabotage } = this.world;
    const process = this.process = {};
    const clock = {
      now: () => time.now + this.skewMs,
      uptime: () => time.now,
      after: (ms, action) => ms === Infinity ? () => {} : this.after(ms, action, process),
      random,
    };
    const httpAs = (processId?) =>
      new Http({
        apiUrl: "http://papaya.test",
        credentials: { token: () => this.connection.token },
        processId,
        clock,
        fetch: (url, init) => this.fetch(url, init, process),
      });
    const [http, workspaceId] = [httpAs(), papaya.workspace.id];
    const deps = {
      clock,
      api: new AgentApi(http, workspaceId),
      offCallApi: new AgentApi(httpAs("papaya-hub"), workspaceId),
      reportsApi: new ReportsApi(http, workspaceId),
      jobsApi: new JobsApi(http),
      ledger: this.ledger,
      program: "claude-code",
      limits: {
        slots: this.slots,
        pollMs: 20_000,
        stallAfterMs: STALL_MS / 2,
        stallGraceMs: STALL_MS / 2,
        runMs: 0,
      },
      policy: {
        recipient: { agentId: papaya.agent.id, workspaceId, connectionId: this.connection.id },
        maxAgeMs: MAX_AGE_MS,
        allowFrom: [],
        playbook: () => Promise.resolve({}),
      },
      emit: (news) => {
        for (const [, line] of linesOf(news)) this.world.note(`${this.name}: ${line}`);
        try {
          checker?.heard(this, news);
        } catch (error) {
          // The listener would take it for a fault of its own.
          this.world.fault ??= error;
        }
        reporter.hear(news);
      },
      beforeRelease: (subject, hurry = scheduler.draining) =>
        reporter.beforeRelease(subject, hurry),
      runJob: (spec) => startJob(spec, this, process),
      abandonedJobEnds: () =>
        new Promise((resolve) => this.after(4500, () => resolve(true), process)),
      saveCursor: (cursor) => Promise.resolve(this.cursorFile = cursor),
    };
    const reporter = deps.reporter = new Reporter({
      ...deps,
      http,
      workspaceId,
      connectionId: this.connection.id,
      rules: () => Promise.resolve(() => undefined),
    });
    deps.results = reporter.results;
    sabotage?.(deps, this);
    this.ledger.history.endAbandoned();
    this.ledger.resume(this.cursorFile, undefined);
    const scheduler = process.scheduler = new Scheduler(deps);
    const [events, dispatched] = [
      new EventSource(deps, scheduler),
      new DispatchedSource(deps, scheduler),
    ];
    process.ear = {
      connection: this.connection,
      hear: (frame) => {
        const jobId = JSON.parse(frame).data?.job_id;
        if (time.now < this.cutOffUntil || (process.ringing && !jobId)) return;
        process.ringing = true;
        this.after(random.between(1, 40), () => {
          process.ringing = false;
          events.ring();
          if (jobId) dispatched.ring(jobId);
        }, process);
      },
    };
    papaya.doorbell.ears.add(process.ear);
    this.trouble(10_000);
    const over = new AbortController();
    const reporting = reporter.run(over.signal);
    const sources = [events, dispatched];
    const changes = process.changes = new Changes(clock);
    serveControl({ ...deps, changes, scheduler, sources, events }, over.signal).catch(
      scheduler.fail,
    );
    scheduler.run(sources).then(() => (over.abort(), reporting))
      .then(() => this.end(process), (error) => this.world.fault ??= error);
  }

  /** As a command in a terminal does. Returns a function that gives the answer so far. */
  ask(request) {
    const id = this.ledger.requests.add(request);
    this.process?.changes.notify();
    return () => this.ledger.requests.answerTo(id);
  }

  setPaused(paused) {
    this.ledger.setFact("pausedAt", paused ? this.world.time.now + this.skewMs : undefined);
    this.process?.changes.notify();
  }

  end(process) {
    const { papaya, random, time } = this.world;
    process.dead = true;
    this.process = this.pausedUntil = undefined;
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
  fetch(url, { signal, method, headers, body }, process) {
    const { papaya, random, time } = this.world;
    const fate = time.now < this.flakyUntil
      ? random.pick(["fine", "fine", "error", "busy", "lost request", "lost reply", "slow"])
      : "fine";
    this.world.requests++;
    const lag = () => fate === "slow" ? random.between(1, 12_000) : random.between(1, 60);
    return new Promise((resolve, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason));
      time.after(lag(), async () => {
        if (time.now < this.cutOffUntil || fate === "lost request") return;
        const response = fate === "error"
          ? new Response("Bad gateway", { status: 502 })
          : fate === "busy"
          ? new Response("", { status: 429, headers: { "retry-after": "3" } })
          : await papaya.handle(new Request(url, { method, headers, body }));
        this.after(lag(), () => {
          if (fate === "lost reply") reject(new TypeError("connection reset"));
          else if (time.now >= this.cutOffUntil) resolve(response);
        }, process);
      });
    });
  }
}
