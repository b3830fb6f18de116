import { UserError } from "../../../lib/errors.ts";
import { expandPath } from "../../../lib/platform.ts";
import { oneLine } from "../../../lib/text.ts";
import { listenFlags } from "../../../listener/flags.ts";
import { defineCommand } from "../../command.ts";

const load = (): Promise<typeof import("../../../service/service.entry.ts")> =>
  import("../../../service/service.entry.ts");

const name = { value: "NAME", help: "Which service, when there are several (default)" } as const;

/** The flags of `listen` that end it early, need a parent, or would apply again at every restart. */
const ONE_OFF = {
  once: false,
  dryRun: false,
  replay: undefined,
  explainMatch: undefined,
  fromEvent: undefined,
  supervised: false,
  approvalTimeout: undefined,
};
const lastingFlags = Object.fromEntries(
  Object.entries(listenFlags).filter(([key]) => !(key in ONE_OFF)),
) as Omit<typeof listenFlags, keyof typeof ONE_OFF>;

export const serviceInstall = defineCommand({
  name: "service install",
  summary: "Keep a listener running, under systemd or launchd",
  details: "It takes the flags of listen, and remembers this folder, agent and PATH.\n" +
    "Run it again to change them.",
  examples: [
    "service install --max-concurrent 3",
    "service install --name codex --harness codex",
    "service install --print",
  ],
  flags: { name, print: { help: "Show the service's file, and install nothing" }, ...lastingFlags },

  async run({ name, print, ...flags }, world) {
    const { install, serviceName } = await load();
    await install(serviceName(name), { ...flags, ...ONE_OFF }, { print }, world);
  },
});

export const serviceRun = defineCommand({
  name: "service run",
  summary: "What the service runs: listen, which gives up when a restart cannot help",
  examples: ["service run --started-in /srv/project"],
  flags: {
    name,
    startedIn: { value: "DIR", help: "Act as listen would in this folder" },
    ...lastingFlags,
  },
  ownsSignals: true,

  async run({ name, startedIn = ".", ...flags }, world) {
    const { run, serviceName } = await load();
    const cwd = expandPath(startedIn, world);
    return await run(serviceName(name), { ...flags, ...ONE_OFF }, { ...world, cwd });
  },
});

export const serviceUninstall = defineCommand({
  name: "service uninstall",
  summary: "Stop the service and remove it",
  details: "Running jobs are stopped, and their events wait for the next listener.",
  examples: ["service uninstall", "service uninstall --name codex"],
  flags: { name },

  async run(flags, world) {
    const { installedServices, removeServices, serviceName } = await load();
    const [wanted, installed] = [serviceName(flags.name), installedServices(world)];
    if (installed.length === 0) return world.stdout.line("No service is installed.");
    requireAmong(installed, wanted);
    const [file] = await removeServices(world, [wanted]);
    world.stdout.line(`Stopped the service and removed ${file}`);
  },
});

export const serviceStatus = defineCommand({
  name: "service status",
  summary: "Show whether each service is running, and why not",
  details: "It exits 1 if none is installed, or one is not running.",
  examples: ["service status", "service status --json"],
  flags: { name: { ...name, help: "Only this service" }, json: { help: "Print a JSON array" } },

  async run({ name, json }, world) {
    const { installedServices, serviceReport } = await load();
    const installed = installedServices(world);
    if (name !== undefined && installed.length) requireAmong(installed, name);
    const chosen = installed.filter((each) => each === (name ?? each));
    const reports = await Promise.all(chosen.map((each) => serviceReport(each, world)));
    const lines = reports.flatMap((report) => [
      `${report.name}: ${
        report.running ? `running, pid ${report.pid}` : `not running (${report.state})`
      }`,
      ...report.stopped_because ? [`  Why:   ${oneLine(report.stopped_because)}`] : [],
      ...report.running ? [] : [`  Start: ${report.restart_command}`],
      `  File:  ${report.file}`,
      `  Log:   ${report.log_command}`,
    ]);
    const none = ["No service is installed. Run papaya-agent service install"];
    world.stdout.lines(json ? [JSON.stringify(reports)] : lines.length ? lines : none);
    return reports.length && reports.every(({ running }) => running) ? 0 : 1;
  },
});

function requireAmong(installed: string[], name: string): void {
  if (installed.includes(name)) return;
  throw new UserError(`No service is named "${name}".`, {
    hint: `Give --name one of: ${installed.join(", ")}.`,
  });
}
