import { type ConnectedOptions, writeConnectedHome } from "../../tools/connected.ts";
import { startPapaya } from "../../tools/local-papaya/mod.ts";
import { Machine } from "../../tools/machine.ts";

/** A stand-in server, and a scratch machine that is connected to it. */
export function connectedMachine(settings = {}, options: ConnectedOptions = {}) {
  const papaya = startPapaya(settings);
  const machine = new Machine({ PAPAYA_API_URL: papaya.url });
  const connection = papaya.connect();
  writeConnectedHome(machine.home, papaya, connection, options);
  return {
    papaya,
    machine,
    connection,
    async [Symbol.asyncDispose]() {
      await machine[Symbol.asyncDispose]();
      await papaya[Symbol.asyncDispose]();
    },
  };
}
