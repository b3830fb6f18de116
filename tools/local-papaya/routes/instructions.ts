/** An instruction's status, follow-ups and result. @module */

import * as z from "zod/mini";
import { checked, invalidField, textUpTo } from "../http.ts";
import { asAgent, recent, type Routes } from "./route.ts";

const INSTRUCTION = "/workspaces/:workspace/machine-instructions/:ref";

const result = z.strictObject({
  status: z.enum(["done", "failed"]),
  result_summary: textUpTo(10_000),
  result_message_id: z.optional(textUpTo(128)),
});

export const instructionRoutes: Routes = {
  [`GET ${INSTRUCTION}`]: asAgent(({ world, params }, connection) => {
    const { id, shortId, status } = world.instructions.visibleTo(connection, params.ref!);
    return { id, short_id: shortId, status };
  }),

  [`GET ${INSTRUCTION}/follow-ups`]: recent(asAgent(({ world, params, url }, connection) => {
    const limit = Number(url.searchParams.get("limit") ?? 100);
    if (!(limit >= 1 && limit <= 200)) throw invalidField("limit", "Must be from 1 to 200");
    return world.instructions.visibleTo(connection, params.ref!).followUps.slice(0, limit);
  })),

  [`POST ${INSTRUCTION}/result`]: asAgent(({ world, params, body }, connection) => {
    const instruction = world.instructions.visibleTo(connection, params.ref!);
    world.instructions.report(connection, instruction, checked(result, body));
    return { status: instruction.status };
  }),
};
