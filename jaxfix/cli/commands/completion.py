"""`jaxfix completion`: a script with which a shell completes the commands and their options."""

from __future__ import annotations

import os
import re

from jaxfix.cli.arguments import options_of
from jaxfix.cli.help import COMMAND_PAGES
from jaxfix.cli.invocation import Invocation
from jaxfix.model.errors import BadInput
from jaxfix.request.table import Handling
from jaxfix.rules.causes import explanations

_SHELLS = ("bash", "zsh", "fish")
_TAKING_ALL_OPTIONS = ("install", "plan", "requirements", "download")
_VALUES = {
    "cuda": "11 12 13",
    "libs": "auto pip local",
    "installer": "pip uv",
    "format": "requirements constraints uv pylock",
    "allow": " ".join(explanations()),
}
# Where nothing matches, the shell offers files.
_BASH = """\
_jaxfix() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} offered=
    case ${{COMP_WORDS[COMP_CWORD-1]}} in
{values}
    esac
    if [[ $COMP_CWORD == 1 ]]; then
        offered="{commands}"
    elif [[ $word == -* ]]; then
        case ${{COMP_WORDS[1]}} in
{options}
        esac
    fi
    COMPREPLY=($(compgen -W "$offered" -- "$word"))
}}
complete -o default -F _jaxfix jaxfix
"""
_ZSH = "(( $+functions[compdef] )) || { autoload -U compinit && compinit; }\nautoload -U bashcompinit && bashcompinit\n"


def main(invocation: Invocation) -> int:
    arguments = invocation.arguments
    named = [*arguments.words, *filter(arguments.typed.__contains__, _SHELLS)]  # pip spells them as options
    shells = named or [os.path.basename(os.environ.get("SHELL", ""))]
    if len(shells) > 1 or shells[0] not in _SHELLS:
        raise BadInput("Name one shell: bash, zsh or fish.", 'For example: eval "$(jaxfix completion bash)"')
    scripts = {"bash": _for_bash(), "zsh": _ZSH + _for_bash(), "fish": _for_fish()}
    invocation.console.raw(scripts[shells[0]])
    return 0


def _offered_for(command: str) -> list[str]:
    """A command that takes pip's arguments offers them all, and any other those of its help page."""
    useful = [each.name for each in options_of(command) if each.handling not in (Handling.REFUSED, Handling.IGNORED)]
    shown = {"help", *re.findall(r"--([\w-]+)", COMMAND_PAGES[command])}
    return sorted({name for name in useful if command in _TAKING_ALL_OPTIONS or name in shown})


def _for_bash() -> str:
    values = (f'        --{name}) offered="{words}" ;;' for name, words in _VALUES.items())
    options = (f'            {each}) offered="--{" --".join(_offered_for(each))}" ;;' for each in COMMAND_PAGES)
    return _BASH.format(commands=" ".join(COMMAND_PAGES), values="\n".join(values), options="\n".join(options))


def _for_fish() -> str:
    lines = [f"complete -c jaxfix -f -n __fish_use_subcommand -a '{' '.join(COMMAND_PAGES)}'"]
    for command in COMMAND_PAGES:
        for name in _offered_for(command):
            values = f" -x -a '{_VALUES[name]}'" if name in _VALUES else ""
            lines.append(f"complete -c jaxfix -n '__fish_seen_subcommand_from {command}' -l {name}{values}")
    return "\n".join(lines) + "\n"
