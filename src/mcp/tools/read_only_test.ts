import { strictEqual } from "node:assert";
import { onlyReads } from "./read_only.ts";

const cases = {
  list_issues: true,
  list_posts: true,
  get_asset_url: true,
  getSettings: true,
  whoami: true,
  "search-messages": true,
  search: true,
  fetch: true,
  create_issue: false,
  find_and_replace: false,
  list_and_purge: false,
  find_replace: false,
  get_then_frobnicate: false,
  getURLAndPin: false,
  get_delete2: false,
  "get_削除": false,
  get_or_create_user: false,
  findAndUpdate: false,
  read_and_mark_seen: false,
  query_database: false,
  listen: false,
  getaway_plan: false,
  run_workflow: false,
  "": false,
};

for (const [name, expected] of Object.entries(cases)) {
  Deno.test(`onlyReads() ${expected ? "offers" : "withholds"} "${name}"`, () => {
    strictEqual(onlyReads(name), expected);
  });
}
