import { deepStrictEqual, match, ok, strictEqual } from "node:assert";
import { join } from "pathe";
import { startPapaya } from "../../tools/local-papaya/mod.ts";
import { Machine, until } from "../../tools/machine.ts";
import { certificates } from "../support/certificates.ts";
import { newMachine } from "../support/signing_in.ts";
import { proxyTo } from "../support/tunnel.ts";

const LOGIN = ["login", "--token-stdin"];

/** A server behind a company's own authority, as a gateway that re-signs traffic presents it. */
async function resignedPapaya(machine: Machine) {
  const { authority, ...tls } = await certificates();
  machine.write(join(machine.work, "authority.pem"), authority);
  return startPapaya({ tls });
}

Deno.test("an unknown authority is named as the problem, and trusted once it is supplied", async () => {
  await using machine = new Machine();
  await using papaya = await resignedPapaya(machine);
  const login = (env) =>
    machine.run(LOGIN, {
      stdin: papaya.connect().token,
      env: { PAPAYA_API_URL: papaya.url, ...env },
    });

  const refused = await login({});
  strictEqual(refused.code, 2);
  match(refused.stderr, /certificate .* is not trusted.*\n.*NODE_EXTRA_CA_CERTS/);
  strictEqual(papaya.requests.length, 0);
  // SSL_CERT_FILE is where the system's store is, so it shows that the store is read.
  for (const name of ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"]) {
    strictEqual((await login({ [name]: join(machine.work, "authority.pem") })).code, 0, name);
  }
  Deno.mkdirSync(join(machine.work, "a folder"));
  strictEqual((await login({ SSL_CERT_DIR: `/missing:${machine.work}` })).code, 0);
  strictEqual((await login({ SSL_CERT_DIR: machine.bin })).code, 2);
});

Deno.test("requests and the socket go through HTTPS_PROXY", async () => {
  await using machine = new Machine({ PAPAYA_API_URL: "https://papaya.test" });
  await using papaya = await resignedPapaya(machine);
  using proxy = await proxyTo(Number(new URL(papaya.url).port));
  const env = { HTTPS_PROXY: proxy.url, SSL_CERT_FILE: join(machine.work, "authority.pem") };

  strictEqual((await machine.run(LOGIN, { stdin: papaya.connect().token, env })).code, 0);
  const listener = machine.start(["listen", "--run", "true"], { env });
  await until(() => papaya.doorbell.ears.size);
  await listener.kill();
  ok(proxy.seen.length >= 3 && proxy.seen.every((target) => target === "papaya.test:443"));
});

Deno.test("a server on this machine is never reached through a proxy", async () => {
  await using setup = newMachine();
  using proxy = await proxyTo(9);
  const env = { http_proxy: proxy.url, ALL_PROXY: proxy.url, no_proxy: "example.test" };
  const { code } = await setup.machine.run(LOGIN, { stdin: setup.papaya.connect().token, env });
  deepStrictEqual([code, proxy.seen], [0, []]);
});
