/**
 * `listen --supervised`: JSON lines to and from a parent program that approves every job.
 *
 * @module
 */

import { apiOf } from "../../agent/connection.ts";
import { isWorkItem } from "../../agent/leases/ids.ts";
import { homeOf } from "../../home/home.ts";
import { harnessNamed, HOSTS } from "../../hosts/registry.ts";
import type { JobHandle, JobSpec, StopReason } from "../../jobs/job.ts";
import { within } from "../../lib/clock.ts";
import { isUserError, messageOf } from "../../lib/errors.ts";
import { isRecord, tryParse } from "../../lib/json.ts";
import { LineSplitter } from "../../lib/lines.ts";
import { redact } from "../../lib/redact.ts";
import { VERSION } from "../../lib/self.ts";
import { oneLine, printable } from "../../lib/text.ts";
import type { World } from "../../lib/world.ts";
import { whoami } from "../../papaya/agent_api.ts";
import type { Identity } from "../../papaya/answers.ts";
import { textAt, triggerTextOf, workItemIdOf } from "../../papaya/events.ts";
import { directoryOf, runtimeOf } from "../config.ts";
import type { ListenFlags } from "../flags.ts";
import { Outlet } from "../report/console.ts";
import type { Emit } from "../report/events.ts";
import type { Setup, Supervision } from "../setup.ts";
import { type Denial, type Gated, gated } from "./approvals.ts";
import { failure, type Message, Renderer } from "./renderer.ts";

const LONGEST_LINE = 65_536;
const HAND_BACK_MS = 15_000;

export class Supervisor implements AsyncDisposable {
  readonly #world: World;
  readonly #renderer: Renderer;
  readonly #outlet: Outlet;
  readonly #timeoutSeconds: number;
  readonly #stopping = new AbortController();
  readonly #jobs = new Set<Gated>();
  readonly #handBacks = new Set<Promise<void>>();
  #directory: string | null;
  #greeted = false;
  #inputClosed = false;

  constructor(flags: ListenFlags, world: World) {
    this.#world = world;
    this.#renderer = new Renderer(homeOf(world), world.clock);
    this.#outlet = new Outlet(Deno.stdout, world.env);
    this.#timeoutSeconds = flags.approvalTimeout ?? 120;
    this.#directory = flags.workingDirectory ?? null;
  }

  readonly emit: Emit = (news) => {
    this.#send(...this.#renderer.messagesOf(news));
    // Ctrl-C lets running jobs finish, and those that wait are not running.
    if (news.type !== "signal" || news.effect !== "draining") return;
    for (const { decide, handle } of this.#jobs) if (decide) handle.stop("shutdown");
  };

  status(phase: string, detail?: string): void {
    this.#send(...this.#renderer.status(phase, detail));
  }

  fail(error: unknown): void {
    const [code, hint] = isUserError(error) ? [error.code, error.hint] : [];
    const message = `${messageOf(error)} ${hint ?? ""}`.trim();
    this.#send(
      failure(code === "cannot_start" ? "harness_missing" : code ?? "failed", message, {
        fatal: true,
      }),
    );
  }

  /** Starts reading the parent's messages. */
  async attach(setup: Setup): Promise<Supervision> {
    const { flags, world, connection } = setup;
    this.#directory = directoryOf(flags, world, connection);
    this.status("connecting");
    // Only for names: the first pull finds out what is wrong.
    const identity = await whoami(apiOf(connection).http, { timeoutMs: 5000 }).catch(
      (): Identity => ({}),
    );
    this.#read(setup);
    return {
      stopping: this.#stopping.signal,
      gate: (job, start) => this.#gate(job, start, this.#requestFor(job, setup, identity)),
    };
  }

  #gate(job: JobSpec, start: () => JobHandle, request: Message): JobHandle {
    const gate = gated(job, {
      clock: this.#world.clock,
      timeoutMs: this.#timeoutSeconds * 1000,
      start,
      onSkipped: (why) =>
        this.#send({ type: "job.skipped", job_id: job.jobId, reason: this.#reasonFor(why) }),
    });
    this.#jobs.add(gate);
    gate.handle.result.then(() => this.#jobs.delete(gate));
    this.#send(request);
    return gate.handle;
  }

  #reasonFor(why: Denial | StopReason): string {
    if (why === "shutdown") return this.#inputClosed ? "stdin_closed" : why;
    if (why === "given_back") return "handed_back";
    if (why === "cancelled") return "denied";
    return ["denied", "timeout", "invalid_message"].includes(why) ? why : "lease_lost";
  }

  #requestFor(
    { jobId, subject, kind, input }: JobSpec,
    { connection, flags, program }: Setup,
    { agent, workspace }: Identity,
  ): Message {
    const event = "event" in input ? input.event : undefined;
    const sender = textAt(event?.envelope, "actor", "display_name");
    const host = "runner" in program ? HOSTS[harnessNamed(program.runner.name)!] : undefined;
    return {
      type: "job.request",
      job_id: jobId,
      agent: {
        id: connection.agent.id,
        handle: agent?.handle ?? connection.agent.entry.agent_handle ?? null,
        name: agent?.name ?? connection.agent.name,
      },
      workspace: {
        id: connection.workspaceId,
        slug: workspace?.slug ?? null,
        name: workspace?.name ?? null,
      },
      event: { id: event?.id, kind, subject, work_item_id: (event && workItemIdOf(event)) ?? null },
      actor: sender ? { display_name: sender } : null,
      summary: oneLine(redact((event && triggerTextOf(event)) ?? kind), 200),
      harness: {
        key: host?.runtimeKind ?? null,
        label: host?.label ?? "Custom command",
        runtime_kind: runtimeOf(flags, program).declaration.runtime_kind,
        custom: "command" in program,
      },
      timeout_seconds: this.#timeoutSeconds,
      working_directory: this.#directory,
    };
  }

  async #read(setup: Setup): Promise<void> {
    const splitter = new LineSplitter(
      LONGEST_LINE,
      (line) => line.trim() && this.#receive(line, setup),
    );
    try {
      for await (const text of Deno.stdin.readable.pipeThrough(new TextDecoderStream())) {
        splitter.push(text);
      }
      splitter.end();
    } finally {
      this.#inputClosed = !this.#stopping.signal.aborted;
      this.#stopping.abort();
    }
  }

  #receive(line: string, setup: Setup): void {
    const message = tryParse(line);
    if (!isRecord(message) || typeof message.type !== "string") {
      this.#send(failure("invalid_message", "Each line must be a JSON object with a type."));
      // It may have been a denial.
      for (const { decide } of this.#jobs) decide?.("invalid_message");
    } else if (message.type === "job.decision") this.#decide(message);
    else if (message.type === "shutdown") this.#stopping.abort();
    else if (message.type === "hand_back") {
      const done = this.#handBack(message.subject ?? undefined, setup).finally(() =>
        this.#handBacks.delete(done)
      );
      this.#handBacks.add(done);
    } else {
      const name = oneLine(message.type, 60);
      this.#send(failure("unknown_message_type", `No message is called "${name}".`));
    }
  }

  #decide({ job_id, allow }: Record<string, unknown>): void {
    const decide = [...this.#jobs].find(({ job }) => job.jobId === job_id)?.decide;
    if (!decide) {
      return this.#send(failure("unknown_job", "No such job waits for a decision."));
    }
    if (typeof allow === "boolean") return decide(allow ? "allowed" : "denied");
    this.#send(failure("invalid_message", "allow must be true or false."));
    decide("invalid_message");
  }

  async #handBack(subject: unknown, { connection, flags, program }: Setup): Promise<void> {
    if (subject !== undefined && (typeof subject !== "string" || !isWorkItem(subject))) {
      return this.#send(
        failure("invalid_subject", "The subject must be work_item: and a UUID.", { subject }),
      );
    }
    // Its processes must be gone before anyone else can have the subject.
    const run = [...this.#jobs].find(({ job }) => job.subject === subject)?.handle;
    run?.stop("given_back");
    await run?.result;
    try {
      const api = apiOf(connection, runtimeOf(flags, program).processId);
      const { holdsEnded, releasedRun } = await api.handBack(subject, { timeoutMs: HAND_BACK_MS });
      this.#send({
        type: "hand_back.result",
        subject: subject ?? null,
        handed_back: holdsEnded > 0,
        released_run: releasedRun || !!run,
      });
    } catch (error) {
      this.#send(failure("hand_back_failed", messageOf(error), { subject }));
    }
  }

  /** The greeting waits for the first message, since a runtime that takes over sends its own. */
  #send(...messages: Message[]): void {
    if (messages.length && !this.#greeted) {
      this.#greeted = true;
      messages.unshift({
        type: "hello",
        protocol: 1,
        client_version: VERSION,
        pid: Deno.pid,
        home: homeOf(this.#world),
        approval_timeout_seconds: this.#timeoutSeconds,
        working_directory: this.#directory,
      });
    }
    const scrubbed = (_key: string, value: unknown): unknown =>
      typeof value === "string" ? printable(redact(value)) : value;
    for (const message of messages) this.#outlet.write(`${JSON.stringify(message, scrubbed)}\n`);
  }

  /** Waits for hand-backs under way, and says that the listener has stopped. */
  async idle(): Promise<void> {
    await within(this.#world.clock, HAND_BACK_MS, Promise.all(this.#handBacks));
    this.status("idle");
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await within(this.#world.clock, 2000, this.#outlet.flushed());
  }
}
