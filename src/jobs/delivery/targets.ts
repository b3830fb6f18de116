/**
 * Where the work in each of the listener's repositories is delivered.
 *
 * @module
 */

import type { Clock } from "../../lib/clock.ts";
import type { Env } from "../../lib/env.ts";
import { usageError } from "../../lib/errors.ts";
import { type Address, addressOf, type Checkout } from "../../lib/git.ts";
import { findProgram } from "../../lib/platform.ts";
import { capture } from "../../lib/process.ts";
import { Gh } from "./gh.ts";
import { GitHub } from "./github.ts";
import { Remote } from "./remote.ts";

export interface DeliverySetting {
  readonly mode: "push" | "pr";
  readonly base: string | undefined;
  readonly allowCiChanges: boolean;
  readonly env: Env;
  readonly clock: Clock;
}

export interface Target {
  /** The top of the checkout. */
  readonly root: string;
  readonly remote: Remote;
  /** Only for pull requests. */
  readonly github?: GitHub;
}

export class Targets {
  readonly setting: DeliverySetting;
  readonly #byRoot = new Map<string, Target>();
  /** One for each host, as its rate limit is. */
  readonly #clients = new Map<string, Gh>();

  constructor(setting: DeliverySetting) {
    this.setting = setting;
  }

  get all(): Target[] {
    return [...this.#byRoot.values()];
  }

  /** By the top of its checkout. */
  of(root: string): Target | undefined {
    return this.#byRoot.get(root);
  }

  /** Throws for a repository whose settings rule delivery out. It needs no network. */
  async add(checkout: Checkout): Promise<void> {
    const { mode, base, env } = this.setting;
    const remote = await Remote.open(checkout, env, base);
    const github = mode === "pr" ? await this.#githubOf(remote) : undefined;
    this.#byRoot.set(checkout.root, { root: checkout.root, remote, github });
  }

  /** Throws unless every step of a delivery can be expected to work. */
  async check(): Promise<void> {
    for (const { remote, github } of this.all) {
      await remote.check();
      if (github && !(await github.describe()).canPush) {
        throw usageError(
          `The account that gh is signed in to cannot write to ${remote.name}.`,
          "Run gh auth login with one that can, or use --deliver push.",
          "delivery_unavailable",
        );
      }
      // A token can be allowed to write code, and not to read checks.
      await github?.checks(`heads/${await remote.base()}`);
    }
  }

  async #githubOf({ name, url, checkout: { root } }: Remote): Promise<GitHub> {
    const { env, clock } = this.setting;
    const address = addressOf(url);
    if (!address || !/^[\w.-]+\/[\w.-]+$/.test(address.path)) {
      throw usageError(`${name} is not a repository on GitHub.`, "Use --deliver push.");
    }
    if (!findProgram("gh", env, root)) {
      throw usageError(
        "--deliver pr needs GitHub's gh, which is not on PATH.",
        "Install it and run gh auth login, or use --deliver push.",
      );
    }
    const host = await apiHostOf(address, env, root);
    if (!this.#clients.has(host)) this.#clients.set(host, new Gh(host, env, root, clock));
    return new GitHub(this.#clients.get(host)!, address.path);
  }
}

/** An SSH address may hold an alias from the person's `~/.ssh/config`. */
async function apiHostOf({ host, isSsh }: Address, env: Env, cwd: string): Promise<string> {
  const settings = isSsh && host !== "github.com" && findProgram("ssh", env, cwd)
    ? (await capture({ argv: ["ssh", "-G", "--", host], env, cwd })).stdout
    : "";
  const real = /^hostname (\S+)/m.exec(settings)?.[1] ?? host;
  return real.replace(/^(ssh|www)\.(?=github\.com$)/, "");
}
