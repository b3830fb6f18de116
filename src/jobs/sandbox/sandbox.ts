/**
 * A job's sandbox, from before its host starts until after it has ended.
 *
 * @module
 */

import type { RunRequest } from "../../hosts/runner/runner.ts";
import type { Denial } from "../../hosts/runner/sandbox.ts";
import { findCheckout } from "../../lib/git.ts";
import { existingPath, isInside, join, realPath } from "../../lib/paths.ts";
import { userHome } from "../../lib/platform.ts";
import { redact } from "../../lib/redact.ts";
import { lstat } from "../../lib/tree.ts";
import { projectBriefing, sandboxBriefing } from "./briefing.ts";
import { type DenialContext, denialsIn, explain, type ExplainedDenial } from "./denials.ts";
import { preparePolicy, type SandboxSetting } from "./policy.ts";
import { isListening } from "./ports.ts";
import { surveyProject } from "./project.ts";

const MOST_DENIALS = 20;
/** A command's errors are at the end of its output. */
const OUTPUT_READ = 64 * 1024;

export interface Sandbox extends Disposable {
  /** This sandbox's part of what a runner is asked. */
  readonly request: Pick<RunRequest, "env" | "policy" | "onDenial" | "onToolOutput">;
  /** Tells the model what it may reach, and of the repository's skills and nested instructions. */
  readonly briefing: string;
  /** What the job has been refused so far, each once. */
  readonly denials: readonly ExplainedDenial[];
}

function whatIsAt(named: string): ReturnType<DenialContext["entryAt"]> {
  const path = existingPath(named);
  const entry = path && lstat(path);
  if (!path || !entry) return undefined;
  return { path, kind: entry.isDirectory ? "folder" : entry.isSocket ? "socket" : "file" };
}

export async function openSandbox(
  setting: SandboxSetting & { onDenial(denial: ExplainedDenial): void },
): Promise<Sandbox> {
  const { confinement, workplace: { directory, checkout } } = setting;
  const top = findCheckout(directory)?.root ?? directory;
  const personsHome = realPath(userHome(setting.env));
  // A repository of dotfiles has the whole home for its checkout.
  const root = isInside(personsHome, top) ? directory : top;
  const project = surveyProject(root);
  using preparing = new DisposableStack();
  const { policy, env } = confinement.sandbox
    ? await preparePolicy(setting, { root, project }, preparing)
    : { policy: undefined, env: { ...setting.env, ...setting.workplace.env } };

  const context: DenialContext | undefined = policy && {
    policy,
    ports: confinement.ports,
    directory,
    personsHome,
    unreadable: [realPath(setting.home), join(personsHome, ".papaya-agent")],
    unwritable: checkout ? [checkout] : [],
    entryAt: whatIsAt,
    isListening,
  };
  const denials: ExplainedDenial[] = [];
  const onDenial = ({ kind, target }: Denial): void => {
    if (!context || denials.length >= MOST_DENIALS) return;
    const denial = explain({ kind, target: redact(target) }, context);
    if (denials.some((known) => (known.flag ?? known.text) === (denial.flag ?? denial.text))) {
      return;
    }
    denials.push(denial);
    setting.onDenial(denial);
  };

  const briefings = [policy && sandboxBriefing(confinement), projectBriefing(project, directory)];
  const held = preparing.move();
  return {
    request: {
      env,
      policy,
      onDenial,
      onToolOutput({ output }) {
        if (context) denialsIn(output.slice(-OUTPUT_READ), context).forEach(onDenial);
      },
    },
    briefing: briefings.filter(Boolean).join("\n\n"),
    denials,
    [Symbol.dispose]: () => held.dispose(),
  };
}
