/**
 * Runs a Windows command under Wine, in a copy of this checkout at `C:\repo`.
 *
 * Each run has a drive in memory, a network with only loopback and a process table of its own. So
 * runs do not disturb each other, and nothing outlives one.
 *
 * @module
 */

import { basename, join } from "pathe";
import { ROOT } from "../build.ts";
import { once, run, systemProgram } from "../peers/install.ts";
import { windowsClaudeCode } from "../peers/mod.ts";
import { windowsDeno, windowsModules, wineRoot } from "../peers/windows.ts";

const PREFIX = "/tmp/prefix";
const DRIVE = `${PREFIX}/drive_c`;

const VARIABLES = {
  PATH: "/usr/lib/wine:/usr/bin",
  HOME: "/tmp",
  LANG: "C.UTF-8",
  WINEPREFIX: PREFIX,
  WINEDEBUG: "-all",
  // Wine passes on every other variable, and puts this one in front of Windows' PATH.
  WINEPATH: "C:\\deno",
  DENO_DIR: "C:\\deno-dir",
  DENO_NO_UPDATE_CHECK: "1",
  PAPAYA_PEERS_CACHE: "C:\\peers",
};

/** What a person sets to steer a test run. */
const PASSED_ON = ["NO_COLOR", "DENO_JOBS", "SEED", "SEEDS", "FAULTS"];

/** Wine's server and services outlive the command that starts them, so they get no pipes. */
const START = `set -e
cp /mnt/prefix/*.reg /mnt/prefix/.update-timestamp ${PREFIX}
cp -a /mnt/prefix/dosdevices ${PREFIX}
cp -a /mnt/prefix/drive_c/users /mnt/prefix/drive_c/Program* ${DRIVE}
tar -c -C /mnt/checkout --exclude=./.git --exclude=./dist --exclude=./release . | tar -x -C ${DRIVE}/repo
{ wineserver -p; wine64 cmd /c ver; } </dev/null >/dev/null 2>&1
cd ${DRIVE}/repo
exec wine64 "$@"`;

async function isolated(mounts: string[][], env: Record<string, string>): Promise<string[]> {
  return [
    await systemProgram("bwrap", "bubblewrap"),
    ...["--unshare-net", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--clearenv"],
    ...Object.entries({ ...VARIABLES, ...env }).flatMap((pair) => ["--setenv", ...pair]),
    ...["--ro-bind", await wineRoot(), "/", "--dev", "/dev", "--proc", "/proc"],
    ...["/tmp", "/run", "/mnt"].flatMap((folder) => ["--tmpfs", folder]),
    ...mounts.flat(),
  ];
}

/** Making a prefix takes Wine ten seconds, so every run starts from this one. */
function firstPrefix(): Promise<string> {
  return once("wine-prefix-10", async (folder) => {
    Deno.mkdirSync(folder, { recursive: true });
    const sandbox = await isolated([["--bind", folder, PREFIX]], {});
    await run(...sandbox, "sh", "-ec", "wine64 wineboot --init; wineserver --wait");
  });
}

/** The Linux command that runs `argv`. `results` is a folder to share, as `C:\results`. */
export async function underWine(argv: string[], results?: string): Promise<string[]> {
  const [prefix, deno, modules, claude] = await Promise.all([
    firstPrefix(),
    windowsDeno(),
    windowsModules(),
    windowsClaudeCode(),
  ]);
  const mounts = [
    ["--ro-bind", prefix, "/mnt/prefix"],
    ["--ro-bind", ROOT, "/mnt/checkout"],
    ["--ro-bind", join(prefix, "drive_c/windows"), `${DRIVE}/windows`],
    ["--tmpfs", `${DRIVE}/windows/temp`],
    ["--ro-bind", deno, `${DRIVE}/deno`],
    ["--ro-bind", join(modules, "npm"), `${DRIVE}/deno-dir/npm`],
    ["--ro-bind", join(modules, "dl"), `${DRIVE}/deno-dir/dl`],
    ["--ro-bind", claude, `${DRIVE}/peers/${basename(claude)}`],
    ["--dir", `${DRIVE}/repo`],
    results ? ["--bind", results, `${DRIVE}/results`] : [],
  ];
  const given = Object.entries(Deno.env.toObject()).filter(([name]) => PASSED_ON.includes(name));
  return [...await isolated(mounts, Object.fromEntries(given)), "sh", "-c", START, "sh", ...argv];
}

/** Resolves with the exit status. */
export async function runUnderWine(argv: string[], results?: string): Promise<number> {
  const [program, ...args] = await underWine(argv, results);
  return (await new Deno.Command(program!, { args }).spawn().status).code;
}

if (import.meta.main) Deno.exit(await runUnderWine(Deno.args));
