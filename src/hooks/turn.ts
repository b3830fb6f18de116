/**
 * The hooks of a turn: a prompt, each tool call, and the stop.
 *
 * Almost always there is nothing to say, and then nothing here touches the network. When Papaya
 * must be asked, it is waited for briefly, and what it says late is told by a later hook.
 *
 * @module
 */

import { contextBlock, fitted } from "../agent/context_block.ts";
import { timestamp, within } from "../lib/clock.ts";
import { oneLine } from "../lib/text.ts";
import type { ConversationState } from "../sessions/conversation/state.ts";
import type { Conversation } from "../sessions/conversation/store.ts";
import { combined, type HookDependencies, type HookEvent, type Message } from "./event.ts";

/** A command must see its requests through, where the pass-through can finish them later. */
const PATIENCE_MS = { command: 3000, passthrough: 1500 };
/** Tool calls come too often to write down each. */
const ACTIVITY_STEP_MS = 5000;
const OUTPUT_LIMIT = 9500;

/** `correction` is told before the model next acts, like a changed context. */
export async function inTurn(
  deps: HookDependencies,
  event: HookEvent,
  correction?: Message,
): Promise<Required<Message>> {
  const { point, continued } = event;
  const { speaksAtPrompt } = deps.dialect;
  const state = await noteActivity(deps, event);
  const heard = point === "prompt" ? speaksAtPrompt : !event.cutShort;
  const tellsContext = point === (speaksAtPrompt ? "prompt" : "tool") && !event.inSubagent;

  const [changed, checked] = await Promise.all([
    tellsContext ? changedContext(deps, event, state) : undefined,
    checkLeases(deps, event, state),
  ]);
  if (!heard) return combined([]);
  const lost = lostLeases(deps.leases.conversation, checked, event.inSubagent);
  if (lost && continued) deps.log(lost.text);
  const news = [continued ? undefined : lost, tellsContext ? correction : undefined, changed];
  const room = OUTPUT_LIMIT - combined(news).text.length;
  return combined([
    ...news,
    point === "tool" ? undefined : await deps.events(patienceOf(deps), { room }),
  ]);
}

function patienceOf({ inPassthrough }: HookDependencies): number {
  return PATIENCE_MS[inPassthrough ? "passthrough" : "command"];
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
  return await conversation.apply({ type: "hook_ran", at: now, host, inTurn });
}

async function changedContext(
  { context: source, dialect, leases: { conversation }, clock, inPassthrough }: HookDependencies,
  { point, refresh }: HookEvent,
  { seen }: ConversationState,
): Promise<Message | undefined> {
  const context = await source.current(dialect.events[point], { refresh });
  if (!context || context.contentHash === seen?.hash) return undefined;
  const record = (): Promise<unknown> =>
    conversation.apply({ type: "context_seen", hash: context.contentHash, at: clock.now() });
  // With no record, a command cannot tell whether another client began the session with it.
  if (!seen && !inPassthrough) return void await record();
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
  const { leases, inPassthrough, clock } = deps;
  const holding = Object.keys(state.leases).length > 0;
  const due = point === "stop"
    ? holding || !inPassthrough || leases.isCheckDue(state)
    : point === "tool"
    ? refresh || leases.isCheckDue(state)
    : holding && leases.isCheckDue(state);
  if (!due) return state;
  const checking = leases.check().catch(deps.log);
  if (inPassthrough && !holding) return state;
  await within(clock, patienceOf(deps), checking);
  return leases.conversation.read() ?? state;
}

export function lostLeases(
  conversation: Conversation,
  { losses }: Pick<ConversationState, "losses">,
  tellAgain = false,
): Message | undefined {
  if (!losses.length) return undefined;
  const subjects = losses.map(({ subject }) => subject);
  return {
    text: [
      "This session has lost its Papaya reservation on:",
      ...losses.map(({ subject, how }) => `- ${oneLine(subject, 120)} (${how})`),
      "Stop that work now and tell the person. Post, edit and push nothing more for it.",
    ].join("\n"),
    urgent: true,
    settle: (sent) => sent && !tellAgain && conversation.apply({ type: "losses_told", subjects }),
  };
}
