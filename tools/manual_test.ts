import { deepStrictEqual } from "node:assert";
import { globSync } from "node:fs";
import { dirname, join } from "pathe";
import { commandTable } from "../src/cli/table.ts";
import { readText } from "../src/lib/files.ts";
import { longName } from "../src/lib/flags.ts";
import { ROOT } from "./build.ts";

const pages = globSync(["*.md", "docs/*.md"], { cwd: ROOT }).map((page) => join(ROOT, page));

/** As GitHub makes them from headings. */
const anchorsOf = (text) =>
  [...text.matchAll(/^#+ (.*)/gm)]
    .map(([, heading]) => heading.toLowerCase().replace(/[^\w -]/g, "").replaceAll(" ", "-"));

Deno.test("every link in the manual leads to a page, and to a heading on it", () => {
  const broken = pages.flatMap((page) =>
    [...readText(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)]
      .filter(([, file, anchor]) => {
        const target = readText(file ? join(dirname(page), file) : page);
        return target === undefined || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`)
  );
  deepStrictEqual(broken, []);
});

Deno.test("every command line in the manual names a command, and flags that it has", () => {
  const commands = commandTable.flatMap(({ commands }) => commands)
    .sort((a, b) => b.name.length - a.name.length);
  const unknown = pages.flatMap((page) =>
    [...readText(page).matchAll(/^(?:\$ )?papaya-agent ([a-z][^#\r\n]*)/gm)]
      .filter(([, line]) => {
        const command = commands.find(({ name }) => `${line} `.startsWith(`${name} `));
        const known = Object.keys(command?.flags ?? {}).map(longName);
        return !command || line.match(/(?<= )--[a-z-]+/g)?.some((flag) => !known.includes(flag));
      })
      .map(([line]) => `${page}: ${line}`)
  );
  deepStrictEqual(unknown, []);
});
