import { deepStrictEqual } from "node:assert";
import { EXECUTABLE, until } from "../../tools/machine.ts";
import { listening } from "./listening.ts";

/** A parent program for `listen --supervised`. */
export function supervise({ machine }, flags = [], program = EXECUTABLE) {
  const child = machine.start(["listen", "--supervised", "--run", "harness", ...flags], {
    program,
  });
  const messages = () => child.stdout.split("\n").slice(0, -1).map((line) => JSON.parse(line));
  const taken = new Set();
  return {
    child,
    messages,
    send: (message) =>
      child.write(`${typeof message === "string" ? message : JSON.stringify(message)}\n`),
    /** The first message with these fields that no earlier call has taken. */
    async next(type, fields = {}) {
      const fits = (message, at) =>
        !taken.has(at) &&
        Object.entries({ type, ...fields }).every(([key, value]) => message[key] === value);
      await until(() => messages().some(fits), () => `${type} in:\n${child.stdout}${child.stderr}`);
      const at = messages().findIndex(fits);
      taken.add(at);
      return messages()[at];
    },
  };
}

/** Approval, denial, a timeout, a hand-back and a shutdown. Returns what was said and what ran. */
export async function supervisedScenario(program = EXECUTABLE) {
  await using it = listening();
  const { papaya, machine } = it;
  it.job(`print("working"); if (exists("hold")) await gate("never")`);
  const flags = [
    "--working-directory",
    machine.work,
    "--approval-timeout",
    "4",
    "--poll-interval",
    "1",
  ];
  const { child, next, send, messages } = supervise(it, flags, program);
  await next("status", { phase: "listening" });
  const ask = async (text) => {
    const event = papaya.events.assign({ text });
    return {
      ...event,
      job_id: (await next("job.request", { job_id: `event-${event.id}` })).job_id,
    };
  };
  const decide = ({ job_id }, allow) => send({ type: "job.decision", job_id, allow });
  const released = ({ subject }) => until(() => !papaya.leases.on(subject));

  const approved = await ask("Approve pagc_abcdefghijklmnopqrstuvwx");
  deepStrictEqual([it.runs(), !!papaya.leases.on(approved.subject)], [[], true]);
  await decide(approved, true);
  await next("job.finished");
  await released(approved);

  for (
    const answer of [
      (event) => decide(event, false),
      (event) => decide(event, "true"),
      () => send("{"),
      () => {},
    ]
  ) {
    const event = await ask("Deny");
    await answer(event);
    await next("job.skipped");
    await released(event);
  }
  await decide(approved, true);
  await send({ type: "dance" });
  await send({ type: "hand_back", subject: "thread:1" });
  await next("error", { code: "invalid_subject" });

  it.open("hold");
  const held = await ask("Hand back");
  await decide(held, true);
  await it.ran(2);
  await send({ type: "hand_back", subject: held.subject });
  await next("hand_back.result");
  await next("job.finished");
  await released(held);
  const releases = it.endings().map(({ change }) => change);

  await ask("Shut down");
  await send({ type: "hand_back" });
  await next("hand_back.result");
  await send({ type: "shutdown" });
  const { code, stderr } = await child.finished;
  return {
    code,
    stderr,
    messages: messages(),
    releases,
    ran: it.runs(),
    allowed: [approved.id, held.id],
    root: machine.root,
  };
}
