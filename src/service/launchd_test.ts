import { deepStrictEqual } from "node:assert";
import { join } from "pathe";
import { Machine } from "../../tools/machine.ts";
import { readText } from "../lib/files.ts";
import { launchd } from "./launchd.ts";

/** Like the real one, it refuses a label that is loaded, and unloads only after a while. */
const LAUNCHCTL = `cd; echo "$1" >> calls
case $1 in
  bootstrap) [ ! -f loaded ] || exit 5; touch loaded ;;
  bootout) [ -f loaded ] || exit 3; touch leaving ;;
  print)
    [ -f loaded ] || exit 113
    [ ! -f leaving ] || rm loaded leaving
    printf 'x = {\\n\\tstate = running\\n\\tpid = 42\\n}\\n' ;;
esac`;

Deno.test("launchd starts an agent, and replaces it only once the old one has gone", async () => {
  await using machine = new Machine();
  machine.script("launchctl", LAUNCHCTL);
  const env = machine.environment();
  await launchd.start("default", env);
  await launchd.start("default", env);
  deepStrictEqual(
    readText(join(machine.userHome, "calls")).trim().split("\n").slice(4),
    ["bootout", "print", "print", "enable", "bootstrap"],
  );
  deepStrictEqual(await launchd.state("default", env), { pid: 42, detail: "running" });
  await launchd.stop("default", env);
  deepStrictEqual(await launchd.state("default", env), { pid: undefined, detail: "not loaded" });
});
