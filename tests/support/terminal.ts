import { join } from "pathe";
import { type Machine, until } from "../../tools/machine.ts";
import { systemProgram } from "../../tools/peers/mod.ts";

/** A real terminal on a scratch machine, running `argv` and staying open after it. */
export async function openTerminal(machine: Machine, argv: string[], columns = 160) {
  const program = await systemProgram("tmux");
  const socket = join(machine.root, `terminal-${crypto.randomUUID().slice(0, 8)}`);
  const env = { TERM: "xterm", LANG: "C.UTF-8" };
  const tmux = async (...args: string[]) =>
    (await machine.run(["-u", "-S", socket, ...args], { program, env })).stdout;
  // The settings show whether the program left the terminal as it found it.
  const report = `trap : INT; before=$(stty -g); "$@"; status=$?
    [ "$(stty -g)" = "$before" ] && echo "[exit $status]" || echo "[terminal left changed]"; cat; sleep 600`;
  await tmux(
    "new-session",
    "-d",
    "-x",
    String(columns),
    "-y",
    "70",
    "sh",
    "-c",
    report,
    "sh",
    ...argv,
  );

  let screen = "";
  return {
    tmux,
    /** Waits until the screen matches, and returns it. */
    async shows(pattern: RegExp): Promise<string> {
      await until(
        async () => pattern.test(screen = await tmux("capture-pane", "-pJ")),
        () => screen,
      );
      return screen;
    },
    /** Keys by tmux's names, such as `Down` or `C-c`. Anything else is typed as it is. */
    press: (...keys: string[]) => tmux("send-keys", ...keys),
    /** Presses Enter until `sent`. One that comes too soon is dropped, or taken as part of a paste. */
    submit: (sent: () => boolean | Promise<boolean>) =>
      until(async () => {
        await tmux("send-keys", "Enter");
        return await until(sent, "", 1000).catch(() => false);
      }, "Enter to be taken"),
    async [Symbol.asyncDispose]() {
      await tmux("kill-server");
    },
  };
}
