/**
 * Puts the real Claude Code or Codex on a scratch machine, talking to a scripted model.
 *
 * @module
 */

import { join } from "pathe";
import { NOWHERE } from "../../tools/machine.ts";
import { claudeCode, codex } from "../../tools/peers/mod.ts";
import { has } from "./needs.ts";
import { ScriptedModel } from "./scripted_model.ts";

const KEY = "scripted-key-0123456789abcdefghij";

/** Whatever a host asks of the internet goes to a proxy that is not there. */
const OFFLINE = { HTTPS_PROXY: NOWHERE, HTTP_PROXY: NOWHERE, NO_PROXY: "127.0.0.1,localhost" };

async function setUpClaude(machine, model, trusted) {
  if (has("symbolic links")) Deno.symlinkSync(await claudeCode(), join(machine.bin, "claude"));
  else machine.addToPath(await claudeCode());
  Object.assign(machine.env, {
    ANTHROPIC_BASE_URL: model.url,
    ANTHROPIC_API_KEY: KEY,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    CLAUDE_CODE_MAX_RETRIES: "0",
  });
  const state = {
    hasCompletedOnboarding: true,
    customApiKeyResponses: { approved: [KEY.slice(-20)], rejected: [] },
    projects: trusted ? { [machine.work]: { hasTrustDialogAccepted: true } } : {},
  };
  machine.write(join(machine.userHome, ".claude.json"), JSON.stringify(state));
}

async function setUpCodex(machine, model, trusted) {
  Deno.symlinkSync(await codex(), join(machine.bin, "codex"));
  machine.env.SCRIPTED_KEY = KEY;
  const trust = `[projects.${JSON.stringify(machine.work)}]\ntrust_level = "trusted"\n`;
  machine.write(
    join(machine.userHome, ".codex", "config.toml"),
    `model = "scripted"
model_provider = "scripted"
analytics.enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "${model.url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
request_max_retries = 0
stream_max_retries = 0

${trusted ? trust : ""}`,
  );
}

/**
 * Installs `hosts` ("claude", "codex" or both) on the machine's `PATH`, and returns their model,
 * which the test disposes of. `trusted` marks the machine's `work` folder as a person would.
 */
export async function scriptedHosts(machine, hosts, { trusted = false } = {}) {
  const model = new ScriptedModel();
  Object.assign(machine.env, OFFLINE);
  for (const host of [hosts].flat()) {
    await { claude: setUpClaude, codex: setUpCodex }[host](machine, model, trusted);
  }
  return model;
}

/** Puts `files` in the machine's `work` folder, which is a repository wherever there is git. */
export async function fill(machine, files) {
  if (has("git")) return await machine.repository(files);
  for (const [name, text] of Object.entries(files)) machine.write(join(machine.work, name), text);
}
