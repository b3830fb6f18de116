import { type Harness, harnessChoices, HARNESSES, HOSTS } from "../../../hosts/registry.ts";
import { installLasting } from "../../../install/installation.ts";
import { usageError } from "../../../lib/errors.ts";
import { lastingExecutable } from "../../../lib/self.ts";
import { defineCommand } from "../../command.ts";

const harness = { ...harnessChoices, help: "Whose hooks to change (required)" };

async function hookFileOf(name: Harness | undefined) {
  if (!name) throw usageError("--harness is missing.", `Choose from ${HARNESSES.join(", ")}.`);
  const { hookFile } = (await HOSTS[name].load()).installer;
  if (hookFile) return { hookFile, ...await import("../../../hosts/setup/hosts.entry.ts") };
  throw usageError(
    `${HOSTS[name].label} gets its hooks from the plugin.`,
    "Use papaya-agent connect, or papaya-agent uninstall",
  );
}

export const hooksInstall = defineCommand({
  name: "hooks install",
  summary: "Add only the hooks that bring a session its events",
  details:
    "They also keep a session that is on call waiting for work. For everything else,\nuse connect --install.",
  examples: ["hooks install --harness gemini"],
  flags: { harness, print: { help: "Print the file as it would be, and change nothing" } },

  async run({ harness, print }, world) {
    const { hookFile, withInboxHooks } = await hookFileOf(harness);
    const executable = print ? lastingExecutable(world) : installLasting(world);
    const file = withInboxHooks(hookFile, { ...world, executable });
    if (print) return world.stdout.line(file.text.trimEnd());
    file.save();
    world.stdout.lines([`The hooks are in ${file.path}.`, ...hookFile.afterwards ?? []]);
  },
});

export const hooksUninstall = defineCommand({
  name: "hooks uninstall",
  summary: "Take our hooks out of a coding agent's own file",
  examples: ["hooks uninstall --harness gemini"],
  flags: { harness },

  async run({ harness }, world) {
    const { hookFile, removeHooks } = await hookFileOf(harness);
    const path = hookFile.path(world.env);
    world.stdout.line(
      removeHooks(hookFile, world.env)
        ? `Removed the hooks from ${path}.`
        : `${path} has no hooks of ours.`,
    );
  },
});
