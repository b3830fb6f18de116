import { strictEqual } from "node:assert";
import { chooseRepository, questionAbout } from "./choice.ts";

const shop = { directory: "/src/shop", remotes: ["git@github.com:Acme/storefront.git"] };
const api = { directory: "/src/shop-api", remotes: ["https://me:key@github.com/acme/shop-api"] };
const fields = (...records) => ({ records });

const cases = [
  ["a field's name", fields({ repo: "Shop" }), shop],
  [
    "a field's address in another form",
    fields({}, { repository_url: "https://github.com/acme/storefront/" }),
    shop,
  ],
  [
    "an SSH address with a port",
    fields({ repo: "ssh://git@github.com:22/acme/shop-api.git" }),
    api,
  ],
  [
    "an object in the metadata",
    fields({}, { metadata: { repository: { slug: "acme/shop-api" } } }),
    api,
  ],
  ["a path", fields({ repository_path: "/src/shop/" }), shop],
  ["the payload before the item", fields({ repo: "shop" }, { repo: "shop-api" }), shop],
  [
    "the item before its metadata",
    fields({ repository: "shop", metadata: { repo: "shop-api" } }),
    shop,
  ],
  ["a field before the text", { ...fields({ repo: "shop" }), about: "In shop-api" }, shop],
  ["the text, past fields that name nothing", {
    ...fields(null, { repo: 7, metadata: [] }),
    about: "Fix shop.",
  }, shop],
  ["the longer of two names", { about: "The shop-api is slow" }, api],
  ["a link", { latest: "See https://github.com/acme/storefront/pull/7" }, shop],
  ["nothing for two names", { about: "shop calls shop-api" }, undefined],
  [
    "nothing for part of a word or path",
    { about: "shopping, lib/shop, shop.ts, other/storefront" },
    undefined,
  ],
  ["nothing for an unlisted path", { ...fields({ repo: "/etc" }), about: "shop" }, undefined],
  ["nothing for another owner's", fields({ repo: "https://github.com/other/shop-api" }), undefined],
  ["an answer before all else", {
    ...fields({ repo: "x" }),
    about: "shop",
    latest: "shop-api",
    asked: true,
  }, api],
  [
    "a field set after the question",
    { ...fields({ repo: "shop" }), latest: "Done", asked: true },
    shop,
  ],
];

for (const [what, { asked = false, ...facts }, expected] of cases) {
  Deno.test(`chooseRepository() takes ${what}`, () => {
    const all = { records: [], about: "", latest: "", ...facts };
    strictEqual(chooseRepository([shop, api], all, asked), expected);
  });
}

Deno.test("chooseRepository() takes the only one, unless a field names another", () => {
  const choose = (record) =>
    chooseRepository([shop], { records: [record], about: "", latest: "" }, false);
  strictEqual(choose({}), shop);
  strictEqual(choose({ repo: "billing" }), undefined);
});

Deno.test("questionAbout() offers a name that tells each from the others", () => {
  const fork = { directory: "/forks/shop", remotes: [] };
  strictEqual(
    questionAbout([shop, api, fork]),
    "Which repository is this for? Reply with one of: acme/storefront, shop-api, forks/shop.",
  );
});
