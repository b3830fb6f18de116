/**
 * What the person and the model are told of a job's reach, and of the repository's guidance.
 *
 * @module
 */

import type { Confinement } from "../../hosts/runner/confinement.ts";
import { readText } from "../../lib/files.ts";
import { dirname, isInside, relative } from "../../lib/paths.ts";
import { oneLine } from "../../lib/text.ts";
import type { ProjectFiles } from "./project.ts";

const MOST_LISTED = 50;

function reach({ hosts, ports, readable, writable, variables }: Confinement): string[] {
  // Only Linux gives a sandbox a localhost of its own.
  const local = Deno.build.os === "linux"
    ? ports.map((port) => `localhost:${port}`)
    : ["every port of localhost"];
  return [
    `write ${["the job's directory", "private caches", ...writable].join(", ")}`,
    `read ${["the system", "toolchains", ...readable].join(", ")}`,
    `reach ${[...hosts, ...local].join(", ") || "no network"}`,
    ...variables.length ? [`see $${variables.join(", $")}`] : [],
  ];
}

/** For the person, at the listener's start. */
export function reachLine(confinement: Confinement): string {
  const { sandbox, servers } = confinement;
  const own = servers.length ? [`use the MCP servers ${servers.join(", ")}`] : [];
  const can = sandbox ? reach(confinement) : ["do all that your account can, with no sandbox"];
  return `jobs can ${[...can, ...own].join("; ")}`;
}

export function sandboxBriefing(confinement: Confinement): string {
  return [
    "# Your sandbox",
    `You can ${reach(confinement).join("; ")}.`,
    "Everything else on this machine is hidden, credentials included, and so looks missing. " +
    "$HOME is yours alone, with warm caches, and $TMPDIR lasts for this run. " +
    "What you write anywhere else is refused or lost.",
    "Tests may open ports on localhost. Start a server and its client in one command, " +
    "since each command may get a network of its own.",
    "Do not try to get around a refusal. Do what you can without it, and say what you lacked: " +
    "the owner of this machine can allow it.",
  ].join("\n\n");
}

/** A skill's description, from its front matter. It may be folded over several lines. */
function descriptionOf(skill: string): string {
  const matter = /^---\r?\n(.*?)\n---/s.exec(readText(skill) ?? "")?.[1] ?? "";
  return oneLine(/^description:[ \t]*[>|]?-?(.*(\r?\n[ \t].*)*)/m.exec(matter)?.[1] ?? "", 300);
}

/** The hosts find these only together with the repository's hooks, which a job does not load. */
export function projectBriefing(project: ProjectFiles, directory: string): string {
  const item = (path: string): string => `- ${JSON.stringify(relative(directory, path))}`;
  const section = (title: string, intro: string, items: string[]): string[] =>
    items.length ? [`# ${title}`, intro, items.slice(0, MOST_LISTED).join("\n")] : [];
  const nested = project("CLAUDE.md", "AGENTS.md")
    .filter((path) => !isInside(directory, dirname(path).replace(/\/\.claude$/, "")));
  const skills = project("SKILL.md")
    .filter((path) => /\/\.(claude|agents|codex)\/skills\/[^/]+\/SKILL\.md$/.test(path));
  return [
    ...section(
      "Instructions for parts of the repository",
      "Read each before you change anything in its folder.",
      nested.map(item),
    ),
    ...section(
      "The repository's skills",
      "When one fits the work, read its file and follow it.",
      skills.map((path) => `${item(path)}: ${descriptionOf(path)}`),
    ),
  ].join("\n\n");
}
