import { sleep, systemClock } from "../lib/clock.ts";
import type { Env } from "../lib/env.ts";
import { join } from "../lib/paths.ts";
import { userHome } from "../lib/platform.ts";
import { control, DEFAULT_NAME, type ServiceManager } from "./manager.ts";

const STOP_SECONDS = 60;
/** `launchctl`'s statuses for "no such process", "stop in progress" and "no such service". */
const [NOT_LOADED, IN_PROGRESS, NOT_FOUND] = [3, 36, 113];

const labelOf = (name: string): string =>
  name === DEFAULT_NAME ? "ai.trypapaya.agent" : `ai.trypapaya.agent.${name}`;
const domain = (): string => `gui/${Deno.uid()}`;
const targetOf = (name: string): string => `${domain()}/${labelOf(name)}`;

function plist(value: unknown, indent = ""): string {
  const escaped = (text: string): string =>
    text.replace(/[&<>\r]/g, (mark) => `&#${mark.charCodeAt(0)};`);
  if (typeof value === "string") return `${indent}<string>${escaped(value)}</string>`;
  if (typeof value === "number") return `${indent}<integer>${value}</integer>`;
  if (typeof value === "boolean") return `${indent}<${value}/>`;
  const inner = `${indent}  `;
  const [tag, members] = Array.isArray(value)
    ? ["array", value.map((member) => plist(member, inner))]
    : [
      "dict",
      Object.entries(value as object)
        .map(([key, member]) => `${inner}<key>${escaped(key)}</key>\n${plist(member, inner)}`),
    ];
  return [`${indent}<${tag}>`, ...members, `${indent}</${tag}>`].join("\n");
}

/** What launchd says of the service, or `undefined` if it is not loaded. */
async function description(name: string, env: Env): Promise<string | undefined> {
  const { exitCode, stdout } = await control(["launchctl", "print", targetOf(name)], env, [
    0,
    NOT_FOUND,
  ]);
  return exitCode === 0 ? stdout : undefined;
}

export const launchd: ServiceManager = {
  // launchd can tell only success from failure.
  giveUpStatus: 0,
  lifetime: "It runs while you are logged in.",
  folder: (env) => join(userHome(env), "Library", "LaunchAgents"),
  fileName: (name) => `${labelOf(name)}.plist`,
  filePattern: /^ai\.trypapaya\.agent(?:\.([a-z0-9-]+))?\.plist$/,

  render: ({ name, argv, env, logFile }) =>
    [
      '<?xml version="1.0" encoding="UTF-8"?>',
      '<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">',
      '<plist version="1.0">',
      plist({
        Label: labelOf(name),
        ProgramArguments: argv,
        EnvironmentVariables: env,
        RunAtLoad: true,
        KeepAlive: { SuccessfulExit: false },
        ThrottleInterval: 10,
        ExitTimeOut: STOP_SECONDS,
        // Otherwise launchd throttles the jobs' builds and tests.
        ProcessType: "Interactive",
        StandardOutPath: logFile,
        StandardErrorPath: logFile,
      }),
      "</plist>",
      "",
    ].join("\n"),

  async start(name, env) {
    await this.stop(name, env);
    await control(["launchctl", "enable", targetOf(name)], env);
    const file = join(this.folder(env), this.fileName(name));
    await control(["launchctl", "bootstrap", domain(), file], env);
  },

  async stop(name, env) {
    const fine = [0, NOT_LOADED, IN_PROGRESS, NOT_FOUND];
    await control(["launchctl", "bootout", targetOf(name)], env, fine);
    // bootout returns before the process has gone, and until then the label cannot be used again.
    const deadline = systemClock.now() + (STOP_SECONDS + 5) * 1000;
    while (await description(name, env) !== undefined && systemClock.now() < deadline) {
      await sleep(systemClock, 200);
    }
  },

  async state(name, env) {
    const text = await description(name, env) ?? "";
    return {
      pid: Number(/^\s*pid = (\d+)/m.exec(text)?.[1]) || undefined,
      detail: /^\s*state = (.+)/m.exec(text)?.[1] ?? "not loaded",
    };
  },

  restartCommand: (name) => ["launchctl", "kickstart", "-k", targetOf(name)],
  logCommand: (_name, logFile) => ["tail", "-f", logFile],
};
