import { deepStrictEqual, strictEqual } from "node:assert";
import { join } from "pathe";
import { agentText } from "../../src/service/launchd.ts";
import { unitText } from "../../src/service/systemd.ts";
import { Machine } from "../../tools/machine.ts";
import { systemProgram } from "../../tools/peers/mod.ts";
import { connectedMachine } from "../support/connected_machine.ts";

const AWKWARD = ["100%h", `"q" 'r' \\`, "a\nExecStartPre=/bin/false", ";", "", "é😀 <&>\r"];
const ignore = Deno.build.os !== "linux";

async function verify(machine, unit, env = {}) {
  const path = machine.write(join(machine.root, "papaya-agent.service"), unit, 0o644);
  return await machine.run(["--user", "verify", path], {
    program: await systemProgram("systemd-analyze", "systemd"),
    env: { XDG_RUNTIME_DIR: machine.env.TMPDIR, ...env },
  });
}

Deno.test("systemd-analyze finds nothing to say about the unit", { ignore }, async () => {
  await using rig = connectedMachine();
  const flags = ["--run", "sh -c 'echo $HOME 100%'", "--match", '"kind": "\\w+"$'];
  const { stdout: unit } = await rig.machine.run(["service", "install", "--print", ...flags]);
  const { code, stdout, stderr } = await verify(rig.machine, unit);
  deepStrictEqual({ code, stdout, stderr }, { code: 0, stdout: "", stderr: "" });
  strictEqual((await verify(rig.machine, unit.replace(/ExecStart="?/, "$&/missing"))).code, 1);
});

Deno.test("systemd reads awkward arguments back as they were given", { ignore }, async () => {
  await using machine = new Machine();
  const argv = [machine.script("o'clock", ""), ...AWKWARD, "$HOME"];
  const unit = unitText({ name: "default", argv, env: { A: '$x %h "y"' }, logFile: "" });
  const { code, stdout } = await verify(machine, unit, { SYSTEMD_LOG_LEVEL: "debug" });
  strictEqual(code, 0);
  strictEqual(/Environment: (.*)/.exec(stdout)[1], 'A=$x %h "y"');
  const words = Array.from(
    /Command Line: (.*)/.exec(stdout)[1].matchAll(/"((?:\\.|[^"])*)"|\S+/g),
    ([bare, quoted = bare]) => quoted.replace(/\\(.)/g, (_, c) => ({ n: "\n", r: "\r" })[c] ?? c),
  );
  // The doubled dollar becomes one when the command is started.
  deepStrictEqual(words, ["/usr/bin/env", argv[0], ...AWKWARD, "$$HOME"]);
});

Deno.test("a property list parser reads the launchd agent back as it was given", async () => {
  await using machine = new Machine();
  const service = { name: "a", argv: AWKWARD, env: { PATH: "/a b&c" }, logFile: "/l" };
  const script =
    "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))";
  const { stdout } = await machine.run(["-c", script], {
    program: await systemProgram("python3"),
    stdin: agentText(service, true),
  });
  const { Label, ProgramArguments, EnvironmentVariables, KeepAlive } = JSON.parse(stdout);
  deepStrictEqual(
    [Label, ProgramArguments, EnvironmentVariables, KeepAlive],
    ["ai.trypapaya.agent.a", AWKWARD, service.env, { SuccessfulExit: false }],
  );
});
