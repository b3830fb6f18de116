/**
 * A Job Object: a process and all that it goes on to start, which Windows ends together.
 *
 * We hold the only handle, so Windows also ends them when we die, however that happens.
 *
 * @module
 */

import { jobName } from "./deadlines.ts";
import { processTable } from "./process_table.ts";

const KERNEL = {
  CreateJobObjectW: { parameters: ["pointer", "buffer"], result: "pointer" },
  SetInformationJobObject: { parameters: ["pointer", "i32", "buffer", "u32"], result: "i32" },
  QueryInformationJobObject: {
    parameters: ["pointer", "i32", "buffer", "u32", "pointer"],
    result: "i32",
  },
  AssignProcessToJobObject: { parameters: ["pointer", "pointer"], result: "i32" },
  TerminateJobObject: { parameters: ["pointer", "u32"], result: "i32" },
  OpenProcess: { parameters: ["u32", "i32", "u32"], result: "pointer" },
  GetProcessTimes: {
    parameters: ["pointer", "buffer", "buffer", "buffer", "buffer"],
    result: "i32",
  },
  CloseHandle: { parameters: ["pointer"], result: "i32" },
} as const;

/** JOBOBJECT_EXTENDED_LIMIT_INFORMATION and JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, in 32-bit words. */
const LIMITS = { id: 9, words: 36, flags: 4 };
const ACCOUNTING = { id: 1, words: 12, activeProcesses: 10 };
const KILL_ON_JOB_CLOSE = 0x2000;
/** PROCESS_TERMINATE, PROCESS_SET_QUOTA and PROCESS_QUERY_LIMITED_INFORMATION. */
const ACCESS = 0x1101;
/** What a shell reports for SIGKILL. */
const KILLED = 137;

export class JobObject implements Disposable {
  readonly #library = Deno.dlopen("kernel32.dll", KERNEL);
  readonly #kernel = this.#library.symbols;
  readonly #handle: Deno.PointerValue;
  /** While this is open, no other process gets the id that the job is named for. */
  readonly #leader: Deno.PointerValue;

  /** `leader` is a process that was just started. */
  constructor(leader: number) {
    this.#leader = this.#kernel.OpenProcess(ACCESS, 0, leader);
    this.#handle = this.#kernel.CreateJobObjectW(null, jobName(leader));
    const limits = new Uint32Array(LIMITS.words);
    limits[LIMITS.flags] = KILL_ON_JOB_CLOSE;
    if (!this.#kernel.SetInformationJobObject(this.#handle, LIMITS.id, limits, limits.byteLength)) {
      throw new Error("Windows made no Job Object");
    }
    this.#add(leader);
  }

  /** Takes in a process, and whatever it has been quick enough to start. */
  #add(pid: number): void {
    const startedAt = new Map([[pid, this.#assign(pid, 0n)]]);
    // Later ones are born inside, and a busy program would keep us here.
    for (let round = 0, known = 0; round < 3 && known < startedAt.size; round++) {
      known = startedAt.size;
      for (const [child, { parent }] of processTable()) {
        const since = startedAt.get(parent);
        if (since !== undefined && !startedAt.has(child)) {
          startedAt.set(child, this.#assign(child, since));
        }
      }
    }
  }

  /** Returns when it started. One from before `since` is the child of an earlier holder of an id. */
  #assign(pid: number, since: bigint): bigint | undefined {
    const process = this.#kernel.OpenProcess(ACCESS, 0, pid);
    if (!process) return undefined;
    const [created, unused] = [new BigUint64Array(1), new BigUint64Array(1)];
    const isOurs = this.#kernel.GetProcessTimes(process, created, unused, unused, unused) &&
      created[0]! >= since;
    // This fails for one that has ended already.
    if (isOurs) this.#kernel.AssignProcessToJobObject(this.#handle, process);
    this.#kernel.CloseHandle(process);
    return isOurs ? created[0] : undefined;
  }

  get isEmpty(): boolean {
    const counts = new Uint32Array(ACCOUNTING.words);
    this.#kernel
      .QueryInformationJobObject(this.#handle, ACCOUNTING.id, counts, counts.byteLength, null);
    return counts[ACCOUNTING.activeProcesses] === 0;
  }

  /** Closing the handle would end them too, but with an exit status of 0. */
  terminate(): void {
    this.#kernel.TerminateJobObject(this.#handle, KILLED);
  }

  [Symbol.dispose](): void {
    this.#kernel.CloseHandle(this.#handle);
    this.#kernel.CloseHandle(this.#leader);
    this.#library.close();
  }
}
