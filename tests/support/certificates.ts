import { strictEqual } from "node:assert";
import { join } from "pathe";
import { Machine } from "../../tools/machine.ts";
import { systemProgram } from "../../tools/peers/mod.ts";

/** In PEM: an authority of our own, and its certificate for `localhost` and `papaya.test`. */
export async function certificates() {
  await using machine = new Machine();
  const program = await systemProgram("openssl");
  const issue = async (name: string, ...more: string[]) => {
    const args = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name}`;
    const files = ["-keyout", `${name}.key`, "-out", `${name}.pem`];
    const { code, stderr } = await machine.run([...args.split(" "), ...files, ...more], {
      program,
    });
    strictEqual(code, 0, stderr);
  };
  await issue("authority");
  await issue(
    ...["server", "-CA", "authority.pem", "-CAkey", "authority.key"],
    ...["-addext", "subjectAltName=DNS:localhost,DNS:papaya.test"],
    ...["-addext", "basicConstraints=CA:FALSE"],
  );
  const read = (name: string) => Deno.readTextFileSync(join(machine.work, name));
  return { authority: read("authority.pem"), cert: read("server.pem"), key: read("server.key") };
}
