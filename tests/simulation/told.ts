/** Every question, final fault and cancel reaches a person once, and nothing private does. */

import { ok } from "node:assert";
import { PRIVATE } from "./jobs.ts";

const WORDS = {
  final_fault: /^I could not finish this: the run (failed|stopped making progress|kept failing)/,
  cancel: /^I could not finish this: the run was cancelled/,
  question: /^Which one/,
};

export function allPosted({ machines }) {
  return machines.every(({ ledger }) => ledger.number("SELECT count(*) FROM outbox") === 0);
}

/** `ran` has the ids of the dispatched jobs that were started. */
export function checkTold({ papaya }, work, ran) {
  const shown = papaya.seen.all.filter(({ what }) => what !== "owner_dm");
  for (const { text } of shown) {
    ok(!text.includes(PRIVATE), `reports: people were shown "${text}"`);
    ok(!/@\w/.test(text), `reports: "${text}" mentions somebody`);
  }

  for (const [subject, items] of Map.groupBy(work, (item) => item.subject)) {
    const endings = items.flatMap(({ endings }) => endings);
    const instruction = papaya.instructions.on(subject);
    const place = instruction ? `dm:${instruction.id}` : subject;
    for (const [kind, words] of Object.entries(WORDS)) {
      const happened = endings.filter((ending) => ending.kind === kind).length;
      const told = shown.filter((each) => each.subject === place && words.test(each.text)).length;
      // A DM cannot be read back, so it is sent at most once, and the result has the same words.
      const inResult = instruction &&
        (words.test(instruction.result?.result_summary) || !heldAll(papaya, subject));
      const what = `${happened} of ${kind} on ${subject}, told ${told} times`;
      ok(told === happened || inResult && told < happened, `reports: ${what}`);
    }
    if (instruction && endings.length && heldAll(papaya, subject)) {
      ok(instruction.result, `reports: ${subject} was released with no result`);
    }
  }

  for (const { fields: { id }, status, results } of papaya.jobs.all) {
    const different = new Set(results.map((result) => JSON.stringify(result))).size;
    ok(
      !ran.has(id) || status === "completed" && different === 1,
      `reports: ${id} has ${different} results`,
    );
  }
}

/** Whether each lease on the subject lasted until its holder let go. A result needs one. */
function heldAll({ leases }, subject) {
  return leases.history.every((each) =>
    each.subject !== subject || !["expired", "human"].includes(each.change)
  );
}
