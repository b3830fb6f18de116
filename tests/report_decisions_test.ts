import { deepStrictEqual, doesNotMatch, match, strictEqual } from "node:assert";
import { Papaya } from "../tools/local-papaya/papaya.ts";
import { eventOf } from "../src/papaya/events.ts";
import { decide } from "../src/listener/report/decide.ts";
import { verdictOf } from "../src/listener/report/verdict.ts";
import { postable } from "../src/listener/report/wording.ts";

const finish = (outcome, summary, more = {}) => ({ finish: { outcome, summary, ...more } });

/** The job's closing and last words, whether work was asked for, and what is then left to say. */
const verdicts = [
  ["a summary is posted", finish("done", "Fixed."), "Bye", true, "done: Fixed."],
  ["last words stand in for a summary", {}, "Fixed.", true, "done: Fixed."],
  ["a post of its own is word enough", { lastPost: "Fixed." }, "All done.", true, "done"],
  [
    "a summary follows an earlier post",
    { ...finish("done", "Fixed."), lastPost: "On it" },
    "",
    true,
    "done: Fixed.",
  ],
  [
    "a summary that was posted is not repeated",
    { ...finish("question", "Which  one?"), lastPost: "Hi.\nWhich one?" },
    "",
    true,
    "question",
  ],
  [
    "nor is one that the model says it posted",
    { ...finish("done", "Fixed.", { already_posted: true }), lastPost: "It works now." },
    "",
    true,
    "done",
  ],
  [
    "unless no post was seen",
    finish("done", "Fixed.", { already_posted: true }),
    "",
    true,
    "done: Fixed.",
  ],
  [
    "last words that ask are a question",
    {},
    "Two ways. Which?",
    false,
    "question: Two ways. Which?",
  ],
  [
    "after a post, only the question is news",
    { lastPost: "On it" },
    "Two ways. Which?",
    true,
    "question: Which?",
  ],
  ["in a conversation, silence is an answer", {}, "No reply needed.", false, "done"],
  ["and so is nothing to do", finish("nothing_to_do", "Just thanks."), "", false, "nothing_to_do"],
  ["and so is a post", { ...finish("done", "Answered."), lastPost: "It is 4." }, "", false, "done"],
];
for (const [behaviour, closing, lastWords, owed, expected] of verdicts) {
  Deno.test(`at a run's end, ${behaviour}`, () => {
    const { outcome, summary, unsaid } = verdictOf(closing, lastWords, owed);
    strictEqual(unsaid ? `${outcome}: ${summary}` : outcome, expected);
  });
}

const texts = [
  ["masks a token", "Use pagc_abc123", "Use pagc_***"],
  ["mentions nobody", "Ask @ana or <@U1>", "Ask @\u2060ana or <@\u2060U1>"],
  ["leaves addresses and code", "a@b.io `npm i @types/node`", "a@b.io `npm i @types/node`"],
  ["makes the job's paths relative", "See /home/a/work/src/a.ts", "See src/a.ts"],
];
for (const [behaviour, text, expected] of texts) {
  Deno.test(`postable() ${behaviour}`, () => strictEqual(postable(text, "/home/a/work"), expected));
}

const started = { what: "started" };
const ended = (closing, more = {}) => ({ what: "finished", closing, ...more });
const failed = {
  what: "failed",
  why: "failed",
  detail: "/home/a/x: quota of ana@example.com, pagc_secret",
};
const FAILED = "I could not finish this: the run failed. Reply to have me try again.";
const BRANCH = "The commits are on the branch `papaya/x`, on the machine that did the work.";
const thread = { origin: { kind: "thread", ref: "t" } };
const byAgent = { envelope: { actor: { type: "agent", id: "other" } } };

/** Tells the news of each step in turn, all on one subject. */
function story(steps, { bundled = true, oldServer = false } = {}) {
  const { events } = new Papaya({ oldServer });
  let [memory, subject] = [{}, undefined];
  return steps.flatMap(([happen, happening, ...news]) => {
    const event = eventOf(events[happen]({ subject, ...happening }));
    subject = event.subject;
    return news.flatMap((each) => {
      const decided = decide(event, each, memory, bundled);
      memory = decided.memory;
      return decided.posts;
    });
  });
}

function brief({ type, text, ...post }) {
  if (type === "status") return post.to;
  if (type === "reply") return `${post.kind ?? post.destination.to}: ${text}`;
  return [type, post.milestone ?? post.status].filter(Boolean).join(" ");
}

const stories = {
  "an assignment goes to review, with its summary and branch": [
    [["assign", {}, started, ended(finish("done", "Fixed."), { branch: "papaya/x" })]],
    ["in_progress", `work_item: Fixed.\n\n${BRANCH}`, "review"],
  ],
  "a job that has posted gets only its branch named, and only once": [
    [
      ["assign", {}, ended({ lastPost: "Fixed." }, { branch: "papaya/x" })],
      ["comment", {}, ended({ lastPost: "Yes." }, { branch: "papaya/x" })],
    ],
    [`work_item: ${BRANCH}`, "review", "review"],
  ],
  "a run with nothing to say is still seen to end": [
    [["assign", {}, ended({})]],
    ["work_item: The run ended with nothing to report.", "review"],
  ],
  "a question blocks the item until a comment answers it, and milestones follow the task": [
    [
      ["assign", thread, ended(finish("question", "Which?"))],
      ["comment", {}, started, ended(finish("nothing_to_do", "They will check."))],
      ["comment", {}, ended({}, { lastWords: "Used B." })],
    ],
    [
      ...["work_item: Which?", "blocked", "milestone blocked"],
      ...["in_progress", "milestone picked_up", "blocked"],
      ...["work_item: Used B.", "review", "milestone done"],
    ],
  ],
  "any other comment changes no status": [
    [["comment", {}, started, ended(finish("done", "It is 4."))]],
    ["work_item: It is 4."],
  ],
  "a failure puts the item back, and tells the owner too": [
    [["assign", {}, { what: "interrupted" }, failed]],
    [`work_item: ${FAILED}`, "todo", "owner"],
  ],
  "a mention is answered in its thread": [[["mention", {}, failed]], [
    `thread: ${FAILED}`,
    "owner",
  ]],
  "a declined item is put back in silence": [
    [["assign", {}, started, { what: "declined" }]],
    ["in_progress", "todo"],
  ],
  "work that went to someone else names the branch that is kept": [
    [["assign", {}, { what: "interrupted", branch: "papaya/x" }, { what: "reassigned" }]],
    [
      "work_item: This was given to someone else while my machine was away. " +
      `My work so far is kept.\n\n${BRANCH}`,
    ],
  ],
  "an instruction gets its reply, then its result": [
    [["instruct", {}, started, { what: "held", why: "busy" }, ended(finish("blocked", "No key."))]],
    [
      "milestone picked_up",
      "progress: This is waiting because the machine is busy with other work. I will go on when I can.",
      "final: No key.",
      "result failed",
    ],
  ],
  "an instruction that the job answered gets only its result": [
    [["instruct", thread, ended({ lastPost: "Here." })]],
    ["result done"],
  ],
  "an instruction from a tool is answered by a milestone": [
    [["instruct", { origin: { kind: "tool", ref: "x" } }, ended(finish("done", "Ok"))]],
    ["milestone done", "result done"],
  ],
  "an older server's instruction gets a reply with no kind": [
    [["instruct", {}, started, ended(finish("done", "Ok"))]],
    ["dm: Ok", "result done"],
    { oldServer: true },
  ],
  "a command that succeeds is not spoken for": [
    [["assign", {}, started, ended({}, { lastWords: "secret output?", branch: "papaya/x" })]],
    [],
    { bundled: false },
  ],
  "a command that asked has its item unblocked by the answer": [
    [["assign", {}, started, ended(finish("question", "Which?"))], [
      "comment",
      {},
      started,
      ended({}),
    ]],
    ["work_item: Which?", "blocked", "in_progress", "review"],
    { bundled: false },
  ],
  "a command's instruction is closed": [
    [["instruct", {}, ended({}, { lastWords: "secret output" })]],
    ["final: This is finished.", "result done"],
    { bundled: false },
  ],
  "three posts to another agent are the last, until a person speaks": [
    ["1", "2", "3", "4", "5"].map((
      n,
    ) => ["dm", n === "5" ? {} : byAgent, ended(finish("done", n))]),
    ["dm: 1", "dm: 2", "dm: 3", "owner", "dm: 5"],
  ],
};
for (const [behaviour, [steps, expected, options]] of Object.entries(stories)) {
  Deno.test(behaviour, () => deepStrictEqual(story(steps, options).map(brief), expected));
}

Deno.test("a fault's details reach the owner alone, under one key however many jobs meet it", () => {
  const posts = ["assign", "instruct", "dm"].flatMap((happen) => story([[happen, thread, failed]]));
  const { true: owner, false: others } = Object.groupBy(posts, ({ type }) => type === "owner");
  doesNotMatch(JSON.stringify(others), /home|example\.com/);
  doesNotMatch(JSON.stringify(owner), /secret/);
  match(owner[0].text, /ACME-1[^]*> \/home\/a\/x[^]*papaya-agent logs/);
  deepStrictEqual([owner.length, new Set(owner.map(({ key }) => key)).size], [3, 1]);
});
