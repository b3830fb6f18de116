/** The commands that act on a job, or on the listener. @module */

import { readAgents } from "../../../agent/connection.ts";
import { agentByRef } from "../../../agent/agents.ts";
import { connectionsOf } from "../../../agent/stored_connections.ts";
import { homeOf } from "../../../home/home.ts";
import { nameOf } from "../../../jobs/job.ts";
import { usageError, UserError } from "../../../lib/errors.ts";
import { exists } from "../../../lib/files.ts";
import { printable } from "../../../lib/text.ts";
import { type Command, defineCommand } from "../../command.ts";

export const JOB = "JOB is an item's key such as ACME-88, a job's id, or the start of its subject.";
const NEXT_START = "No listener is running, so this takes effect when one starts.";

const ledgers = () => import("../../../listener/ledgers.entry.ts");

export function required(operand: string | undefined, what: string, command: string): string {
  if (operand?.trim()) return operand;
  throw usageError(`${what} is missing.`, `See papaya-agent jobs ${command} --help`);
}

const cancel = defineCommand({
  name: "jobs cancel",
  summary: "Stop a running or waiting job for good, and keep its work",
  details: `${JOB}\nThe person who asked for it is told.`,
  examples: ["jobs cancel ACME-88"],
  operands: "JOB",
  flags: {},

  async run(_flags, world, [named]) {
    const { ask, findJob } = await ledgers();
    const job = findJob(homeOf(world), required(named, "The job", "cancel"));
    const answer = job.state !== "ended" &&
      await ask(job.ledgerPath, { do: "cancel", jobId: job.jobId }, world);
    if (answer === "no_listener") return world.stdout.line(NEXT_START);
    if (answer === "done") return world.stdout.line(`Cancelled ${nameOf(job)}. Its work is kept.`);
    throw new UserError(`${nameOf(job)} has already ended.`, { hint: "See papaya-agent jobs" });
  },
});

const retry = defineCommand({
  name: "jobs retry",
  summary: "Run a failed, cancelled or given-up job again",
  details: `${JOB}\nA job that is waiting for its next try gets it now.`,
  examples: ["jobs retry ACME-88"],
  operands: "JOB",
  flags: {},

  async run(_flags, world, [named]) {
    const { ask, findJob } = await ledgers();
    const job = findJob(homeOf(world), required(named, "The job", "retry"));
    const isDone = job.state === "ended" && ["succeeded", "asked"].includes(job.run!.outcome!);
    const answer = !isDone && await ask(job.ledgerPath, { do: "retry", jobId: job.jobId }, world);
    if (answer === "no_listener") return world.stdout.line(NEXT_START);
    if (answer === "done") return world.stdout.line(`${nameOf(job)} will run again.`);
    const why = job.state === "running"
      ? "is running"
      : isDone
      ? "did not fail"
      : job.subject.startsWith("instruction:")
      ? "is an instruction, which Papaya closes when it ends"
      : "is no longer kept";
    throw new UserError(`${nameOf(job)} ${why}.`, {
      hint: "To give it more to do, write to the agent in Papaya.",
    });
  },
});

const tell = defineCommand({
  name: "jobs tell",
  summary: "Say something to a running job",
  details: `${JOB}\nThe model reads it at its next step, and this command waits for that.`,
  examples: ["jobs tell ACME-88 'Leave the schema alone'"],
  operands: "JOB TEXT",
  flags: {},

  async run(_flags, world, [named, said]) {
    const { ask, findJob } = await ledgers();
    const job = findJob(homeOf(world), required(named, "The job", "tell"));
    const text = printable(required(said, "The text", "tell"));
    const answer = job.state === "running" &&
      await ask(job.ledgerPath, { do: "tell", jobId: job.jobId, text }, world);
    if (answer === "done") return world.stdout.line(`${nameOf(job)} has read it.`);
    const why = answer === "unsupported"
      ? "runs a command of your own, which takes no messages"
      : answer
      ? "ended before it read that"
      : "is not running";
    throw new UserError(`${nameOf(job)} ${why}.`, {
      hint: "A comment in Papaya will start its next run.",
    });
  },
});

const open = defineCommand({
  name: "jobs open",
  summary: "Take over a job's conversation in this terminal",
  details: `${JOB}\nIt opens in the job's worktree and sandbox. A running job is stopped first,\n` +
    "and goes on when you leave. Until then the listener keeps its lease.",
  examples: ["jobs open ACME-88"],
  operands: "JOB",
  flags: {},
  ownsSignals: true,

  async run(_flags, world, [named]) {
    const { openJob } = await import("../../../listener/listen.entry.ts");
    return await openJob(required(named, "The job", "open"), homeOf(world), world);
  },
});

function pausing(name: "pause" | "resume", summary: string, details: string): Command {
  return defineCommand({
    name,
    summary,
    details,
    examples: [name, `${name} --agent scout`],
    flags: { agent: { value: "REF", help: "Only this agent's listeners (all)" } },

    async run({ agent: ref }, world) {
      const { ledgerPath, setPaused } = await ledgers();
      const home = homeOf(world);
      const { config, agents } = readAgents(home);
      const lines = (ref === undefined ? agents : [agentByRef(agents, ref)]).flatMap((agent) => {
        const changed = connectionsOf(config, agent).map(({ id }) => ledgerPath(home, id))
          .filter(exists).map((path) => setPaused(path, name === "pause", world));
        if (!changed.length) return [];
        const state = name === "pause" ? "paused. Running jobs will finish" : "taking work";
        return [`@${agent.ref} is ${changed.includes(true) ? "now" : "already"} ${state}.`];
      });
      if (lines.length) return world.stdout.lines(lines);
      throw new UserError("No listener has run on this machine.", {
        hint: "Run papaya-agent listen",
      });
    },
  });
}

export const controlCommands: readonly Command[] = [
  cancel,
  retry,
  tell,
  open,
  pausing(
    "pause",
    "Stop taking work, until resume",
    "Papaya sends new work elsewhere, and work that this machine has stays its own.\n" +
      "A pause outlasts a restart.",
  ),
  pausing(
    "resume",
    "Take work again after pause",
    "Work that has waited runs first. It also ends the pause that follows a fault.",
  ),
];
