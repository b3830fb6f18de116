/**
 * The bundle behind the `service` commands, and behind what `connect` and `uninstall` do for services.
 *
 * @module
 */

export { install } from "./install.ts";
export { run } from "./run.ts";
export {
  installedServices,
  removeServices,
  serviceName,
  serviceReport,
  stoppedServiceNotices,
} from "./services.ts";
