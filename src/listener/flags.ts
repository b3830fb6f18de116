import { runnerChoices } from "../hosts/registry.ts";
import type { FlagValues } from "../lib/flags.ts";

/** The flags of `listen`, which `service install` takes too. */
export const listenFlags = {
  harness: {
    ...runnerChoices,
    help: "The coding agent to run, and whose connection to use (claude-code)",
  },
  run: { value: "COMMAND", help: "Run this instead; {prompt} is replaced with the instruction" },
  agent: { value: "REF", help: "Listen as this agent (the one that connect chose)" },
  workingDirectory: { value: "DIR", help: "Where jobs run, as a full path (the current folder)" },
  repo: {
    value: "DIR",
    repeatable: true,
    help: "A repository that subjects can be for, in place of one folder; repeatable",
  },
  maxConcurrent: { value: "N", number: "count", help: "Subjects worked on at once (1)" },
  maxInstructions: { value: "N", number: "count", help: "Instructions worked on beside them (2)" },
  worktrees: { help: "Give each subject a git worktree, even with --run and one slot" },
  noWorktrees: { help: "Run jobs in the working directory itself, among your own edits" },
  worktreeSetup: { value: "COMMAND", help: "Run this in each new worktree, outside the sandbox" },
  deliver: {
    choices: ["branch", "push", "pr"],
    help: "Leave finished work on a branch here, push it, or open a pull request too (branch)",
  },
  base: { value: "BRANCH", help: "With push or pr, start from this branch (the remote's default)" },
  allowCiChanges: { help: "With push or pr, also push commits that change CI's definitions" },
  allowHost: {
    value: "HOST",
    repeatable: true,
    help: "Let a job's shell reach this host; repeatable",
  },
  allowPort: {
    value: "N",
    repeatable: true,
    help: "Let a job's shell reach this port of this machine; repeatable",
  },
  allowRead: {
    value: "DIR",
    repeatable: true,
    help: "Let a job read this folder or file too; repeatable",
  },
  allowWrite: {
    value: "DIR",
    repeatable: true,
    help: "Let a job's shell write in this folder too; repeatable",
  },
  allowEnv: {
    value: "NAME",
    repeatable: true,
    help: "Give a job's shell this variable too; repeatable",
  },
  allowMcp: {
    value: "NAME",
    repeatable: true,
    help: "Give a job this MCP server from your own settings; repeatable",
  },
  noSandbox: { help: "Run the coding agent without its sandbox" },
  allowFrom: {
    value: "ID",
    repeatable: true,
    help: "Take work only from the person with this id; repeatable",
  },
  match: {
    value: "REGEX",
    repeatable: true,
    help: "Take only events that match; repeatable, and all must",
  },
  exclude: { value: "REGEX", repeatable: true, help: "Never take events that match; repeatable" },
  timeout: { value: "SECONDS", number: "seconds", help: "Stop a job that has run this long" },
  maxCost: { value: "USD", number: "amount", help: "Stop a job that has cost this much" },
  maxEventAge: {
    value: "SECONDS",
    number: "seconds",
    help: "Skip mentions and messages older than this; 0 never does (720)",
  },
  pollInterval: { value: "SECONDS", number: "seconds", help: "Time between pulls (20)" },
  runtimeKind: { value: "KIND", help: "The label that Papaya shows (the harness, or custom)" },
  resume: { help: "Tell Papaya that this runtime can resume a session" },
  handBackOnShutdown: { help: "Give up this machine's work items when stopping" },
  supervised: { help: "Let a parent program approve each job, in JSON lines on stdio" },
  approvalTimeout: {
    value: "SECONDS",
    number: "seconds",
    help: "With --supervised, deny a job after this long (120)",
  },
  fromEvent: { value: "ID", number: "count", help: "Read the stream again from this event on" },
  once: { help: "Work on what is waiting, then exit" },
  dryRun: { help: "Show what would run and why, and change nothing" },
  replay: { value: "FILE", help: "Run a saved envelope here, with no lease" },
  explainMatch: { value: "FILE", help: "Show how the patterns judge a saved envelope" },
} as const;

export type ListenFlags = FlagValues<typeof listenFlags>;
