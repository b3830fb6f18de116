import { deepStrictEqual } from "node:assert";
import { Session } from "./registry.ts";

Deno.test("pruning keeps what a quiet repository's session left, however busy another is", () => {
  const home = Deno.makeTempDirSync();
  using cleanup = new DisposableStack();
  cleanup.defer(() => Deno.removeSync(home, { recursive: true }));
  let startedAt = 0;
  const ended = (repository, { used = true } = {}) => {
    const { session, held } = Session.register(home, {
      ...{ id: `s${++startedAt}`, pid: 1, host: "h", plugin: true, hub: true, cwd: "/" },
      ...{ agentId: "a", agentRef: "a", workspaceId: "w", connectionId: "c" },
      ...{ repository, startedAt },
    });
    if (used) session.mark("used");
    held[Symbol.dispose]();
  };
  const left = () =>
    Array.from(
      Map.groupBy(Session.all(home), ({ entry }) => entry.repository),
      ([repository, { length }]) => `${length} ${repository}`,
    );
  ended("quiet");
  for (let count = 0; count < 105; count++) ended("busy");
  ended("unused", { used: false });

  Session.prune(home, Date.now());
  deepStrictEqual(left(), ["100 busy", "1 quiet"]);
  Session.prune(home, Date.now() + 31 * 24 * 3_600_000);
  deepStrictEqual(left(), []);
});
