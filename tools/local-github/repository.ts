/**
 * The stand-in's one repository: a real bare one, served by git's own HTTP backend.
 *
 * @module
 */

import type { Machine } from "../machine.ts";

export class HostedRepository {
  readonly path: string;
  readonly #env: Record<string, string>;

  constructor(machine: Machine, path: string) {
    this.path = path;
    this.#env = machine.environment({ GIT_DIR: path });
  }

  /** What git printed, or `undefined` if it failed. */
  git(...args: string[]): string | undefined {
    const { success, stdout } = new Deno.Command("git", { args, env: this.#env, clearEnv: true })
      .outputSync();
    return success ? new TextDecoder().decode(stdout).trim() : undefined;
  }

  tip(branch: string): string | undefined {
    return this.git("rev-parse", "--verify", `refs/heads/${branch}`);
  }

  /** The tree that a merge would have, unless it conflicts. */
  merged(base: string, head: string): string | undefined {
    return this.git("merge-tree", "--write-tree", base, head);
  }

  /** `below` is the part of the request's path after the repository's name. */
  async serve(request: Request, below: string): Promise<Response> {
    const header = (name: string): string => request.headers.get(name) ?? "";
    const backend = new Deno.Command("git", {
      args: ["http-backend"],
      clearEnv: true,
      env: {
        ...this.#env,
        GIT_PROJECT_ROOT: this.path,
        GIT_HTTP_EXPORT_ALL: "1",
        GIT_PROTOCOL: header("git-protocol"),
        REMOTE_USER: "owner",
        REQUEST_METHOD: request.method,
        PATH_INFO: below,
        QUERY_STRING: new URL(request.url).search.slice(1),
        CONTENT_TYPE: header("content-type"),
        HTTP_CONTENT_ENCODING: header("content-encoding"),
      },
      stdin: "piped",
      stdout: "piped",
      stderr: "null",
    }).spawn();
    const fed = (request.body?.pipeTo(backend.stdin) ?? backend.stdin.close()).catch(() => {});
    const [{ stdout }] = await Promise.all([backend.output(), fed]);
    const [head = ""] = new TextDecoder().decode(stdout.subarray(0, 2000)).split("\r\n\r\n");
    const headers = new Headers(head.split("\r\n").map((line) => line.split(": ")));
    const status = parseInt(headers.get("status") ?? "200");
    return new Response(stdout.slice(head.length + 4), { status, headers });
  }
}
