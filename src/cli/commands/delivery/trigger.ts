import { readConfig } from "../../../home/config.ts";
import { homeOf } from "../../../home/home.ts";
import { variable } from "../../../lib/env.ts";
import { UserError } from "../../../lib/errors.ts";
import { table } from "../../../lib/screen.ts";
import { hostedMcpUrl, PRODUCTION_URL } from "../../../papaya/endpoints.ts";
import { textAt } from "../../../papaya/events.ts";
import {
  clearTrigger,
  setTrigger,
  storedTriggers,
  triggerReports,
} from "../../../signin/triggers.ts";
import { defineCommand } from "../../command.ts";
import { prompterFor, readToken } from "../../prompts/prompter.ts";
import { connectionFor, deliveryFlags, httpsUrl } from "./target.ts";

export const triggerSet = defineCommand({
  name: "trigger set",
  summary: "Have Papaya start a hosted routine for each event",
  details:
    "Each run is charged to your plan. It needs your saved session. The routine's key comes\n" +
    "from PAPAYA_TRIGGER_KEY or standard input, and is not stored.",
  examples: ["trigger set https://example.com/fire < key.txt"],
  operands: "URL",
  flags: {
    answerMentions: { help: "Let the routine answer the agent's mentions too" },
    ...deliveryFlags,
  },

  async run({ agent, answerMentions, json }, world, [given]) {
    const url = httpsUrl(given);
    const connection = connectionFor(agent, world);
    const key = variable(world.env, "PAPAYA_TRIGGER_KEY") ??
      await readToken(prompterFor(world), "The routine's key");
    if (!/^\S{32,500}$/.test(key)) {
      throw new UserError("A routine's key has 32 to 500 characters, and no spaces.", {
        hint: "Send it on standard input.",
      });
    }
    const connection_id = await setTrigger(connection, { url, key, answerMentions }, world);
    const { apiUrl, agent: { id, ref } } = connection;
    const connector = variable(world.env, "PAPAYA_MCP_CONNECTOR_URL") ??
      (apiUrl === PRODUCTION_URL ? "https://mcp.trypapaya.ai/mcp" : hostedMcpUrl(apiUrl));
    (json ? world.stderr : world.stdout).lines([
      `Work for @${ref} now starts the routine at ${url}`,
      "You pay for each run, and there can be 20 in an hour.",
      `The routine needs this MCP server: ${connector}`,
    ]);
    if (json) {
      world.stdout.line(
        JSON.stringify({ url, connection_id, agent_id: id, answers_mentions: answerMentions }),
      );
    }
  },
});

export const triggerClear = defineCommand({
  name: "trigger clear",
  summary: "End a trigger, or all of an agent's",
  examples: ["trigger clear https://example.com/fire", "trigger clear --all"],
  operands: "[URL]",
  flags: { all: { help: "End every trigger of the agent" }, ...deliveryFlags },

  async run({ all, agent, json }, world, [url]) {
    if (!all && !url) throw new UserError("Which trigger?", { hint: "Give its URL, or --all." });
    const stored = storedTriggers(readConfig(homeOf(world)));
    // An agent that was removed from this machine is listed by its id.
    const id = stored.find((each) => each.agent.id === agent)?.agent.id ??
      connectionFor(agent, world).agent.id;
    const chosen = stored.filter((each) => each.agent.id === id && (all || each.url === url));
    for (const trigger of chosen) await clearTrigger(trigger, world);
    const urls = chosen.map((each) => each.url);
    if (json) return world.stdout.line(JSON.stringify(urls));
    world.stdout.lines(
      urls.length ? urls.map((each) => `Ended ${each}`) : ["There is no such trigger."],
    );
  },
});

export const triggerList = defineCommand({
  name: "trigger list",
  summary: "List the triggers that were set here",
  examples: ["trigger list"],
  flags: { json: deliveryFlags.json },

  async run({ json }, world) {
    const reports = await triggerReports(world);
    if (json) return world.stdout.line(JSON.stringify(reports));
    if (!reports.length) return world.stdout.line("No trigger was set here.");
    world.stdout.lines(table([
      ["AGENT", "URL", "MENTIONS", "STATE"],
      ...reports.map((
        { agent, url, answers_mentions, answerer, papaya_check, papaya_check_detail },
      ) => [
        agent,
        url,
        answers_mentions ? "yes" : "no",
        papaya_check === "gone"
          ? "gone"
          : papaya_check_detail ?? textAt(answerer, "summary") ?? textAt(answerer, "status") ??
            "active",
      ]),
    ]));
  },
});
