/**
 * Small programs that stand in for a job or a host. Deno runs them, so they work on every system.
 *
 * @module
 */

/** A script's globals. The function is copied into the script, so it can use no import. */
function globals(): object {
  const env = Deno.env.toObject();
  /** A bare name is a file in `$OUT`, where the test looks. */
  const at = (path: string): string => /[\\/]/.test(path) ? path : `${env.OUT}/${path}`;
  const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));
  const exists = (path: string): boolean => {
    try {
      return Boolean(Deno.statSync(at(path)));
    } catch {
      return false;
    }
  };
  return {
    env,
    args: Deno.args,
    /** With forward slashes, as tests write paths. */
    cwd: Deno.cwd().replaceAll("\\", "/"),
    exit: Deno.exit,
    sleep,
    exists,
    print: (text: unknown) => console.log("%s", text),
    warn: (text: unknown) => console.error("%s", text),
    stdin: () => new Response(Deno.stdin.readable).text(),
    read: (path: string) => Deno.readTextFileSync(at(path)),
    write: (path: string, text: unknown = "") => Deno.writeTextFileSync(at(path), String(text)),
    appendLine: (path: string, line: unknown) =>
      Deno.writeTextFileSync(at(path), `${line}\n`, { append: true }),
    /** Starts a child that would outlive the script, and returns its id. */
    sleeper() {
      const args = ["eval", "setInterval(() => {}, 1000)"];
      // On Windows, Deno ends its children with itself unless they are detached.
      const detached = Deno.build.os === "windows";
      const child = new Deno.Command(Deno.execPath(), { args, detached }).spawn();
      child.unref();
      return child.pid;
    },
    /** Waits until the file exists. */
    async gate(path: string) {
      while (!exists(path)) await sleep(20);
    },
  };
}

/** The module that runs the JavaScript `body`. */
export function scriptModule(body: string): string {
  return `Object.assign(globalThis, (${globals})());\n${body}\n`;
}
