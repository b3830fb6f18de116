/**
 * Shell completion. Each script asks the program itself, so it stays right after an update.
 *
 * @module
 */

import { usageError } from "../../../lib/errors.ts";
import { type Command, defineCommand } from "../../command.ts";
import { suggestions } from "./suggestions.ts";

const BASH = `_papaya_agent() {
  local word=\${COMP_WORDS[COMP_CWORD]} line= at answer
  # Bash splits --flag=value into three words.
  [[ $word == = ]] && word=
  for ((at = 1; at < COMP_CWORD; at++)); do
    [[ \${COMP_WORDS[at]} == = ]] || line+=\${COMP_WORDS[at]}$'\\t'
  done
  answer=$(papaya-agent completions --words="$line$word" 2>/dev/null)
  COMPREPLY=()
  case $answer in
    :files | :folders)
      compopt -o filenames 2>/dev/null
      [[ $answer == :files ]] && answer=-f || answer=-d
      while read -r line; do COMPREPLY+=("$line"); done < <(compgen $answer -- "$word") ;;
    ?*) while read -r line; do COMPREPLY+=("\${line%%$'\\t'*}"); done <<<"$answer" ;;
  esac
}
complete -F _papaya_agent papaya-agent`;

const ZSH = `#compdef papaya-agent
_papaya-agent() {
  local -a typed=("\${(@)words[2,CURRENT-1]}" "$PREFIX") answer
  answer=(\${(f)"$(papaya-agent completions --words="\${(pj:\\t:)typed}" 2>/dev/null)"})
  case $answer[1] in
    :files) compset -P '--*='; _files ;;
    :folders) compset -P '--*='; _files -/ ;;
    *) answer=("\${(@)answer/$'\\t'/:}"); _describe papaya-agent answer ;;
  esac
}
if [[ $funcstack[1] == _papaya-agent ]]; then _papaya-agent "$@"; else compdef _papaya-agent papaya-agent; fi`;

const FISH = `function __papaya_agent
    set -l typed (commandline -opc)
    set -l current (commandline -ct)
    set -e typed[1]
    set -l line (string join \\t -- $typed "$current")
    set -l answer (papaya-agent completions --words="$line" 2>/dev/null)
    switch "$answer[1]"
        case :files
            __fish_complete_path "$current"
        case :folders
            __fish_complete_directories "$current"
        case '*'
            string join \\n -- $answer
    end
end
complete -c papaya-agent -f -a '(__papaya_agent)'`;

const SCRIPTS = new Map([["bash", BASH], ["zsh", ZSH], ["fish", FISH]]);

export const completions = (everyCommand: () => readonly Command[]): Command =>
  defineCommand({
    name: "completions",
    summary: "Print a shell's completion script",
    details: "Add the line for your shell to its start-up file:\n\n" +
      '  bash  eval "$(papaya-agent completions bash)"\n' +
      '  zsh   eval "$(papaya-agent completions zsh)"    (after compinit)\n' +
      "  fish  papaya-agent completions fish | source",
    examples: ["completions fish > ~/.config/fish/completions/papaya-agent.fish"],
    operands: [...SCRIPTS.keys()].join("|"),
    flags: {
      words: { value: "TEXT", help: "For the scripts: complete these tab-separated words" },
    },

    run({ words }, { stdout }, [shell]) {
      if (words !== undefined) {
        const found = suggestions(everyCommand(), words.split("\t"));
        if (!Array.isArray(found)) return stdout.line(`:${found}`);
        return stdout.lines(found.map(({ word, help }) => help ? `${word}\t${help}` : word));
      }
      const script = SCRIPTS.get(shell ?? "");
      if (script) return stdout.line(script);
      throw usageError(
        shell ? `There are no completions for "${shell}".` : "Which shell?",
        `Choose from ${[...SCRIPTS.keys()].join(", ")}.`,
      );
    },
  });
