/**
 * A release on loopback, for tests and trials.
 *
 * @module
 */

import { basename, dirname, join } from "pathe";
import type { Release } from "../../src/install/releases.ts";
import { exists, filesIn, writeAtomic } from "../../src/lib/files.ts";
import { thisSystem } from "../../src/lib/platform.ts";
import { VERSION } from "../../src/lib/self.ts";
import type { Program } from "../build.ts";
import type { Machine } from "../machine.ts";
import { writeAssets } from "./assets.ts";
import { binaryPath } from "./systems.ts";

export interface LocalRelease extends AsyncDisposable {
  /** As `compile` and `package` would have left it. */
  readonly folder: string;
  readonly release: Release;
  readonly port: number;
  /** Of `.gz` files. */
  downloads: number;
  /** Changes what is sent for a `.gz` file. */
  alter?(bytes: Uint8Array): BodyInit | Promise<BodyInit>;
}

export interface LocalReleaseOptions {
  /** @default VERSION */
  version?: string;
  /** Each gets the same binaries. @default this one */
  systems?: readonly string[];
  tls?: Deno.TlsCertifiedKeyPem;
}

/** Serves `binaries` as GitHub does, through a redirect, and points the machine at them. */
export async function serveRelease(
  machine: Machine,
  binaries: Partial<Record<Program, string | Uint8Array>>,
  { version = VERSION, systems = [thisSystem()], tls }: LocalReleaseOptions = {},
): Promise<LocalRelease> {
  const folder = Deno.makeTempDirSync({ dir: machine.root });
  for (const [program, content] of Object.entries(binaries)) {
    for (const system of systems) {
      writeAtomic(binaryPath(folder, program as Program, system), content, { durable: false });
    }
  }
  const release = await writeAssets(folder, version);
  const stop = new AbortController();
  const options = {
    hostname: "127.0.0.1",
    port: 0,
    signal: stop.signal,
    onListen() {},
    onError: () => new Response(),
    ...tls,
  };
  const server = Deno.serve(options, async (request): Promise<Response> => {
    const { pathname } = new URL(request.url);
    const name = basename(pathname);
    if ([`/download/v${version}`, "/latest/download"].includes(dirname(pathname))) {
      return new Response(null, { status: 302, headers: { location: `/storage/${name}` } });
    }
    const path = join(folder, "assets", name);
    if (dirname(pathname) !== "/storage" || !exists(path)) {
      return new Response(null, { status: 404 });
    }
    const bytes = Deno.readFileSync(path);
    if (!name.endsWith(".gz")) return new Response(bytes);
    served.downloads++;
    return new Response(await (served.alter?.(bytes) ?? bytes));
  });
  const { port } = server.addr;
  const served: LocalRelease = {
    folder,
    release,
    port,
    downloads: 0,
    async [Symbol.asyncDispose]() {
      stop.abort();
      await server.finished;
    },
  };
  machine.env.PAPAYA_AGENT_RELEASE_URL = `http://127.0.0.1:${port}`;
  machine.env.PACERELLE_MCP_RELEASE_URL = `http://127.0.0.1:${port}`;
  return served;
}

/** Copies the bundles in `from`, as if they had been built for another version. */
export function copyAsVersion(from: string, into: string, version: string): void {
  for (const path of filesIn(from).filter((each) => each.endsWith(".js"))) {
    const code = Deno.readTextFileSync(path).replaceAll(`"${VERSION}"`, `"${version}"`);
    writeAtomic(join(into, basename(path)), code, { durable: false });
  }
}
