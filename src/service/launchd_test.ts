import { deepStrictEqual, doesNotMatch, match, strictEqual } from "node:assert";
import { join } from "pathe";
import { needs } from "../../tests/support/needs.ts";
import { Machine } from "../../tools/machine.ts";
import { readText } from "../lib/files.ts";
import { launchd } from "./launchd.ts";

const { test } = needs("a service manager");

/**
 * Like the real one, it has a `gui` domain only with a desktop, refuses a label that is loaded or
 * is for another kind of session, and unloads only after a while.
 */
const LAUNCHCTL = `cd; kind=\${2%%/*}; echo "$1 $kind" >> calls
[ $kind = user ] || [ -f desktop ] || exit 125
case $1 in
  bootstrap)
    grep -q Background "$3" && wanted=user || wanted=gui
    [ $kind = $wanted ] && [ ! -f $kind ] || exit 5
    touch $kind ;;
  bootout) [ -f $kind ] || exit 3; touch leaving ;;
  print)
    case $2 in */*/*) ;; *) exit ;; esac
    [ -f $kind ] || exit 113
    [ ! -f leaving ] || rm $kind leaving
    printf 'x = {\\n\\tstate = running\\n\\tpid = 42\\n}\\n' ;;
esac`;

function mac(machine) {
  machine.script("launchctl", LAUNCHCTL);
  const env = machine.environment();
  const service = { name: "default", file: join(machine.root, "agent.plist") };
  return {
    logIn: () => machine.write(join(machine.userHome, "desktop"), ""),
    async install() {
      const definition = { name: "default", argv: ["/a"], env: {}, logFile: "/l" };
      const { text, lifetime } = await launchd.define(definition, env);
      machine.write(service.file, text);
      await launchd.start(service, env);
      return lifetime;
    },
    state: () => launchd.state(service, env),
    stop: () => launchd.stop("default", env),
    changes: () => readText(join(machine.userHome, "calls")).match(/^boot.*/gm),
  };
}

test("launchd starts an agent, and replaces it only once the old one has gone", async () => {
  await using machine = new Machine();
  const { logIn, install, state, stop, changes } = mac(machine);
  logIn();
  await install();
  await install();
  deepStrictEqual(changes(), ["bootstrap gui", "bootout gui", "bootstrap gui"]);
  const running = await state();
  deepStrictEqual([running.pid, running.restartCommand[1]], [42, "kickstart"]);
  await stop();
  const { pid, detail, restartCommand } = await state();
  deepStrictEqual([pid, detail, restartCommand[1]], [undefined, "not loaded", "bootstrap"]);
});

test("with no desktop login it runs in the background, until it is installed from one", async () => {
  await using machine = new Machine();
  const { logIn, install, state, changes } = mac(machine);
  match(await install(), /no desktop login/);
  strictEqual((await state()).pid, 42);
  logIn();
  strictEqual((await state()).pid, 42);
  doesNotMatch(await install(), /no desktop login/);
  deepStrictEqual(changes(), ["bootstrap user", "bootout user", "bootstrap gui"]);
});
