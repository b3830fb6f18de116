import { deepStrictEqual, ok, rejects } from "node:assert";
import { simulateSessions } from "./simulation/session.ts";

const first = Number(Deno.env.get("SEED") ?? 1);
const count = Number(Deno.env.get("SEEDS") ?? (Deno.env.has("SEED") ? 1 : 40));

Deno.test(`sessions and listeners answer each event once, in ${count} stories`, async () => {
  let told = "";
  for (let seed = first; seed < first + count; seed++) {
    told += (await simulateSessions(seed)).join("\n");
  }
  if (count < 40) return;
  const paths = [
    /session answers/,
    /a answers/,
    /is killed/,
    /re-bid .* declined/,
    /re-bid .* holder/,
  ];
  for (const path of paths) ok(path.test(told), `no story has ${path}`);
});

Deno.test("a seed always tells the same story of sessions", async () => {
  deepStrictEqual(await simulateSessions(7), await simulateSessions(7));
});

/** Changes every release that the session makes. */
const releasing = (change) => (deps) => {
  const { apiOf } = deps;
  deps.apiOf = (...args) => {
    const api = apiOf(...args);
    const release = api.release.bind(api);
    return Object.assign(api, {
      release: (lease, options) => release(lease, { ...options, ...change }),
    });
  };
};

const sabotages = [
  ["declines what it answered", /answered twice/, releasing({ decline: "No" })],
  [
    "releases what it did not answer as finished",
    /nobody answers/,
    releasing({ decline: undefined }),
  ],
];

for (const [fault, complaint, sabotage] of sabotages) {
  Deno.test(`the simulation catches a session that ${fault}`, async () => {
    await rejects(async () => {
      for (let seed = 1; seed <= 100; seed++) await simulateSessions(seed, sabotage);
    }, complaint);
  });
}
