/** What a simulated job does: how long it takes, how it ends, and what it shows meanwhile. */

/** Stands for a host's words and local paths, which people must never be shown. */
export const PRIVATE = "/home/private";

const failure = (kind, fault, more) => ({
  cause: { kind, fault },
  exitCode: 1,
  summary: `It broke in ${PRIVATE}`,
  ...more,
});
const said = (kind, outcome, summary) => ({
  cause: { kind },
  exitCode: 0,
  summary,
  progressed: true,
  closing: { finish: { outcome, summary } },
});

/** A job with no `ms` stalls. */
export function planOf({ jobId }, { world, limitedUntil }) {
  const { random, time, long } = world;
  if (time.now < limitedUntil) return { ms: 20, result: failure("passing_fault", "usage_limit") };
  const ms = random.pick([20, 20, 2000, 2000, 15_000, 30_000, 100_000, ...long ? [800_000] : []]);
  const roll = random();
  if (roll < 0.04) return {};
  const result = roll < 0.1
    ? { cause: { kind: "not_ours" }, exitCode: 0, summary: "Wrong repository" }
    : roll < 0.18
    ? said("question", "question", `Which one for ${jobId}, @ana?`)
    : roll < 0.26
    ? failure("final_fault", "failed")
    : roll < 0.38
    ? failure("passing_fault", "capacity", { progressed: random() < 0.5 })
    : said("done", "done", `Did ${jobId}.`);
  return { ms, result };
}

export function startJob(spec, machine, process) {
  const { checker, random, time } = machine.world;
  const { promise: result, resolve } = Promise.withResolvers();
  const { event, leaseId: sessionId } = spec.input;
  const plan = planOf(spec, machine);
  const job = { spec, event, sessionId, machine, stalls: !plan.ms, startedAt: time.now };
  const unread = new Set();
  const end = (ending) => {
    if (!machine.jobs.delete(job) || process.dead) return;
    checker.ended(job, ending);
    for (const answer of unread) answer(false);
    resolve(ending);
  };
  job.kill = () => end({ cause: { kind: "stopped", reason: job.stopReason }, exitCode: 143 });
  checker.starting(job);
  machine.jobs.add(job);
  spec.onProcess?.(1);

  const cancel = plan.ms && machine.after(plan.ms, () => end(plan.result));
  return {
    result,
    stop(reason) {
      if (job.stopReason) return;
      job.stopReason = reason;
      if (cancel) cancel();
      machine.after(random.pick([1, spec.deadline?.graceMs ?? 5000]), job.kill);
    },
    takesMessages: true,
    send: (text) =>
      new Promise((answer) => {
        if (!machine.jobs.has(job)) return answer(false);
        unread.add(answer);
        // The model reads it at its next step, if it has one.
        machine.after(random.pick([5, 3000, 40_000]), () => {
          if (!machine.jobs.has(job)) return;
          checker.received(job, text);
          answer(true);
        }, process);
      }),
    pulse: () => ({ beat: job.stalls ? 0 : time.now }),
  };
}
