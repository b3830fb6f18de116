import { globSync } from "node:fs";
import { dirname, join } from "pathe";
import { exists } from "../../src/lib/files.ts";
import { launcherScript, thisSystem } from "../../src/lib/platform.ts";
import { VERSION } from "../../src/lib/self.ts";
import { DIST } from "../../tools/build.ts";
import { writeAssets } from "../../tools/release/assets.ts";
import { binaryPath } from "../../tools/release/systems.ts";

/** The built launcher, also in a run that tests a compiled binary. */
export const LAUNCHER = join(DIST, "papaya-agent");

export const installedPath = (machine) =>
  join(machine.userHome, ".local/share/papaya-agent/bin/papaya-agent");

/** A script that stands in for a compiled `papaya-agent` of this version. */
export function standInBinary(machine, version = VERSION) {
  const folder = join(machine.root, `bundles-${version}`);
  for (const name of globSync("*.js", { cwd: DIST })) {
    const code = Deno.readTextFileSync(join(DIST, name));
    machine.write(join(folder, name), code.replaceAll(`"${VERSION}"`, `"${version}"`));
  }
  return launcherScript(Deno.execPath(), join(folder, "main.js"));
}

/**
 * Serves a release on loopback as GitHub does, through a redirect, and points the machine at it.
 * Set `alter` to change what is sent for a binary.
 */
export async function serveRelease(machine, binaries, { version = VERSION, tls = {} } = {}) {
  const folder = Deno.makeTempDirSync({ dir: machine.root });
  for (const [program, script] of Object.entries(binaries)) {
    machine.write(binaryPath(folder, program, thisSystem()), script);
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
  const server = Deno.serve(options, async (request) => {
    const { pathname } = new URL(request.url);
    const name = pathname.split("/").at(-1);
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
  const served = {
    folder,
    release,
    port,
    downloads: 0,
    alter: undefined,
    async [Symbol.asyncDispose]() {
      stop.abort();
      await server.finished;
    },
  };
  machine.env.PAPAYA_AGENT_RELEASE_URL = `http://127.0.0.1:${port}`;
  machine.env.PACERELLE_MCP_RELEASE_URL = `http://127.0.0.1:${port}`;
  return served;
}

const through = (bytes, transform) =>
  new Response(new Blob([bytes]).stream().pipeThrough(transform)).bytes();
const repacked = (change) => async (bytes) =>
  through(
    change(await through(bytes, new DecompressionStream("gzip"))),
    new CompressionStream("gzip"),
  );

/** Ways for a download to go wrong, as values of `alter`. */
export const BAD_DOWNLOADS = {
  "a changed byte": repacked((bytes) => bytes.with(-2, 32)),
  "too many bytes": repacked((bytes) => new Blob([bytes, "\n"])),
  "a cut download": (bytes) => bytes.subarray(0, bytes.length / 2),
  "a web page": () => "<html>Sign in to the guest network</html>",
};
