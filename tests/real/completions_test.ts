import { join } from "pathe";
import { EXECUTABLE, Machine, until } from "../../tools/machine.ts";
import { systemProgram } from "../../tools/peers/mod.ts";

const START_UP = {
  bash: [".bashrc", 'PS1="ready> "; eval "$(papaya-agent completions bash)"'],
  zsh: [
    ".zshrc",
    'PS1="ready> "; autoload compinit; compinit -u; eval "$(papaya-agent completions zsh)"',
  ],
  fish: [
    ".config/fish/config.fish",
    "function fish_prompt; echo -n 'ready> '; end; set fish_autosuggestion_enabled 0\n" +
    "mkdir -p $__fish_user_data_dir/generated_completions; papaya-agent completions fish | source",
  ],
};

/** What is typed, with a tab for each completion, and the line that results. */
const LINES = [
  ["serv\tinst\t--max-con\t2 --harn\tcod\t", "service install --max-concurrent 2 --harness codex"],
  ["listen --harness=cl\t", "listen --harness=claude-code"],
  ["listen --replay sa\t", "listen --replay saved\\ event.json"],
  ["listen --working-directory s\t", "listen --working-directory source/"],
];

for (const [shell, [file, script]] of Object.entries(START_UP)) {
  Deno.test(`${shell} completes commands, flags, choices and paths`, async () => {
    await using machine = new Machine({ TERM: "xterm", LANG: "C.UTF-8" });
    Deno.symlinkSync(EXECUTABLE, join(machine.bin, "papaya-agent"));
    machine.write(join(machine.userHome, file), script);
    machine.write(join(machine.work, "saved event.json"), "");
    machine.write(join(machine.work, "source/a"), "");
    const program = await systemProgram("tmux");
    const tmux = (...args) => machine.run(["-S", join(machine.root, "tmux"), ...args], { program });
    let screen = "";
    const shows = (text) =>
      until(
        async () => (screen = (await tmux("capture-pane", "-p")).stdout).includes(text),
        () => `${text} in:\n${screen}`,
      );

    await tmux("new-session", "-d", "-x", "160", await systemProgram(shell), "-i");
    try {
      await shows("ready>");
      for (const [typed, expected] of LINES) {
        await tmux("send-keys", "-l", `\x15papaya-agent ${typed}`);
        await shows(`ready> papaya-agent ${expected}`);
      }
    } finally {
      await tmux("kill-server");
    }
  });
}
