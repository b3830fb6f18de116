import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import * as fc from "fast-check";
import { length } from "../lib/text.ts";
import { eventOf } from "../papaya/events.ts";
import { fillTemplate } from "./command/template.ts";
import { jobPrompt } from "./prompt.ts";

const CLOSING = [
  "If this event is not yours to act on (wrong repository, wrong machine, out of scope), exit with status 75 and do nothing else.",
  "Before you finish: propose durable learnings (propose_memory for the workspace or people, save_agent_memory for yourself) and leave a short closing comment on the subject.",
  "The full envelope is at $PAPAYA_EVENT_FILE.",
];

const event = (text, display_name = "Sam") =>
  eventOf({
    id: 1,
    kind: "dm.received",
    subject: "dm:1",
    actor: { display_name },
    payload: { text, conversation_id: "1" },
  });

Deno.test("a prompt keeps its limit and closing lines, and quotes all of the message", async () => {
  const of = (...units) =>
    fc.string({ unit: fc.constantFrom(...units), maxLength: 2500, size: "max" });
  const theirs = of("Ж", "😀", "\n", "\r", "\u2028");
  const property = fc.property(theirs, theirs, of("g", " "), (text, name, guidance) => {
    const prompt = jobPrompt(event(`Ж${text}`, name), guidance);
    const lines = prompt.split(/\r|\n|\u2028/);
    ok(length(prompt) <= 2000 && prompt.isWellFormed());
    deepStrictEqual(lines.slice(-3), CLOSING);
    ok(lines.some((line) => line.startsWith("> Ж")));
    for (const line of lines) if (/Ж|😀/u.test(line)) match(line, /^(> |From: ")/);
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

Deno.test("a model is told how to ask, decline and finish, and where the envelope is", () => {
  const prompt = jobPrompt(event("Hi"), "", { eventFile: "/scratch/event.json" });
  match(prompt, /call papaya_finish with the question and stop: the answer will resume/);
  match(prompt, /End by calling papaya_finish/);
  match(prompt, /call papaya_decline[^]*is at \/scratch\/event\.json\.$/);
});

Deno.test("a model is told which item a note is about, and to read that", () => {
  const payload = {
    note: "Today, please",
    work_item: { short_id: "ACME-7", title: "Fix\ntotals" },
  };
  const assigned = eventOf({ id: 1, kind: "work_item.assigned", subject: "work_item:1", payload });
  match(
    jobPrompt(assigned, "", { eventFile: "/event.json" }),
    /^Work item: "ACME-7 Fix totals"$[^]*^> Today, please\nRead the item's description/m,
  );
});

Deno.test("a model is told that it resumes, and is promised no post that cannot be made", () => {
  const proposal = eventOf({ id: 1, kind: "approval.waiting", subject: "proposal:1" });
  const prompt = jobPrompt(proposal, "", { eventFile: "/event.json", resumed: true });
  match(prompt, /was cut short[^]*leave a short closing comment/);
  ok(!prompt.includes("papaya_finish"));
});

Deno.test("a template is filled in one pass, and text never becomes a flag", () => {
  const values = { prompt: "--evil {job_id} $&", job_id: "j" };
  deepStrictEqual(
    fillTemplate(["run", "{prompt}", "--id={job_id}", "{work_item_id}", "{x}"], values),
    {
      argv: ["run", " --evil {job_id} $&", "--id=j", "", "{x}"],
      stdin: undefined,
    },
  );
  strictEqual(fillTemplate(["run"], values).stdin, values.prompt);
});
