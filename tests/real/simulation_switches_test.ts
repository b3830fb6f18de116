/** These need no outside program, but are too long for the quick tests. */

import { ok } from "node:assert";
import { join } from "pathe";
import { SWITCHES } from "../simulation/simulate.ts";

Deno.test("listeners keep their promises through 500 stories under each switch", async () => {
  const script = join(import.meta.dirname, "../simulation/switch.ts");
  // The quick tests have the default.
  const ends = await Promise.all(
    Object.keys(SWITCHES).slice(1).map((name) =>
      new Deno.Command(Deno.execPath(), { args: ["run", "-A", script, name] }).output()
    ),
  );
  for (const { success, stderr } of ends) ok(success, new TextDecoder().decode(stderr));
});
