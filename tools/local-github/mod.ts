/**
 * A stand-in for GitHub: git over HTTP on loopback, and the REST API on a Unix socket, to which
 * `gh` is told to send everything. Both need the token.
 *
 * @module
 */

import { join } from "pathe";
import type { Machine } from "../machine.ts";
import { Api, FULL_NAME, type Pull, TOKEN } from "./api.ts";
import { HostedRepository } from "./repository.ts";

export { TOKEN };

/** Stands in front of a request. `answer` lets the stand-in act on it. */
export type Interceptor = (route: string, answer: () => Promise<Response>) => Promise<Response>;

export class GitHub implements AsyncDisposable {
  readonly repository: HostedRepository;
  readonly api: Api;
  /** The address to clone from. */
  readonly url: string;
  readonly requests: { route: string; status: number }[] = [];
  intercept: Interceptor = (_route, answer) => answer();
  readonly #servers: Deno.HttpServer[];
  #lastId = 0;

  private constructor(machine: Machine, socket: string) {
    this.repository = new HostedRepository(machine, join(machine.root, `${FULL_NAME}.git`));
    this.api = new Api(this.repository);
    const logged =
      (handle: (request: Request) => Promise<Response>) => async (request: Request) => {
        const route = `${request.method} ${new URL(request.url).pathname}`;
        const response = await this.intercept(route, () => handle(request));
        this.requests.push({ route, status: response.status });
        return response;
      };
    const git = Deno.serve(
      { hostname: "127.0.0.1", port: 0, onListen() {} },
      logged((request) => this.#serveGit(request)),
    );
    const api = Deno.serve(
      { path: socket, onListen() {} },
      logged((request) => this.api.handle(request)),
    );
    this.#servers = [git, api];
    this.url = `http://127.0.0.1:${git.addr.port}/${FULL_NAME}.git`;
  }

  /** Becomes `origin` of the machine's repository, and signs its git and its `gh` in. */
  static async start(machine: Machine): Promise<GitHub> {
    const { root, userHome, work } = machine;
    const socket = join(root, "github.sock");
    await machine.git(["clone", "-q", "--bare", work, join(root, `${FULL_NAME}.git`)]);
    const github = new GitHub(machine, socket);
    const login = `http://owner:${TOKEN}@${new URL(github.url).host}\n`;
    machine.write(join(userHome, ".git-credentials"), login);
    await machine.git(["config", "--global", "credential.helper", "store"]);
    await machine.git(["remote", "add", "origin", github.url]);
    machine.write(
      join(userHome, ".config/gh/config.yml"),
      `version: "1"\ntelemetry: disabled\nhttp_unix_socket: ${socket}\n`,
    );
    machine.write(
      join(userHome, ".config/gh/hosts.yml"),
      `127.0.0.1:\n  user: owner\n  oauth_token: ${TOKEN}\n`,
    );
    return github;
  }

  /** Adds a review, a comment on a line, or a comment in the conversation. Returns its id. */
  write(
    pull: Pull,
    list: "reviews" | "reviewComments" | "comments",
    login: string,
    fields: object,
  ): number {
    const type = login.endsWith("[bot]") ? "Bot" : "User";
    pull[list].push({ id: ++this.#lastId, user: { login, type }, ...fields });
    return this.#lastId;
  }

  /** Squashes it, and deletes its branch. */
  merge(pull: Pull): void {
    const { repository } = this;
    const { base, head, title } = pull;
    const tree = repository.merged(base, head)!;
    const commit = repository.git("commit-tree", tree, "-p", base, "-m", title)!;
    repository.git("update-ref", `refs/heads/${base}`, commit);
    pull.closed = { sha: repository.tip(head)!, merged: true };
    repository.git("update-ref", "-d", `refs/heads/${head}`);
  }

  close(pull: Pull): void {
    pull.closed = { sha: this.repository.tip(pull.head)!, merged: false };
  }

  async #serveGit(request: Request): Promise<Response> {
    if (request.headers.get("authorization") !== `Basic ${btoa(`owner:${TOKEN}`)}`) {
      const headers = { "www-authenticate": 'Basic realm="GitHub"' };
      return new Response(null, { status: 401, headers });
    }
    return await this.repository.serve(request, new URL(request.url).pathname.split(".git")[1]!);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.#servers.map((server) => server.shutdown()));
  }
}
