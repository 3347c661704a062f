"""Take the command line apart."""

from __future__ import annotations

import os
import sys
from typing import Container, NamedTuple, Sequence

from jaxfix.base import logins
from jaxfix.model.errors import BadInput
from jaxfix.request import parser, settings
from jaxfix.request.settings import Settings, means_true
from jaxfix.request.table import COMMAND_OPTIONS, OWN_OPTIONS, PAIRED, PIP_OPTIONS, Option

CHANGING = ("install", "add", "undo")  # the commands that change an environment


class Arguments(NamedTuple):
    """One command with its options, before pip's configuration and any files are read."""

    command: str
    typed: Settings  # the options on the command line
    given: Settings  # those, over the JAXFIX_ variables
    words: tuple[str, ...] = ()  # what is not an option
    pip_words: tuple[str, ...] = ()  # for a command that is pip's: all that goes to pip

    def take_no_words(self) -> None:
        if self.words:
            raise BadInput(
                f"`jaxfix {self.command}` takes no argument such as {self.words[0]!r}.",
                f"See `jaxfix {self.command} --help`.",
            )


def options_of(command: str) -> list[Option]:
    return [*PIP_OPTIONS, *OWN_OPTIONS, *COMMAND_OPTIONS.get(command, ())]


def parse(command: str, words: Sequence[str]) -> Arguments:
    values, rest = parser.parse(words, options_of(command))
    typed = Settings(values)
    return Arguments(command, typed, settings.with_variables(typed), tuple(rest))


def for_pip(command: str, words: Sequence[str]) -> Arguments:
    """Of the words for one of pip's own commands, jaxfix takes only --python."""
    own: list[str] = []
    pip_words: list[str] = []
    queue = list(words)
    while queue:
        word = queue.pop(0)
        if word == "--python" and queue:
            own += [word, queue.pop(0)]
        elif word.startswith("--python="):
            own.append(word)
        else:
            pip_words.append(word)
    if "--break-system-packages" in pip_words:  # the repair after an uninstall needs it too
        own.append("--break-system-packages")
    return parse(command, own)._replace(pip_words=tuple(pip_words))


def repeated(arguments: Arguments, leaving_out: Container[str]) -> list[str]:
    """The words of the same command, without logins."""
    takes_value = {option.name: option.takes_value for option in options_of(arguments.command)}
    words = ["jaxfix", arguments.command]
    for name, values in arguments.given.values.items():
        for value in values if name not in leaving_out else ():
            if name in PAIRED.values():
                words.append(f"--{value}")
            elif takes_value[name]:
                words += [f"--{name}", logins.removed(value)]
            else:
                words.append(f"--{name}")
    return [*words, *map(logins.removed, arguments.words)]


def is_dry_run(arguments: Arguments) -> bool:
    """For use before the target is known: pip's configuration is read as for jaxfix's own environment."""
    return "dry-run" in arguments.given or "dry-run" in settings.configured(sys.prefix, "isolated" in arguments.given)


def first_argument(words: Sequence[str]) -> int | None:
    """The position of the first word that is neither an option nor an option's value."""
    valued = {f"--{option.name}" for option in (*PIP_OPTIONS, *OWN_OPTIONS) if option.takes_value}
    for position, word in enumerate(words):
        if not word.startswith("-") and (position == 0 or words[position - 1] not in valued):
            return position
    return None


def before_separator(words: Sequence[str]) -> Sequence[str]:
    if "--" in words:
        return words[: words.index("--")]
    return words


def with_separator(words: list[str]) -> list[str]:
    """`jaxfix run python -V` means `jaxfix run -- python -V`."""
    start = first_argument(words)
    if "--" in words or start is None:
        return words
    return [*words[:start], "--", *words[start:]]


def asks_for_json(words: Sequence[str]) -> bool:
    """A first guess, so that even an error in the options comes as JSON."""
    by_variable = means_true(os.environ.get("JAXFIX_JSON", ""))
    return by_variable or "--json" in before_separator(words)
