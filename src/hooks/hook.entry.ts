/**
 * Hooks that run as commands. A failure of theirs goes to the hook log, and changes nothing.
 *
 * @module
 */

import { isInJob } from "../agent/in_job.ts";
import { contextBlock } from "../agent/context_block.ts";
import type { HookPoint } from "../hosts/host.ts";
import { dialectOf, harnessOf, hookPointOf } from "../hosts/registry.ts";
import { within } from "../lib/clock.ts";
import { variable } from "../lib/env.ts";
import { ifExists, writeAll } from "../lib/files.ts";
import { ownExecutable } from "../lib/self.ts";
import { printable } from "../lib/text.ts";
import type { World } from "../lib/world.ts";
import { pruneSessions } from "../sessions/prune.ts";
import { asCaller, type HookInput } from "./caller.ts";
import { type CommandDependencies, dependenciesOf } from "./dependencies.ts";
import { hookEvent, type Message } from "./event.ts";
import { atStart } from "./start.ts";
import { inTurn } from "./turn.ts";

export { printContext } from "./print_context.ts";

export interface HookCall extends HookInput {
  /** Without it, the payload says. */
  point?: HookPoint;
  refresh?: boolean;
}

/** Codex allows the end of a session one second, and Claude Code one and a half. */
const END_PATIENCE_MS = 600;

/** Names the conversation to the process that ends it. On Windows our exit can outrun a pipe. */
const ENDED_VARIABLE = "PAPAYA_ENDED_CONVERSATION";

export function runHook(world: World, given: HookCall): Promise<void> {
  const ended = variable(world.env, ENDED_VARIABLE);
  const call = ended ? { ...given, payload: { session_id: ended } } : given;
  const { payload, refresh } = call;
  const dialect = dialectOf(call.harness ?? harnessOf(world.env));
  const point = call.point ?? hookPointOf(dialect, payload.hook_event_name);
  const label = point ? dialect.events[point] : "hook";
  // A host that was started from a session's shell inherits that session's id.
  const env = point === "start" ? { ...world.env, PAPAYA_SESSION_ID: undefined } : world.env;
  return failingOpen({ ...world, env }, call, label, async (deps) => {
    if (!point) throw new Error(`Nothing is done for the event ${payload.hook_event_name}.`);
    if (isInJob(world.env)) return await inJob(world, deps, point);
    if (point === "end") return await atEnd(deps, { detached: Boolean(ended) });
    const event = hookEvent(point, payload, refresh);
    const message = await (point === "start" ? atStart : inTurn)(deps, event);
    if (message.urgent) world.stderr.line(message.text);
    await say(deps, point, message);
  });
}

/** Only the session's events. While it is on call, the end of a turn waits `parkMs` for one. */
export function runInboxHook(
  world: World,
  { point, parkMs, ...call }: HookCall & { point: "prompt" | "stop"; parkMs: number },
): Promise<void> {
  return failingOpen(world, call, "inbox", async (deps) => {
    if (point === "prompt" && !deps.dialect.speaksAtPrompt) return;
    if (hookEvent(point, call.payload).cutShort) return;
    const parks = point === "stop" && parkMs > 0 && deps.session?.onCallSince();
    const delivery = parks
      ? await (await deps.mailbox())?.wait({ timeoutMs: parkMs, signal: world.signal })
      : await deps.events(3000, {});
    if (delivery) await say(deps, point, delivery);
  });
}

/** Compaction cannot be spoken to. This only freshens what the start after it will say. */
export async function beforeCompaction(world: World, call: HookCall): Promise<void> {
  const label = "PreCompact";
  await failingOpen(world, call, label, ({ context }) => context.current(label, { refresh: true }));
}

function failingOpen<T>(
  world: World,
  call: HookCall,
  label: string,
  work: (deps: CommandDependencies) => Promise<T>,
): Promise<T | void> {
  return asCaller(
    world,
    call,
    label,
    (caller) => work(dependenciesOf(world, caller, call.harness, label)),
  );
}

async function say(deps: CommandDependencies, point: HookPoint, message: Message): Promise<void> {
  const { text, urgent, settle } = message;
  if (!text) return;
  const systemMessage = point === "start" && deps.explanation
    ? printable(deps.explanation)
    : undefined;
  const output = {
    ...deps.dialect.output(point, text, urgent || point === "stop"),
    systemMessage,
  };
  // Not through `world.stdout`, which hides that the host has gone and heard nothing.
  writeAll(Deno.stdout, `${JSON.stringify(output)}\n`);
  await settle?.(true);
}

/** The listener has the lease and has made the declaration. */
async function inJob(world: World, deps: CommandDependencies, point: HookPoint): Promise<void> {
  const activityFile = variable(world.env, "PAPAYA_JOB_ACTIVITY_FILE");
  if (activityFile) ifExists(() => Deno.utimeSync(activityFile, new Date(), new Date()));
  const context = point === "start" && await deps.context.current(deps.dialect.events.start);
  if (context) await say(deps, point, { text: contextBlock(context) });
}

/** Releases go out at once. If Papaya is slow, a process of their own sees them through. */
async function atEnd(
  deps: CommandDependencies,
  { detached }: { detached: boolean },
): Promise<void> {
  const { leases, connection, clock } = deps;
  // Nobody waits to type at a session's end, so this is when to clear up after earlier ones.
  const ending = leases.end().finally(() => pruneSessions(connection.home, clock.now()))
    .then(() => true);
  if (detached) return void await ending;
  if (await within(clock, END_PATIENCE_MS, ending)) return;
  const harness = connection.harness ? ["--harness", connection.harness] : [];
  new Deno.Command(ownExecutable(), {
    args: ["hooks", "stop", "--hook", "SessionEnd", "--agent", connection.agent.ref, ...harness],
    env: { PAPAYA_AGENT_HOME: connection.home, [ENDED_VARIABLE]: leases.conversation.id },
    detached: true,
    stdin: "null",
    stdout: "null",
    stderr: "null",
  }).spawn();
}
