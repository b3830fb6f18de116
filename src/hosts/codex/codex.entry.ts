export { installer } from "./install.ts";
export { codexRunner as runner } from "./runner.ts";
