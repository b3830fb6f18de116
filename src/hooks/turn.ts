/**
 * The points of a turn: a prompt, each tool call, and the stop.
 *
 * Almost always there is nothing to say, and then nothing here touches the network. When Papaya
 * must be asked, it is waited for briefly, and what it says late is told at a later point.
 *
 * @module
 */

import { contextBlock, fitted } from "../agent/context_block.ts";
import { logHook } from "../home/hook_log.ts";
import { timestamp, within } from "../lib/clock.ts";
import { messageOf } from "../lib/errors.ts";
import type { Conversation, ConversationState } from "../sessions/conversation/store.ts";
import { lossNotice } from "../sessions/conversation/leases.ts";
import type { HookDependencies, HookEvent, Remark } from "./dependencies.ts";

/** A command must see its requests through, where the pass-through can finish them later. */
const PATIENCE_MS = { command: 3000, passthrough: 1500 };
/** Tool calls come too often to write down each. */
const ACTIVITY_STEP_MS = 5000;
const OUTPUT_LIMIT = 9500;

export async function inTurn(deps: HookDependencies, event: HookEvent): Promise<Remark[]> {
  const { point, continued } = event;
  const { speaksAtPrompt } = deps.dialect;
  const state = await noteActivity(deps, event);
  const heard = point !== "prompt" || speaksAtPrompt;
  const tellsContext = point === (speaksAtPrompt ? "prompt" : "tool") && !event.inSubagent;

  const [changed, checked] = await Promise.all([
    tellsContext ? changedContext(deps, event, state) : undefined,
    checkLeases(deps, event, state),
  ]);
  if (!heard) return [];
  const lost = lostLeases(deps.leases.conversation, checked, event.inSubagent);
  if (lost && continued) logHook(deps.connection.home, deps.dialect.events[point], lost.text);
  const remarks = [continued ? undefined : lost, changed].filter((remark) => remark !== undefined);

  const room = remarks.reduce((left, { text }) => left - text.length, OUTPUT_LIMIT);
  const mail = point !== "tool" && await deps.mail(patienceOf(deps), { room });
  return mail ? [...remarks, mail] : remarks;
}

function patienceOf({ lingers }: HookDependencies): number {
  return PATIENCE_MS[lingers ? "passthrough" : "command"];
}

async function noteActivity(
  deps: HookDependencies,
  { point }: HookEvent,
): Promise<ConversationState> {
  const { leases: { conversation }, clock, host } = deps;
  const now = clock.now();
  const inTurn = point !== "stop";
  const state = conversation.read();
  if (state?.inTurn === inTurn && now - state.activeAt < ACTIVITY_STEP_MS) return state;
  return await conversation.update((state) => {
    Object.assign(state, { inTurn, activeAt: now, hooked: true, host: host ?? state.host });
  });
}

async function changedContext(
  { context: source, dialect, leases: { conversation }, clock, lingers }: HookDependencies,
  { point, refresh }: HookEvent,
  { seen }: ConversationState,
): Promise<Remark | undefined> {
  const context = await source.current(dialect.events[point], { refresh });
  if (!context || context.contentHash === seen?.hash) return undefined;
  const record = (): Promise<unknown> =>
    conversation.update((state) => state.seen = { hash: context.contentHash, at: clock.now() });
  // With no record, a command cannot tell whether another client began the session with it.
  if (!seen && !lingers) return void await record();
  const text = !seen?.hash ? contextBlock(context) : fitted(
    `Your Papaya context has changed since ${timestamp(seen.at)}. This replaces it:`,
    context.rendered,
  );
  return { text, settle: (sent) => sent && record() };
}

async function checkLeases(
  deps: HookDependencies,
  { point, refresh }: HookEvent,
  state: ConversationState,
): Promise<ConversationState> {
  const { leases, lingers, clock, connection, dialect } = deps;
  const holding = Object.keys(state.leases).length > 0;
  const due = point === "stop"
    ? holding || !lingers || leases.isCheckDue(state)
    : point === "tool"
    ? refresh || leases.isCheckDue(state)
    : holding && leases.isCheckDue(state);
  if (!due) return state;
  const checking = leases.check()
    .catch((error) => logHook(connection.home, dialect.events[point], messageOf(error)));
  if (lingers && !holding) return state;
  await within(clock, patienceOf(deps), checking);
  return leases.conversation.read() ?? state;
}

export function lostLeases(
  conversation: Conversation,
  { losses }: Pick<ConversationState, "losses">,
  tellAgain = false,
): Remark | undefined {
  if (!losses.length) return undefined;
  const told = (state: ConversationState): unknown =>
    state.losses = state.losses.filter((loss) => !losses.some((l) => l.subject === loss.subject));
  return {
    text: lossNotice(losses),
    urgent: true,
    settle: (sent) => sent && !tellAgain && conversation.update(told),
  };
}

/** Several remarks as one. */
export function combined(remarks: readonly Remark[]): Required<Remark> {
  return {
    text: remarks.map(({ text }) => text).join("\n\n"),
    urgent: remarks.some(({ urgent }) => urgent),
    settle: (sent) => Promise.all(remarks.map((remark) => remark.settle?.(sent))),
  };
}
