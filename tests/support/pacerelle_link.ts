import { connect, createServer } from "node:net";

/** A TCP link to the gateway's socket that can stop carrying packets without closing. */
export async function faultyLink(gateway) {
  const pairs = new Set();
  const server = createServer((near) => {
    const far = connect(Number(new URL(gateway.url).port), "127.0.0.1");
    const pair = { near, far, dead: false };
    pairs.add(pair);
    for (const [from, to] of [[near, far], [far, near]]) {
      from.setNoDelay().on("data", (chunk) => pair.dead || to.write(chunk));
      from.on("error", () => {}).on("close", () => {
        pairs.delete(pair);
        to.end();
      });
    }
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  const reset = () => pairs.forEach(({ near, far }) => [near, far].forEach((end) => end.destroy()));
  return {
    flags: ["--ws-url", `ws://127.0.0.1:${server.address().port}`],
    /** Drops every packet of the connections that are open. New ones work. */
    blackHole: () => pairs.forEach((pair) => pair.dead = true),
    reset,
    async [Symbol.asyncDispose]() {
      reset();
      await new Promise((closed) => server.close(closed));
    },
  };
}
