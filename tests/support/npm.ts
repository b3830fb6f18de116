import { strictEqual } from "node:assert";
import { dirname, join } from "pathe";
import { findProgram } from "../../src/lib/platform.ts";
import { writePackage } from "../../tools/release/npm_packages.ts";

const real = Deno.env.toObject();

/** Puts Node and npm on the machine's PATH, and nothing else from their folder. Returns a remover. */
export function addNode(machine, node = findProgram("node", real, "/")) {
  const npm = findProgram("npm", real, "/");
  const links = Object.entries({ node, npm, npx: join(dirname(npm), "npx") });
  for (const [name, path] of links) {
    Deno.symlinkSync(Deno.realPathSync(path), join(machine.bin, name));
  }
  machine.env.npm_config_update_notifier = "false";
  return () => links.forEach(([name]) => Deno.removeSync(join(machine.bin, name)));
}

/** What a build on the scratch machine needs in order to reach the package registry. */
export function registryAccess() {
  const wanted =
    /^(npm_config_registry|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|DENO_CERT|DENO_TLS_CA_STORE)$/i;
  return Object.fromEntries(Object.entries(real).filter(([name]) => wanted.test(name)));
}

/** The path of the tarball that `npm pack` makes of a served release's package. */
export async function pack(machine, { folder, release }, name) {
  const cwd = writePackage(folder, name, release);
  const { code, stdout, stderr } = await machine.run(["pack", "--offline"], {
    program: "npm",
    cwd,
  });
  strictEqual(code, 0, stderr);
  return join(cwd, stdout.trim());
}
