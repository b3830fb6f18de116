import { sleep, systemClock } from "../lib/clock.ts";
import type { Env } from "../lib/env.ts";
import { readText } from "../lib/files.ts";
import { join } from "../lib/paths.ts";
import { userHome } from "../lib/platform.ts";
import { control, DEFAULT_NAME, type Service, type ServiceManager } from "./manager.ts";

const STOP_SECONDS = 60;
/** `launchctl`'s statuses for "no such process" and "stop in progress". */
const [NOT_LOADED, IN_PROGRESS] = [3, 36];
/** Its statuses for "no such domain", "no such service" and "not in this domain". */
const MISSING = [112, 113, 125];
/** macOS asks before a program reads these, and a service has nobody to ask. */
const PROTECTED = [
  "Desktop",
  "Documents",
  "Downloads",
  "Library/Mobile Documents",
  "Library/CloudStorage",
];

const labelOf = (name: string): string =>
  name === DEFAULT_NAME ? "ai.trypapaya.agent" : `ai.trypapaya.agent.${name}`;

/** A user has the first domain only during a desktop login, and the second after any login. */
const [DESKTOP, BACKGROUND] = ["gui", "user"].map((kind) => `${kind}/${Deno.uid()}`) as [
  string,
  string,
];
/** Without this key, an agent can be loaded only into the desktop's domain. */
const SESSION_KEY = "LimitLoadToSessionType";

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

export function agentText({ name, argv, env, logFile }: Service, hasDesktop: boolean): string {
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    '<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">',
    '<plist version="1.0">',
    plist({
      Label: labelOf(name),
      ProgramArguments: argv,
      EnvironmentVariables: env,
      // Only one kind of session, or a later desktop login would start a second listener.
      ...!hasDesktop && { [SESSION_KEY]: "Background" },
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
  ].join("\n");
}

function domainOf(file: string): string {
  return readText(file)?.includes(`<key>${SESSION_KEY}</key>`) ? BACKGROUND : DESKTOP;
}

/** What launchd says of a domain or a service, or `undefined` if it has no such thing. */
async function description(target: string, env: Env): Promise<string | undefined> {
  const { exitCode, stdout } = await control(["launchctl", "print", target], env, [0, ...MISSING]);
  return exitCode === 0 ? stdout : undefined;
}

export const launchd: ServiceManager = {
  // launchd can tell only success from failure.
  giveUpStatus: 0,
  folders: (env) => [join(userHome(env), "Library", "LaunchAgents")],
  fileName: (name) => `${labelOf(name)}.plist`,
  filePattern: /^ai\.trypapaya\.agent(?:\.([a-z0-9-]+))?\.plist$/,
  closedFolders: (env) => PROTECTED.map((folder) => join(userHome(env), folder)),

  async define(service, env) {
    const hasDesktop = await description(DESKTOP, env) !== undefined;
    return {
      text: agentText(service, hasDesktop),
      lifetime: hasDesktop
        ? "It runs while you are logged in."
        : "You have no desktop login, so it runs in the background, without your Keychain. " +
          "After a reboot, log in and see papaya-agent service status.",
    };
  },

  async start({ name, file }, env) {
    await this.stop(name, env);
    const domain = domainOf(file);
    await control(["launchctl", "enable", `${domain}/${labelOf(name)}`], env);
    await control(["launchctl", "bootstrap", domain, file], env);
  },

  async stop(name, env) {
    const deadline = systemClock.now() + (STOP_SECONDS + 5) * 1000;
    for (const target of [DESKTOP, BACKGROUND].map((domain) => `${domain}/${labelOf(name)}`)) {
      if (await description(target, env) === undefined) continue;
      await control(["launchctl", "bootout", target], env, [
        0,
        NOT_LOADED,
        IN_PROGRESS,
        ...MISSING,
      ]);
      // bootout returns before the process has gone, and until then the label cannot be used again.
      while (await description(target, env) !== undefined && systemClock.now() < deadline) {
        await sleep(systemClock, 200);
      }
    }
  },

  async state({ name, file }, env) {
    const domain = domainOf(file);
    const target = `${domain}/${labelOf(name)}`;
    const text = await description(target, env) ?? "";
    return {
      pid: Number(/^\s*pid = (\d+)/m.exec(text)?.[1]) || undefined,
      detail: /^\s*state = (.+)/m.exec(text)?.[1] ?? "not loaded",
      restartCommand: [
        "launchctl",
        ...text ? ["kickstart", "-k", target] : ["bootstrap", domain, file],
      ],
    };
  },

  logCommand: (_name, logFile) => ["tail", "-f", logFile],
};
