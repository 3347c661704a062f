"""Advice that suggests jaxfix commands, with the commands kept as data."""

from __future__ import annotations

import re
import shlex
from typing import Callable, Mapping, NamedTuple, Tuple, Union

from jaxfix.base.text import command_line

Value = Union[str, Tuple[str, ...]]  # a tuple is several words of a command
Values = Mapping[str, Value]
_COMMAND = r"`jaxfix ((?:install|run)\b[^`]*)`"


class Command(NamedTuple):
    """A jaxfix command for the user to paste."""

    name: str
    words: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"`{command_line('jaxfix', self.name, *self.words)}`"


class Remedy(str):
    """Advice with a `{}` for each command. It reads as plain text, and can be worded again with fuller commands."""

    template: str
    commands: tuple[Command, ...]

    def __new__(cls, template: str, *commands: Command) -> Remedy:
        remedy = super().__new__(cls, template.format(*commands))
        remedy.template, remedy.commands = template, commands
        return remedy

    def completed(self, complete: Callable[[Command], Command]) -> Remedy:
        return Remedy(self.template, *map(complete, self.commands))


class Advice(NamedTuple):
    """A remedy as diagnoses.toml has it, with its commands in backquotes and a {name} for each value."""

    text: str
    cures: bool = False  # its first command is enough

    def remedy(self, values: Values | None = None) -> Remedy:
        """The values go in after the commands are split, so a value never becomes a command or a second word."""
        parts = re.split(_COMMAND, self.text)
        prose = (part.format_map(values or {}).replace("{", "{{").replace("}", "}}") for part in parts[0::2])
        return Remedy("{}".join(prose), *(_command(line, values or {}) for line in parts[1::2]))

    def command(self, values: Values | None = None) -> Command | None:
        return self.remedy(values).commands[0] if self.cures else None


def _command(line: str, values: Values) -> Command:
    name, *typed = shlex.split(line)
    words: list[str] = []
    for word in typed:
        value = values.get(word.strip("{}")) if word.startswith("{") else None
        words += value if isinstance(value, tuple) else [word.format_map(values)]
    return Command(name, tuple(filter(None, words)))


def install(*words: str) -> Command:
    return Command("install", words)


RUN = Command("run", ("--", "COMMAND"))
PERSIST = Command("run", ("--persist",))
