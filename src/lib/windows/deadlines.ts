/**
 * Ends Job Objects at their deadlines, from a thread of its own. A console stops whoever writes to
 * it for as long as text is selected there, and the jobs would go on past their leases.
 *
 * @module
 */

/** The name of the Job Object that our child `pid` leads, as Windows takes a string. */
export function jobName(pid: number): Uint16Array<ArrayBuffer> {
  return Uint16Array.from(`papaya-agent-${Deno.pid}-${pid}\0`, (each) => each.charCodeAt(0));
}

type Deadline = [name: Uint16Array<ArrayBuffer>, leftMs: number];

/** The thread is given this function's text, so it can use nothing outside it. */
function countDown(): void {
  const [mayTerminate, killed] = [8, 137];
  const kernel = Deno.dlopen("kernel32.dll", {
    OpenJobObjectW: { parameters: ["u32", "i32", "buffer"], result: "pointer" },
    TerminateJobObject: { parameters: ["pointer", "u32"], result: "i32" },
    CloseHandle: { parameters: ["pointer"], result: "i32" },
  }).symbols;
  let timers: ReturnType<typeof setTimeout>[] = [];
  addEventListener("message", (event) => {
    timers.forEach((timer) => clearTimeout(timer));
    timers = (event as MessageEvent<Deadline[]>).data.map(([name, leftMs]) =>
      setTimeout(() => {
        const job = kernel.OpenJobObjectW(mayTerminate, 0, name);
        if (!job) return;
        kernel.TerminateJobObject(job, killed);
        kernel.CloseHandle(job);
      }, leftMs)
    );
  });
}

export class Deadlines {
  #thread: Worker | undefined;

  /** Replaces all earlier ones. The thread lasts only while there are any. */
  set(deadlines: readonly { group: number; ms: number }[]): void {
    const finite = deadlines.filter(({ ms }) => ms !== Infinity);
    if (!finite.length) {
      this.#thread?.terminate();
      this.#thread = undefined;
      return;
    }
    const code = `data:text/javascript,${encodeURIComponent(`(${countDown})()`)}`;
    this.#thread ??= new Worker(code, { type: "module" });
    this.#thread.postMessage(finite.map(({ group, ms }): Deadline => [jobName(group), ms]));
  }
}
