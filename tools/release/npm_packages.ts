/**
 * Both npm packages, from the one shim. They differ only in their manifest, README and hashes.
 *
 * @module
 */

import { cpSync } from "node:fs";
import { join } from "pathe";
import shim from "../../npm-shim/package.json" with { type: "json" };
import { type Release, RELEASE_FILE, RELEASES_URL } from "../../src/install/releases.ts";
import { remove } from "../../src/lib/files.ts";
import { type Program, ROOT } from "../build.ts";

export const REPOSITORY: string = RELEASES_URL.replace(/\/releases$/, "");

const ABOUT: Record<
  Program,
  { description: string; start: string; page: string; license?: string }
> = {
  "papaya-agent": {
    description: "Connects Claude Code, Codex and Cursor to Papaya",
    start: "npx papaya-agent connect",
    page: "installing",
  },
  "pacerelle-mcp": {
    description: "An MCP server that gives an assistant an encrypted Pacerelle inbox",
    start: "npx -y pacerelle-mcp --help",
    page: "pacerelle",
    license: "AGPL-3.0-only",
  },
};

/** What a package knows of the release: where its own binaries are, and their hashes. */
export function packageRelease(name: Program, release: Release): Release & { url: string } {
  const files = Object.entries(release.files).filter(([asset]) => asset.startsWith(`${name}-`));
  return { ...release, url: RELEASES_URL, files: Object.fromEntries(files) };
}

/** Makes `<folder>/npm/<name>` ready for `npm pack`, and returns it. */
export function writePackage(folder: string, name: Program, release: Release): string {
  const into = join(folder, "npm", name);
  const { description, start, page, license } = ABOUT[name];
  const { version } = release;
  const homepage = `${REPOSITORY}/blob/v${version}/docs/${page}.md`;
  const write = (file: string, text: string): void =>
    Deno.writeTextFileSync(join(into, file), `${text}\n`);
  const writeJson = (file: string, value: unknown): void =>
    write(file, JSON.stringify(value, null, 2));
  remove(into);
  cpSync(join(ROOT, "npm-shim"), into, { recursive: true });

  // Provenance is refused unless this is the repository that runs the release.
  const repository = { type: "git", url: `git+${REPOSITORY}.git` };
  const bin = { [name]: "bin.js" };
  writeJson("package.json", {
    name,
    version,
    description,
    license,
    homepage,
    repository,
    bin,
    ...shim,
  });
  writeJson(RELEASE_FILE, packageRelease(name, release));
  write(
    "README.md",
    `# ${name}\n\n${description}.\n\n\`\`\`sh\n${start}\n\`\`\`\n\nOn its first run this package ` +
      `downloads one binary and checks it against a hash that it carries. See the [manual](${homepage}).`,
  );
  return into;
}
