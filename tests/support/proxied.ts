import { writeConnectedHome } from "../../tools/connected.ts";
import { FaultyProxy } from "./faulty_proxy.ts";
import { listening } from "./listening.ts";

/** A listening machine whose way to Papaya leads through a faulty proxy, over HTTP/2 if given `tls`. */
export function proxied({ tls = undefined, settings = {}, options = {} } = {}) {
  const world = listening(settings, options);
  const { papaya, machine, connection } = world;
  const proxy = new FaultyProxy(papaya.url, tls);
  machine.env.PAPAYA_API_URL = proxy.url;
  if (tls) machine.env.NODE_EXTRA_CA_CERTS = machine.write(world.path("ca.pem"), tls.authority);
  writeConnectedHome(machine.home, proxy, connection, options);
  return {
    ...world,
    proxy,
    async [Symbol.asyncDispose]() {
      await machine[Symbol.asyncDispose]();
      await proxy[Symbol.asyncDispose]();
      await papaya[Symbol.asyncDispose]();
    },
  };
}
