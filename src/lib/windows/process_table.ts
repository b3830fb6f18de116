/**
 * Windows' list of processes, for which it has no `ps`.
 *
 * @module
 */

export interface ListedProcess {
  /** It may have ended, and its id may be another's by now. */
  parent: number;
  /** The program's file name. */
  name: string;
}

/** PROCESSENTRY32W, on 64 bits. */
const ENTRY = { size: 568, pid: 8, parent: 32, name: 44 };
const SNAP_PROCESSES = 2;

/** By process id. */
export function processTable(): Map<number, ListedProcess> {
  const step = { parameters: ["pointer", "buffer"], result: "i32" } as const;
  const library = Deno.dlopen("kernel32.dll", {
    CreateToolhelp32Snapshot: { parameters: ["u32", "u32"], result: "pointer" },
    Process32FirstW: step,
    Process32NextW: step,
    CloseHandle: { parameters: ["pointer"], result: "i32" },
  });
  const kernel = library.symbols;
  const snapshot = kernel.CreateToolhelp32Snapshot(SNAP_PROCESSES, 0);
  const entry = new Uint8Array(ENTRY.size);
  const fields = new DataView(entry.buffer);
  fields.setUint32(0, ENTRY.size, true);
  const table = new Map<number, ListedProcess>();
  for (let next = kernel.Process32FirstW; next(snapshot, entry); next = kernel.Process32NextW) {
    const name = new Uint16Array(entry.buffer, ENTRY.name, 260);
    table.set(fields.getUint32(ENTRY.pid, true), {
      parent: fields.getUint32(ENTRY.parent, true),
      name: String.fromCharCode(...name.subarray(0, name.indexOf(0))),
    });
  }
  kernel.CloseHandle(snapshot);
  library.close();
  return table;
}

/** The nearest of `pid` and its ancestors that is not a shell. */
export function aboveShells(pid: number, table: ReadonlyMap<number, ListedProcess>): number {
  // Reused ids can make a circle.
  for (const seen = new Set<number>(); !seen.has(pid);) {
    seen.add(pid);
    const { name = "", parent = pid } = table.get(pid) ?? {};
    if (/^(cmd|powershell|pwsh|bash|sh)\.exe$/i.test(name)) pid = parent;
  }
  return pid;
}
