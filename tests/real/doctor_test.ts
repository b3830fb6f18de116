import { match, strictEqual } from "node:assert";
import { join } from "pathe";
import { readText } from "../../src/lib/files.ts";
import { writeConnectedHome } from "../../tools/connected.ts";
import { startPapaya } from "../../tools/local-papaya/mod.ts";
import { Machine } from "../../tools/machine.ts";
import { systemProgram } from "../../tools/peers/mod.ts";
import { realListener } from "../support/real_listener.ts";

Deno.test("doctor tells an untrusted certificate from a trusted one", async () => {
  await using machine = new Machine({ PAPAYA_API_URL: undefined });
  const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(machine.root, name));
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost " +
    "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
  const program = await systemProgram("openssl");
  await machine.run([...request.split(" "), "-out", cert, "-keyout", key], { program });
  await using papaya = startPapaya({ tls: { cert: readText(cert), key: readText(key) } });
  writeConnectedHome(machine.home, papaya, papaya.connect());

  match((await machine.run(["doctor"])).stdout, /FAIL +tls .*\n.*NODE_EXTRA_CA_CERTS/);
  const { stdout } = await machine.run(["doctor"], { env: { NODE_EXTRA_CA_CERTS: cert } });
  match(stdout, /ok +tls[^]*ok +token/);
});

for (const host of ["claude", "codex"]) {
  Deno.test(`doctor proves the real ${host}'s sandbox`, async () => {
    await using rig = await realListener(host);
    const { code, stdout } = await rig.machine.run(["doctor"]);
    match(stdout, /ok +sandbox/);
    strictEqual(code, 0);
  });
}
