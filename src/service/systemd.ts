import { type Env, variable } from "../lib/env.ts";
import { isAbsolute, join } from "../lib/paths.ts";
import { userHome } from "../lib/platform.ts";
import { control, DEFAULT_NAME, type Service, type ServiceManager } from "./manager.ts";

/** `EX_CONFIG`, which systemd shows by that name. */
const GIVE_UP = 78;
/** `systemctl`'s status for a unit that the manager does not know. */
const NOT_LOADED = 5;

const unitOf = (name: string): string =>
  name === DEFAULT_NAME ? "papaya-agent.service" : `papaya-agent-${name}.service`;

const systemctl = (env: Env, ...args: string[]): ReturnType<typeof control> =>
  control(["systemctl", "--user", ...args], env);

/** One word of a setting. `%` would start a specifier even inside quotes. */
function word(text: string): string {
  if (/^[\w@+=:,./-]+$/.test(text)) return text;
  const escaped = text.replace(/["\\]/g, "\\$&").replaceAll("%", "%%")
    // deno-lint-ignore no-control-regex
    .replace(/[\x00-\x1f\x7f]/g, (c) => `\\x${c.charCodeAt(0).toString(16).padStart(2, "0")}`);
  return `"${escaped}"`;
}

function commandLine(argv: readonly string[]): string {
  // systemd takes these characters in an argument, but not in the program's own path.
  const words = /["'\\$]/.test(argv[0] ?? "") ? ["/usr/bin/env", ...argv] : argv;
  return words.map((text) => word(text.replaceAll("$", "$$$$"))).join(" ");
}

export function unitText({ name, argv, env }: Service): string {
  return [
    "# Written by papaya-agent service install, which replaces it when run again.",
    "[Unit]",
    `Description=Papaya listener (${name})`,
    "StartLimitIntervalSec=0",
    "",
    "[Service]",
    `ExecStart=${commandLine(argv)}`,
    ...Object.entries(env).map(([key, value]) => `Environment=${word(`${key}=${value}`)}`),
    "Restart=on-failure",
    "RestartSec=10",
    "# This status means that only a person can help, as with a damaged config.",
    `RestartPreventExitStatus=${GIVE_UP}`,
    "# The listener stops its jobs itself, so that it can give their subjects back.",
    "KillMode=mixed",
    "TimeoutStopSec=60",
    "OOMPolicy=continue",
    "",
    "[Install]",
    "WantedBy=default.target",
    "",
  ].join("\n");
}

export const systemd: ServiceManager = {
  giveUpStatus: GIVE_UP,
  folders: (env) =>
    [variable(env, "XDG_CONFIG_HOME") ?? "", join(userHome(env), ".config")]
      .filter(isAbsolute).map((folder) => join(folder, "systemd", "user")),
  fileName: unitOf,
  filePattern: /^papaya-agent(?:-([a-z0-9-]+))?\.service$/,
  closedFolders: () => [],

  define: (service) =>
    Promise.resolve({
      text: unitText(service),
      lifetime: "It runs while you are logged in. To run it from boot on: loginctl enable-linger",
    }),

  async start({ name, file }, env) {
    await systemctl(env, "daemon-reload");
    // The manager has variables of its own, and may look in another folder. Given a path, it links.
    await systemctl(env, "enable", unitOf(name)).catch(() => systemctl(env, "enable", file));
    await systemctl(env, "restart", unitOf(name));
  },

  async stop(name, env) {
    // First, since disabling a linked unit makes the manager forget how it is to be stopped.
    const stopped = await control(["systemctl", "--user", "stop", unitOf(name)], env, [
      0,
      NOT_LOADED,
    ]);
    if (stopped.exitCode === NOT_LOADED) return;
    await systemctl(env, "disable", unitOf(name));
    // A failed unit would stay listed after its file has gone. Any other is refused, with 1.
    await control(["systemctl", "--user", "reset-failed", unitOf(name)], env, [0, 1]);
  },

  async state({ name }, env) {
    const properties = "--property=ActiveState,SubState,MainPID";
    const { stdout } = await systemctl(env, "show", properties, unitOf(name));
    const value = (key: string): string => new RegExp(`^${key}=(.*)`, "m").exec(stdout)?.[1] ?? "";
    return {
      pid: Number(value("MainPID")) || undefined,
      detail: [...new Set([value("ActiveState"), value("SubState")])].join(", "),
      restartCommand: ["systemctl", "--user", "restart", unitOf(name)],
    };
  },

  logCommand: (name) => ["journalctl", "--user-unit", unitOf(name), "--follow"],
};
