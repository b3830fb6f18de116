export { installer } from "./install.ts";
export { claudeRunner as runner } from "./runner.ts";
