import { HOSTS } from "./registry.ts";

const loading = Object.values(HOSTS).filter((host) => host.runsJobs).map((host) => host.load());
export const RUNNERS = (await Promise.all(loading)).flatMap(({ runner }) => runner ?? []);
