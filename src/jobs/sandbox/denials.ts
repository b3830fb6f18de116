/**
 * What a job was refused, and the flag that would let it.
 *
 * A sandbox reports few of its refusals. The rest show only as a command's errors, and count if the
 * policy and this machine bear them out: a hidden file looks merely missing, so it must exist here.
 *
 * @module
 */

import { isThisMachine } from "../../hosts/runner/confinement.ts";
import type { Denial, SandboxPolicy } from "../../hosts/runner/sandbox.ts";
import { dirname, isInside, isWithin, join, relative, resolve } from "../../lib/paths.ts";
import { quote } from "../../lib/shell.ts";
import { oneLine } from "../../lib/text.ts";

export interface ExplainedDenial extends Denial {
  /** Absent for what no flag lifts but `--no-sandbox`. */
  readonly flag: string | undefined;
  /** All of it, in a line. */
  readonly text: string;
}

export interface DenialContext {
  readonly policy: SandboxPolicy;
  readonly ports: readonly number[];
  readonly directory: string;
  readonly personsHome: string;
  /** What no flag opens: the tokens, and the checkout beside a worktree for writing. */
  readonly unreadable: readonly string[];
  readonly unwritable: readonly string[];
  entryAt(path: string): { path: string; kind: "folder" | "file" | "socket" } | undefined;
  isListening(port: number): boolean;
}

const NAME = String.raw`([a-z0-9][\w.-]*)`;
const BLOCKED_HOST = [
  String.raw`Network access to \\?"${NAME}\\?" was blocked`,
  `Could not resolve host(?:name)?:? ${NAME}`,
  `getaddrinfo (?:ENOTFOUND|EAI_AGAIN) ${NAME}`,
  `dial tcp: lookup ${NAME}`,
  `UnknownHostException: ${NAME}`,
  `${NAME}: Temporary failure in name resolution`,
].map((pattern) => new RegExp(pattern, "i"));
const UV_IS_OFFLINE = /network (connectivity is|was) disabled/i;
const REFUSED =
  /ECONNREFUSED|Connection refused|Connect call failed|Failed to connect|Could not connect/i;
const LOCAL_PORT = /(?:localhost|127\.0\.0\.1|::1)\W{1,4}(?:port )?(\d{4,5})\b/g;
const READ_ONLY = /Read-only file system|\bEROFS\b/i;
const MISSING = /No such file|\bENOENT\b|Permission denied|\bEACCES\b|not found|Cannot connect/i;
/** As Node, and Python in a traceback, say that they could not make one. */
const NO_SOCKETS = /listen EPERM.* \/|socket\.__init__.*\n(.*\n)?PermissionError/;
/** In quotes, between colons as most programs print it, or a bare word. */
const PATHS = [
  /['"`‘]([/.][^'"`’]*)/g,
  /(?:^|: |open |mkdir )(\/[^:]*):/g,
  /(?<![\w.~-])(\/[^\s:'"`,)]*\w)/g,
];
const LONGEST_LINE = 1000;

function isAllowed(host: string, { hosts }: SandboxPolicy): boolean {
  return hosts.some((name) => name.startsWith("*.") ? host.endsWith(name.slice(1)) : name === host);
}

function pathDenial(line: string, context: DenialContext): Denial | undefined {
  const { policy: { readable, writable, readOnly, hidden, variables }, directory } = context;
  const paths = PATHS.flatMap((pattern) => [...line.matchAll(pattern)])
    .map(([, path]) => resolve(directory, path!));
  if (READ_ONLY.test(line)) {
    const target = paths.find((path) => !isWithin(path, writable) || isWithin(path, readOnly));
    return target && target === paths[0] ? { kind: "write", target } : undefined;
  }
  for (const named of paths.slice(0, 3)) {
    const inJobHome = isInside(named, variables.HOME!);
    const meant = inJobHome ? join(context.personsHome, relative(variables.HOME!, named)) : named;
    const entry = context.entryAt(meant);
    if (!entry) continue;
    if (isWithin(entry.path, [...readable, ...writable]) && !isWithin(entry.path, hidden)) continue;
    return { kind: entry.kind === "socket" ? "socket" : "read", target: entry.path };
  }
}

function denialsOnLine(line: string, context: DenialContext): Denial[] {
  const host = BLOCKED_HOST.map((pattern) => pattern.exec(line)?.[1]).find(Boolean)?.toLowerCase();
  if (host) return isAllowed(host, context.policy) ? [] : [{ kind: "host", target: host }];
  if (UV_IS_OFFLINE.test(line)) {
    return ["pypi.org", "files.pythonhosted.org"].map((target) => ({ kind: "host", target }));
  }
  if (REFUSED.test(line)) {
    return [...line.matchAll(LOCAL_PORT)].map(([, port]) => Number(port))
      .filter((port) => !context.ports.includes(port) && context.isListening(port))
      .map((port) => ({ kind: "port", target: String(port) }));
  }
  const denial = (READ_ONLY.test(line) || MISSING.test(line)) && pathDenial(line, context);
  return denial ? [denial] : [];
}

export function denialsIn(output: string, context: DenialContext): Denial[] {
  const lines = output.split("\n").filter((line) => line.length <= LONGEST_LINE);
  const denials = lines.flatMap((line) => denialsOnLine(line, context));
  if (!context.policy.unixSockets && NO_SOCKETS.test(lines.join("\n"))) {
    denials.push({ kind: "socket", target: "of its own" });
  }
  // Python does not say where it keeps a semaphore.
  if (output.includes("SemLock") && READ_ONLY.test(output)) {
    denials.push({ kind: "write", target: "/dev/shm" });
  }
  return denials;
}

/** The nearest folder that is there. A flag never opens the whole home, or more, for one file. */
function folderFor(path: string, context: DenialContext): string | undefined {
  if (isInside(context.personsHome, path)) return undefined;
  return context.entryAt(path)?.kind === "folder" ? path : folderFor(dirname(path), context);
}

function flagFor({ kind, target }: Denial, context: DenialContext): string | undefined {
  const { hidden, readOnly, writable } = context.policy;
  const flag = (name: string, value: string | undefined): string | undefined =>
    value && `--allow-${name} ${quote(value)}`;
  if (kind === "host") return isThisMachine(target) ? "--allow-port N" : flag("host", target);
  if (kind === "port") return flag("port", target);
  if (kind === "tool" || kind === "socket") return undefined;
  if (isWithin(target, [...hidden, ...context.unreadable])) return undefined;
  if (kind === "read") {
    return isInside(context.personsHome, target) ? undefined : flag("read", target);
  }
  if (isWithin(target, [...readOnly, ...writable, ...context.unwritable])) return undefined;
  return flag("write", folderFor(target, context));
}

export function explain(denial: Denial, context: DenialContext): ExplainedDenial {
  const what = {
    host: "reaching",
    port: "reaching port",
    socket: "opening a Unix socket",
    read: "reading",
    write: "writing",
    tool: "using",
  }[denial.kind];
  const flag = flagFor(denial, context);
  const remedy = flag ? `To allow it: ${oneLine(flag, 300)}` : "No --allow flag lifts that.";
  return { ...denial, flag, text: `Denied ${what} ${oneLine(denial.target, 200)}. ${remedy}` };
}
