/**
 * A scratch machine for tests, the demo and the benchmark: an empty home, an emptied environment,
 * and processes that end with it.
 *
 * @module
 */

import { dirname, join, normalize } from "pathe";
import {
  DENO_RUN,
  findProgram,
  HAS_PROCESS_GROUPS,
  isWindows,
  launcherName,
  launcherScript,
  signalTree,
} from "../src/lib/platform.ts";
import { ALL_PROGRAMS, DIST, PROGRAMS } from "./build.ts";
import { scriptModule } from "./script.ts";

/** The executable under test. A release points this at the compiled binary. */
export const EXECUTABLE: string = normalize(
  Deno.env.get("PAPAYA_TEST_EXECUTABLE") ?? join(DIST, launcherName("papaya-agent")),
);

/** Nothing listens here, so a command that was given no server cannot reach a real one. */
export const NOWHERE = "http://127.0.0.1:9";

/** A value for `PATH`. */
export function searchPath(...folders: string[]): string {
  return folders.join(isWindows ? ";" : ":");
}

/** The variables that make `folder` the user's home. */
export function homeVariables(folder: string): Record<string, string> {
  return { HOME: folder, ...isWindows && { USERPROFILE: folder } };
}

function systemFolders(): string[] {
  if (!isWindows) return ["/usr/bin", "/bin"];
  const git = findProgram("git", Deno.env.toObject(), "/");
  return [`${Deno.env.get("SystemRoot")}\\System32`, ...git ? [dirname(git)] : []];
}

/**
 * The words that start `program`. On Windows a built launcher is passed over: its cmd.exe would
 * stay between us and the process that a test kills, and takes no line break in an argument.
 */
function commandFor(program: string): [string, ...string[]] {
  const built = isWindows &&
    ALL_PROGRAMS.find((name) => program === join(DIST, launcherName(name)));
  if (!built) return [program];
  return [Deno.execPath(), ...DENO_RUN.split(" "), join(DIST, PROGRAMS[built].folder, "main.js")];
}

export interface RunOptions {
  /** Added to the machine's. `undefined` removes a variable. */
  env?: Record<string, string | undefined>;
  /** @default the machine's `work` folder */
  cwd?: string;
  /** Written and closed. With `start`, leaving it out keeps stdin open. */
  stdin?: string;
  /** @default EXECUTABLE */
  program?: string;
  /** Leaves its output unread while it runs, so that the pipes fill. */
  unread?: boolean;
}

export interface Finished {
  code: number;
  signal: Deno.Signal | null;
  stdout: string;
  stderr: string;
}

/** Polls until `condition` gives something truthy, and returns that. */
export async function until<T>(
  condition: () => T | Promise<T>,
  what: string | (() => string) = String(condition),
  timeoutMs = 30_000,
): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline;) {
    const value = await condition();
    if (value) return value;
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
  throw new Error(`Gave up waiting for ${typeof what === "string" ? what : what()}`);
}

/**
 * A started program, with its output so far. On Windows each pipe that is being read takes one of
 * Deno's four threads for each core, so a test should keep at most three programs running.
 */
export class Started {
  stdout = "";
  stderr = "";
  readonly pid: number;
  readonly finished: Promise<Finished>;
  /** Does not wait for the end of its output, as `finished` does. */
  readonly exited: Promise<Deno.CommandStatus>;
  readonly #child: Deno.ChildProcess;
  readonly #input: WritableStreamDefaultWriter<Uint8Array>;

  constructor(child: Deno.ChildProcess, { unread }: RunOptions = {}) {
    this.#child = child;
    this.pid = child.pid;
    this.exited = child.status;
    this.#input = child.stdin.getWriter();
    const collect = async (name: "stdout" | "stderr"): Promise<void> => {
      if (unread) await child.status;
      for await (const text of child[name].pipeThrough(new TextDecoderStream())) this[name] += text;
    };
    this.finished = Promise.all([child.status, collect("stdout"), collect("stderr")])
      .then(async ([{ code, signal }]) => {
        await this.closeStdin();
        return { code, signal, stdout: this.stdout, stderr: this.stderr };
      });
  }

  write(text: string): Promise<void> {
    return this.#input.write(new TextEncoder().encode(text));
  }

  closeStdin(): Promise<void> {
    return this.#input.close().catch(() => {});
  }

  /** Waits until either stream has shown `pattern`. */
  shows(pattern: RegExp): Promise<RegExpExecArray> {
    return until(
      () => pattern.exec(this.stdout) ?? pattern.exec(this.stderr),
      () => `${pattern} in:\n${this.stdout}${this.stderr}`,
    );
  }

  /** Signals this process alone. Windows can only kill it. */
  kill(signal: Deno.Signal = "SIGTERM"): Promise<Finished> {
    this.#child.kill(isWindows ? "SIGKILL" : signal);
    return this.finished;
  }
}

export class Machine implements AsyncDisposable {
  readonly root: string;
  /** The user's home. The space keeps quoting honest. */
  readonly userHome: string;
  /** The client's home. */
  readonly home: string;
  readonly work: string;
  /** First on `PATH`. */
  readonly bin: string;
  readonly env: Record<string, string | undefined>;
  readonly #running = new Set<Started>();

  /** Give `PAPAYA_API_URL` in `env` to reach a server. */
  constructor(
    env: Record<string, string | undefined> = {},
    root: string = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "papaya-" })),
  ) {
    this.root = normalize(root);
    this.userHome = join(root, "home dir");
    this.home = join(this.userHome, ".papaya-agent");
    this.work = join(this.userHome, "work");
    this.bin = join(root, "bin");
    const temporary = join(this.root, "tmp");
    for (const folder of [this.work, this.bin, temporary]) {
      Deno.mkdirSync(folder, { recursive: true });
    }
    this.env = {
      ...homeVariables(this.userHome),
      PATH: searchPath(this.bin, ...systemFolders()),
      // A compiled binary would otherwise install a copy of itself in every scratch home.
      PAPAYA_AGENT_BIN: Deno.env.get("PAPAYA_TEST_EXECUTABLE"),
      ...isWindows &&
        { SystemRoot: Deno.env.get("SystemRoot"), TEMP: temporary },
      TMPDIR: temporary,
      DENO_DIR: join(this.root, "deno"),
      DENO_NO_UPDATE_CHECK: "1",
      // Deno would link itself into the scratch folder, which Windows then cannot delete.
      ...isWindows && { DENO_DISABLE_NODE_SHIM: "1" },
      NO_COLOR: "1",
      PAPAYA_API_URL: NOWHERE,
      ...env,
    };
  }

  /** The variables that a program on this machine gets. */
  environment(extra: RunOptions["env"] = {}): Record<string, string> {
    const entries = Object.entries({ ...this.env, ...extra });
    return Object.fromEntries(entries.filter((entry): entry is [string, string] => !!entry[1]));
  }

  start(args: string[], options: RunOptions = {}): Started {
    const [program, ...first] = commandFor(options.program ?? EXECUTABLE);
    const started = new Started(
      new Deno.Command(program, {
        args: [...first, ...args],
        cwd: options.cwd ?? this.work,
        env: this.environment(options.env),
        clearEnv: true,
        detached: HAS_PROCESS_GROUPS,
        stdin: "piped",
        stdout: "piped",
        stderr: "piped",
      }).spawn(),
      options,
    );
    this.#running.add(started);
    started.finished.then(() => this.#running.delete(started));
    if (options.stdin !== undefined) {
      // A program may end without reading its input.
      started.write(options.stdin).catch(() => {}).then(() => started.closeStdin());
    }
    return started;
  }

  /** What the MCP SDK's stdio transport needs to start a server here. */
  server(
    program: string,
    flags: string[],
  ): { command: string; args: string[]; env: Record<string, string>; cwd?: string } {
    const [command, ...args] = [...commandFor(program), ...flags];
    // On Windows the SDK would enter `cwd` for a moment, and with it every test that runs beside.
    return { command, args, env: this.environment(), cwd: isWindows ? undefined : this.work };
  }

  run(args: string[], options: RunOptions = {}): Promise<Finished> {
    return this.start(args, { stdin: "", ...options }).finished;
  }

  /** Writes a file, and returns its path. */
  write(path: string, content: string, mode = 0o600): string {
    Deno.mkdirSync(dirname(path), { recursive: true });
    Deno.writeTextFileSync(path, content, { mode });
    return path;
  }

  /** Puts the folder of a program that exists on `PATH`, after `bin`. */
  addToPath(program: string): void {
    this.env.PATH = this.env.PATH!.replace(this.bin, () => searchPath(this.bin, dirname(program)));
  }

  /** Puts a program on `PATH`, and returns its path. `body` is JavaScript, as in `script.ts`. */
  program(name: string, body: string): string {
    const module = this.write(this.#moduleOf(name), scriptModule(body));
    const launcher = launcherScript(Deno.execPath(), module);
    return this.write(join(this.bin, launcherName(name)), launcher, 0o755);
  }

  /** The words that run such a program with no launcher, since cmd.exe is never given a prompt. */
  withoutLauncher(name: string): string[] {
    return [Deno.execPath(), "run", "-A", "--no-config", this.#moduleOf(name)];
  }

  #moduleOf(name: string): string {
    return join(this.root, "scripts", `${name}.js`);
  }

  /** Puts a shell script on `PATH`, which only a test that needs `sh` can use. */
  script(name: string, body: string): string {
    if (isWindows) throw new Error(`Windows cannot run the shell script "${name}".`);
    return this.write(join(this.bin, name), `#!/bin/sh\n${body}\n`, 0o755);
  }

  /** Runs git in `cwd`, and returns what it printed. */
  async git(args: string[], cwd = this.work): Promise<string> {
    const { code, stdout, stderr } = await this.run(args, { program: "git", cwd });
    if (code !== 0) throw new Error(`git ${args.join(" ")} failed: ${stderr}`);
    return stdout.trim();
  }

  /** Makes `work` look like a checkout with `files`, to a program that does not run git. */
  checkout(files: Record<string, string>): void {
    for (
      const [name, text] of Object.entries({ ...files, ".git/HEAD": "ref: refs/heads/main\n" })
    ) {
      this.write(join(this.work, name), text, 0o644);
    }
  }

  /** Makes `work` a repository with `files` in its first commit. */
  async repository(files: Record<string, string>): Promise<void> {
    const identity = "[user]\nname = Example\nemail = dev@example.com\n";
    this.write(join(this.userHome, ".gitconfig"), identity);
    await this.git(["init", "-q", "-b", "main"]);
    this.checkout(files);
    await this.git(["add", "."]);
    await this.git(["commit", "-q", "-m", "Start"]);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const running = [...this.#running];
    for (const { pid } of running) signalTree(pid, "SIGKILL");
    await Promise.all(running.map((started) => started.finished));
    // A process that was just killed may still add a file while the folder is being emptied.
    await until(() => Deno.remove(this.root, { recursive: true }).then(() => true, () => false));
  }
}
