import { deepStrictEqual } from "node:assert";
import { dueForPruning, KEPT_COUNT, KEPT_MS, SPARED_MS } from "./prune.ts";

const NOW = 10 * KEPT_MS;
const recent = Array.from({ length: KEPT_COUNT }, () => ({ usedAt: NOW }));

const cases = [
  ["keeps a recent one", [], { usedAt: NOW - KEPT_MS }, false],
  ["picks an old one", [], { usedAt: NOW - KEPT_MS - 1 }, true],
  ["picks the least recent of too many", recent, { usedAt: NOW - 1 }, true],
  ["passes over one that was just spared", [], { usedAt: 0, sparedAt: NOW - 1 }, false],
  ["looks at a spared one again later", [], { usedAt: 0, sparedAt: NOW - SPARED_MS - 1 }, true],
];

for (const [behaviour, others, record, due] of cases) {
  Deno.test(`dueForPruning() ${behaviour}`, () => {
    const all = [record, ...others].map((record) => ({ record }));
    deepStrictEqual(dueForPruning(all, NOW), due ? [{ record }] : []);
  });
}
