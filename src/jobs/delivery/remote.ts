/**
 * The remote of the person's repository. Git reaches it with their own settings and credentials,
 * and fails where it would have asked them something.
 *
 * @module
 */

import type { Env } from "../../lib/env.ts";
import { isUserError, usageError, UserError } from "../../lib/errors.ts";
import { addressOf, type Checkout } from "../../lib/git.ts";
import type { Captured } from "../../lib/process.ts";
import { redact } from "../../lib/redact.ts";
import { oneLine, randomHex } from "../../lib/text.ts";
import { FETCH_FLAGS, Git } from "../worktrees/git.ts";

/** Of git's own variables, these say how a remote is reached. */
const REACHING = /^GIT_(SSH|SSL_|HTTP_|PROXY_|ALLOW_PROTOCOL|CONFIG_(COUNT|KEY_|VALUE_))/;
/** Git runs in a session of its own, so ssh has no terminal to ask at. These close the other ways. */
const NO_PROMPTS = { GIT_ASKPASS: "", SSH_ASKPASS_REQUIRE: "never", GCM_INTERACTIVE: "never" };
const SETTINGS = ["push.pushOption=", "http.lowSpeedLimit=1", "http.lowSpeedTime=60"];
const PUSH_FLAGS = ["--porcelain", "--no-follow-tags", "--recurse-submodules=no"];
/** For a question to the remote, and for a transfer. */
const [ASK_MS, TRANSFER_MS] = [30_000, 600_000];

export type Pushed = { readonly link?: string } | { readonly refusal: string };

export class Remote {
  readonly name: string;
  readonly url: string;
  readonly checkout: Checkout;
  readonly #env: Env;
  #base: string | undefined;
  /** Two fetches of one branch would fail on its lock. */
  #fetching: Promise<unknown> = Promise.resolve();

  private constructor(checkout: Checkout, env: Env, name: string, url: string, base?: string) {
    this.checkout = checkout;
    this.#env = env;
    this.name = name;
    this.url = url;
    this.#base = base;
  }

  /** `origin`, or the only remote. Without `base`, work starts from its default branch. */
  static async open(checkout: Checkout, env: Env, base: string | undefined): Promise<Remote> {
    const git = new Git(checkout, env, { variables: reaching(env) });
    const names = await git.list(["remote"]);
    const name = names.length === 1 ? names[0] : names.find((each) => each === "origin");
    if (!name) {
      throw usageError(
        `--deliver needs a remote, and ${checkout.root} has none named origin.`,
        "Add it with git remote add origin URL",
      );
    }
    if (base !== undefined && !await git.succeeds(["check-ref-format", `refs/heads/${base}`])) {
      throw usageError(`--base "${oneLine(base, 80)}" is no branch's name.`, "Give one like main.");
    }
    const [url = ""] = await git.list(["remote", "get-url", name]);
    const pushUrls = await git.list(["remote", "get-url", "--push", "--all", name]);
    const pathOf = (address: string): string => addressOf(address)?.path ?? address;
    // What one repository already has says nothing of what a push would show to another.
    if (pushUrls.length > 1 || pathOf(pushUrls[0]!) !== pathOf(url)) {
      throw usageError(
        `${name} pushes to another repository than it fetches from.`,
        "Listen in a clone of the repository that is to get the branches.",
      );
    }
    return new Remote(checkout, env, name, url, base);
  }

  /** Throws unless fetching and pushing work. It changes nothing on the remote. */
  async check(): Promise<void> {
    const base = await this.base();
    if (!(await this.heads()).has(base)) {
      throw usageError(`${this.name} has no branch ${base}.`, "Name one that it has with --base.");
    }
    const refspec = `${await this.fetch(base)}:refs/heads/papaya/check-${randomHex(8)}`;
    await this.#run(["push", "--dry-run", ...PUSH_FLAGS, this.name, refspec], ASK_MS);
  }

  /** The branch that work starts from, and is to be merged into. */
  async base(signal?: AbortSignal): Promise<string> {
    if (this.#base) return this.#base;
    const listed = await this.#run(["ls-remote", "--symref", this.name, "HEAD"], ASK_MS, signal);
    this.#base = /^ref: refs\/heads\/(\S+)\tHEAD$/m.exec(listed)?.[1];
    if (this.#base) return this.#base;
    throw usageError(`${this.name} has no default branch.`, "Push one, or name one with --base.");
  }

  /** The base's newest commit. `onStale` is told if the one that was last fetched has to do. */
  async baseCommit(onStale: (error: unknown) => void, signal?: AbortSignal): Promise<string> {
    try {
      return await this.fetch(await this.base(signal), signal);
    } catch (error) {
      const known = isUserError(error) && await this.#fetched(this.#base ?? "HEAD");
      if (!known) throw error;
      onStale(error);
      return known;
    }
  }

  /** The commit of each of its branches. */
  async heads(signal?: AbortSignal): Promise<Map<string, string>> {
    const listed = await this.#run(["ls-remote", "--heads", this.name], ASK_MS, signal);
    const found = listed.matchAll(/^(\w+)\trefs\/heads\/(.+)$/gm);
    return new Map(found.map(([, commit, branch]) => [branch!, commit!]));
  }

  /** Brings `branch` up to date as `<remote>/<branch>`, where jobs see it, and returns its commit. */
  fetch(branch: string, signal?: AbortSignal): Promise<string> {
    const refspec = `+refs/heads/${branch}:refs/remotes/${this.name}/${branch}`;
    const args = ["fetch", "--refmap=", ...FETCH_FLAGS, this.name, refspec];
    const fetched = this.#fetching.then(async () => {
      await this.#run(args, TRANSFER_MS, signal);
      return (await this.#fetched(branch))!;
    });
    this.#fetching = fetched.catch(() => {});
    return fetched;
  }

  /** Git LFS would do this from a hook, and our git runs none. */
  async pushLargeFiles(ids: readonly string[], signal?: AbortSignal): Promise<void> {
    if (ids.length === 0) return;
    await this.#run(["lfs", "push", "--object-id", this.name, ...ids], TRANSFER_MS, signal);
  }

  /** Moves `branch` to `commit` only if it is still at `expected`, or without that still absent. */
  async push(
    { branch, commit, expected = "" }: { branch: string; commit: string; expected?: string },
    signal?: AbortSignal,
  ): Promise<Pushed> {
    const ref = `refs/heads/${branch}`;
    const lease = `--force-with-lease=${ref}:${expected}`;
    const args = ["push", ...PUSH_FLAGS, lease, this.name, `${commit}:${ref}`];
    const done = await this.#git(TRANSFER_MS, signal).attempt(args);
    if (done.exitCode === 0) return { link: reviewLink(done.stderr, branch) };
    const reason = /^!\t.*\t\[remote rejected\] \((.*)\)$/m.exec(done.stdout)?.[1];
    // Anything else, such as a branch that has just moved, may go differently at the next try.
    if (reason === undefined) throw this.#failure(args, done);
    return { refusal: redact([...remoteLines(done.stderr), reason].join("\n")) };
  }

  #fetched(branch: string): Promise<string | undefined> {
    return new Git(this.checkout, this.#env).resolve(`refs/remotes/${this.name}/${branch}`);
  }

  async #run(args: readonly string[], timeoutMs: number, signal?: AbortSignal): Promise<string> {
    const done = await this.#git(timeoutMs, signal).attempt(args);
    if (done.exitCode !== 0) throw this.#failure(args, done);
    return done.stdout;
  }

  #git(timeoutMs: number, signal: AbortSignal | undefined): Git {
    const variables = reaching(this.#env);
    return new Git(this.checkout, this.#env, { signal, timeoutMs, settings: SETTINGS, variables });
  }

  #failure(args: readonly string[], { stderr }: Captured): UserError {
    const action = args.includes("push") ? "push to" : "fetch from";
    const said = oneLine(redact(stderr).replace(/(?<=:\/\/)[^/\s]*@/g, ""), 400);
    return new UserError(`Could not ${action} ${this.name}: ${said || "it did not answer."}`, {
      hint: `See that git fetch and git push work in ${this.checkout.root} without asking ` +
        "anything, as they do with ssh-agent or a credential helper.",
      code: "delivery_unavailable",
    });
  }
}

function reaching(env: Env): Env {
  const own = Object.entries(env).filter(([name]) => REACHING.test(name));
  return { ...Object.fromEntries(own), ...NO_PROMPTS };
}

/** The lines that the remote itself wrote among what git printed. */
function remoteLines(stderr: string): string[] {
  return stderr.split(/[\r\n]+/).flatMap((line) => /^remote: *(.*\S)/.exec(line)?.[1] ?? []);
}

/** The link at which a forge offers to review `branch`. Its other links are not about the push. */
export function reviewLink(stderr: string, branch: string): string | undefined {
  const spellings = [branch, encodeURIComponent(branch)];
  return remoteLines(stderr).join("\n").match(/https?:\/\/[^\s<>`@]+(?!\S)/g)?.find((link) =>
    spellings.some((name) => link.includes(name)) ||
    /\/(merge_requests|pulls?|pull-requests)\/\d+/.test(link)
  );
}
