import { deepStrictEqual } from "node:assert";
import { denialsIn, explain } from "./denials.ts";

const MACHINE = {
  "/": "folder",
  "/home/me": "folder",
  "/home/me/.aws/config": "file",
  "/home/me/.papaya-agent/config.json": "file",
  "/home/me/my data/rows.csv": "file",
  "/home/me/shop": "folder",
  "/run/docker.sock": "socket",
  "/usr/lib": "folder",
  "/usr/lib/libc.so": "file",
  "/dev/shm": "folder",
};

const around = {
  policy: {
    readable: ["/usr"],
    writable: ["/job", "/job-home"],
    readOnly: ["/job/.git/hooks"],
    hidden: [],
    hosts: ["*.allowed.invalid"],
    unixSockets: false,
    variables: { HOME: "/job-home" },
  },
  ports: [6379],
  directory: "/job",
  personsHome: "/home/me",
  unreadable: ["/home/me/.papaya-agent"],
  unwritable: ["/home/me/shop"],
  entryAt: (path) => MACHINE[path] && { path, kind: MACHINE[path] },
  isListening: (port) => [5432, 6379].includes(port),
};

/** Each line of output, and the flags that it leads to. `undefined` is a denial that none lifts. */
const cases = [
  ['message: "Network access to \\"git.invalid\\" was blocked: …"', "--allow-host git.invalid"],
  ["ssh: Could not resolve hostname git.invalid: Try again", "--allow-host git.invalid"],
  ["Error: getaddrinfo EAI_AGAIN api.invalid", "--allow-host api.invalid"],
  ["Could not resolve host: a.allowed.invalid"],
  ['Network access to "localhost" was blocked', "--allow-port N"],
  [
    "Network connectivity is disabled, but the requested data wasn't found in the cache",
    "--allow-host pypi.org",
    "--allow-host files.pythonhosted.org",
  ],
  ["Error: connect ECONNREFUSED 127.0.0.1:5432", "--allow-port 5432"],
  ['server at "localhost" (::1), port 5432 failed: Connection refused', "--allow-port 5432"],
  ["[Errno 111] Connect call failed ('127.0.0.1', 5432)", "--allow-port 5432"],
  ["dial tcp 127.0.0.1:3000: connect: connection refused"],
  ["Error: connect ECONNREFUSED 127.0.0.1:6379"],
  ["cat: /job-home/.aws/config: No such file or directory", "--allow-read /home/me/.aws/config"],
  [
    "ENOENT: no such file or directory, open '/home/me/my data/rows.csv'",
    "--allow-read '/home/me/my data/rows.csv'",
  ],
  ["cat: /home/me/.papaya-agent/config.json: No such file or directory", undefined],
  ["cat: /home/me/never-there: No such file or directory"],
  ["/usr/lib/libc.so: version GLIBC_9 not found"],
  ["GET / not found"],
  ["Cannot connect to the Docker daemon at unix:///run/docker.sock. Is it running?", undefined],
  ["Error: listen EPERM: operation not permitted /tmp/tsx-0/1.pipe", undefined],
  [
    "mkdir: cannot create directory '/usr/lib/a/b': Read-only file system",
    "--allow-write /usr/lib",
  ],
  ["touch: cannot touch '/home/me/new': Read-only file system", undefined],
  ["touch: cannot touch '/home/me/shop/a': Read-only file system", undefined],
  ["sh: 1: cannot create .git/hooks/x: Read-only file system"],
  ["cp: cannot create regular file '.git/hooks/x': Read-only file system", undefined],
  [
    "_multiprocessing.SemLock(\nOSError: [Errno 30] Read-only file system",
    "--allow-write /dev/shm",
  ],
];

for (const [output, ...flags] of cases) {
  Deno.test(`denialsIn() reads ${JSON.stringify(output)}`, () => {
    deepStrictEqual(denialsIn(output, around).map((denial) => explain(denial, around).flag), flags);
  });
}
