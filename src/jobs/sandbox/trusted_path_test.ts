import { deepStrictEqual, match } from "node:assert";
import { join } from "pathe";
import { needs } from "../../../tests/support/needs.ts";
import { Machine } from "../../../tools/machine.ts";
import { withTrustedPath } from "./trusted_path.ts";

needs("sh").test(
  "a shim gives its global version, or else what is further along PATH",
  async () => {
    await using machine = new Machine();
    const script = (path, body) =>
      machine.write(join(machine.userHome, path), `#!/bin/sh\n${body}\n`, 0o755);
    for (const [manager, has] of [["nodenv", "node"], ["pyenv", "python"]]) {
      script(`.${manager}/${has}`, `echo "global ${has} in $PWD with $1"`);
      script(
        `.${manager}/bin/${manager}`,
        `[ "$2" = ${has} ] && { cat .version || echo ~/.${manager}/${has}; }`,
      );
      for (const name of ["node", "python", "basename", "absent"]) {
        script(`.${manager}/shims/${name}`, 'exec "$(cat .version)"');
      }
    }
    machine.write(join(machine.work, ".version"), script("own", "echo own"));
    const PATH = [".nodenv", ".pyenv"].map((top) => join(machine.userHome, top, "shims"))
      .concat("/usr/bin", "/bin").join(":");
    const run = (env) =>
      machine.run(["-c", "node 'a b'; python c; basename /d; absent"], { program: "sh", env });
    deepStrictEqual((await run({ PATH })).stdout, "own\n".repeat(4));

    const { stdout, stderr } = await run(withTrustedPath(machine.environment({ PATH }), []));
    deepStrictEqual(stdout.split("\n"), [
      `global node in ${machine.work} with a b`,
      `global python in ${machine.work} with c`,
      "d",
      "",
    ]);
    match(stderr, /no global version of absent/);
  },
);
