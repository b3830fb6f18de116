/**
 * Drives the stand-in from another process: `POST /control/<name>` with the argument as JSON.
 * Everything here concerns the seeded agent.
 *
 * @module
 */

import type { Papaya } from "./papaya.ts";
import type { Settings } from "./settings.ts";
import type { AgentContext } from "./state/directory.ts";
import type { Happening } from "./state/events.ts";
import type { Fault } from "./state/faults.ts";
import type { JobFields } from "./state/jobs.ts";

type Told = Omit<Happening, "agent" | "only" | "from">;

export function controlsOf(papaya: Papaya) {
  const { events, leases, content } = papaya;
  return {
    connect: (options: { name?: string; onCall?: boolean } = {}) => papaya.connect(options),
    openSession: () => papaya.signIns.openSession(),
    configure: (settings: Partial<Settings>) => void Object.assign(papaya.settings, settings),
    setContext: (context: Partial<AgentContext>) => Object.assign(papaya.agent.context, context),
    assign: (told?: Told) => events.assign(told),
    assignMany: ({ count, ...told }: Told & { count: number }) =>
      events.assignMany(count, told).length,
    comment: (told?: Told) => events.comment(told),
    mention: (told?: Told) => events.mention(told),
    dm: (told?: Told) => events.dm(told),
    instruct: (told?: Told) => events.instruct(told),
    append: (envelope: Record<string, unknown>) => events.append(envelope),
    takeAway: ({ subject }: { subject: string }) => leases.end(subject),
    runOnThisMac: ({ subject }: { subject: string }) => papaya.routing.runOnThisMac(subject),
    cancel: ({ subject }: { subject: string }) => papaya.instructions.cancel(subject),
    followUp: ({ subject, text }: { subject: string; text: string }) =>
      papaya.instructions.followUp(subject, text),
    /** As if every machine's listener had just pulled. */
    putOnCall: () => papaya.directory.connections.forEach((each) => papaya.routing.pulled(each)),
    queueJob: (fields?: Partial<JobFields>) => papaya.jobs.queue(fields).fields,
    addFault: (fault: Fault) => void papaya.faults.add(fault),
    clearFaults: () => papaya.faults.clear(),
    forgetMcpSessions: () => papaya.mcp.forgetSessions(),

    /** Adds `tool_0`, `tool_1`…, each answering with as many bytes as its `bytes` argument says. */
    addTools: ({ count }: { count: number }) =>
      papaya.mcp.addTools(...Array.from({ length: count }, (_, index) => ({
        name: `tool_${index}`,
        description: "Answers with the number of bytes asked for.",
        inputSchema: { type: "object", properties: { bytes: { type: "integer" } } },
        run: ({ bytes = 0 }) => "x".repeat(bytes),
      }))),

    progress: () => ({
      head: events.head,
      sockets: papaya.doorbell.ears.size,
      leased: leases.active().length,
      finished: leases.history.filter(({ change }) => change === "holder").length,
      acked: Object.fromEntries(papaya.directory.connections.map(({ id, acked }) => [id, acked])),
    }),
    items: () =>
      papaya.items.all().map(({ record }) => ({
        key: record.short_id as string,
        subject: `work_item:${record.id}`,
      })),
    posts: () => [...content.messages, ...content.comments, ...content.directMessages],
    seen: () => papaya.seen.all.map(({ by, ...sighting }) => ({ ...sighting, by: by?.name })),
    requests: () => papaya.requests,
  };
}

export type Controls = ReturnType<typeof controlsOf>;

export type Control = <Name extends keyof Controls>(
  name: Name,
  ...argument: Parameters<Controls[Name]>
) => Promise<Awaited<ReturnType<Controls[Name]>>>;

/** Calls the controls of the stand-in at `url`. */
export function controlAt(url: string): Control {
  return async (name, ...[argument]) => {
    const body = JSON.stringify(argument);
    const response = await fetch(`${url}/control/${name}`, { method: "POST", body });
    if (!response.ok) throw new Error(`The ${name} control failed: ${await response.text()}`);
    return await response.json();
  };
}
