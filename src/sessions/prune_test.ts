import { deepStrictEqual } from "node:assert";
import { globSync } from "node:fs";
import { normalize } from "pathe";
import { writeAtomic } from "../lib/files.ts";
import { pruneSessions } from "./prune.ts";
import { Session } from "./registry.ts";

const DAY_MS = 24 * 3_600_000;

function scratchHome() {
  const home = Deno.makeTempDirSync();
  return { home, [Symbol.dispose]: () => Deno.removeSync(home, { recursive: true }) };
}

Deno.test("pruning keeps what a quiet repository's session left, however busy another is", () => {
  using scratch = scratchHome();
  const { home } = scratch;
  let startedAt = 0;
  const session = (repository) =>
    Session.create(home, {
      id: `s${++startedAt}`,
      pid: 1,
      host: "h",
      plugin: true,
      hub: true,
      cwd: "/",
      agentId: "a",
      agentRef: "a",
      workspaceId: "w",
      connectionId: "c",
      repository,
      startedAt,
    });
  const ended = (repository, usedAt) => {
    const each = session(repository);
    using _held = each.register();
    if (!usedAt) return;
    each.mark("used");
    Deno.utimeSync(each.file("used"), new Date(usedAt), new Date(usedAt));
  };
  const left = () => ["quiet", "busy", "unused"].map((name) => session(name).predecessors().length);
  ended("quiet", Date.now() - DAY_MS);
  for (let count = 0; count < 105; count++) ended("busy", Date.now());
  ended("unused");
  using _running = session("running").register();

  pruneSessions(home, Date.now());
  deepStrictEqual([left(), Session.recent(home).length], [[1, 100, 0], 21]);
  pruneSessions(home, Date.now() + 31 * DAY_MS);
  deepStrictEqual([left(), Session.recent(home).length], [[0, 0, 0], 1]);
});

Deno.test("pruning deletes every file that a killed session left, on any connection", () => {
  using scratch = scratchHome();
  const { home } = scratch;
  const left = [
    "renew-a.stamp",
    "renew-alone.stamp",
    "sessions/conversations/old/.a.json.0a1b2c3d",
    "sessions/conversations/old/a.json",
    "sessions/conversations/old/a.lock",
    "sessions/conversations/old/b.lock-returning",
    "sessions/live/half-made/lock",
  ];
  for (const name of ["config.json", ...left]) {
    writeAtomic(`${home}/${name}`, "", { durable: false });
  }
  const files = () =>
    globSync(["**/*", "**/.*"], { cwd: home }).map(normalize).filter((name) =>
      Deno.statSync(`${home}/${name}`).isFile
    ).sort();
  pruneSessions(home, Date.now());
  deepStrictEqual(files(), ["config.json", ...left]);
  pruneSessions(home, Date.now() + 8 * DAY_MS);
  deepStrictEqual(files(), ["config.json"]);
});
