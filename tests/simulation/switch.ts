/** Runs 500 stories under the switch that the argument names. */

import { simulate, SWITCHES } from "./simulate.ts";

for (let seed = 1; seed <= 500; seed++) await simulate(seed, { settings: SWITCHES[Deno.args[0]] });
