"""Split words into options and arguments, as pip does."""

from __future__ import annotations

import re
from typing import Iterable, Mapping, Sequence

from jaxfix.base.text import listed
from jaxfix.model.errors import BadInput
from jaxfix.request.table import ALIASES, Handling, Option

_PASTED = str.maketrans({"“": '"', "”": '"', "„": '"', "‘": "'", "’": "'", "\u00a0": " ", "\u200b": None,
                         "［": "[", "］": "]", "＝": "=", "，": ","})  # fmt: skip
_LONG_DASH = r"[–—−]-?([A-Za-z][\w-]*)"


def unpaste(word: str) -> str:
    """Undo what a blog or a word processor does to a command: curly quotes and long dashes."""
    if word.isascii():
        return word
    plain = word.translate(_PASTED)
    if plain != word:
        plain = plain.strip()
        if plain[:1] in "'\"" and plain[-1:] == plain[:1]:
            plain = plain[1:-1]
    dash = re.match(_LONG_DASH, plain)
    if not dash:
        return plain
    if len(dash[1]) == 1:
        return "-" + plain[dash.start(1) :]
    return "--" + plain[dash.start(1) :]


def parse(words: Sequence[str], options: Iterable[Option]) -> tuple[dict[str, list[str]], list[str]]:
    """Each option's values ("1" for a flag), and the other words. Abbreviations work as they do in pip."""
    known = {option.name: option for option in options}
    short = {option.short: option for option in known.values() if option.short}
    values: dict[str, list[str]] = {}
    rest: list[str] = []
    queue = list(reversed(words))
    while queue:
        typed = queue.pop()
        word = unpaste(typed)
        if word == "--":
            rest += reversed(queue)
            break
        if not word.startswith("-") or word == "-":
            rest.append(typed)
            continue
        if word.startswith("--"):
            option, value = _long_option(word, known)
        else:
            option, value = short.get(word[1]) or _lookup(word[:2], known), word[2:] or None
            if value and not option.takes_value:  # flags run together, as in -qU
                queue.append(f"-{value}")
        if not option.takes_value:
            value = "1"
        elif value is None:
            if not queue:
                raise BadInput(f"--{option.name} needs a value.", "Add --help to see an example.")
            value = unpaste(queue.pop())
        values.setdefault(option.name, []).append(value)
    return values, rest


def _long_option(word: str, known: Mapping[str, Option]) -> tuple[Option, str | None]:
    """The option in --name or --name=value, and the value if it is attached."""
    name, equals, attached = word[len("--") :].partition("=")
    option = _lookup(name, known)
    if not equals:
        return option, None
    if not option.takes_value:
        raise BadInput(f"--{option.name} takes no value.", f"Write --{option.name} alone.")
    return option, attached


def _lookup(typed: str, known: Mapping[str, Option]) -> Option:
    name = typed.lower().replace("_", "-")
    name = ALIASES.get(name, name)
    if name in known:
        return known[name]
    starts = [option for option in known.values() if name and option.name.startswith(name)]
    # An abbreviation that works with pip must not be made ambiguous by ours.
    starts = [option for option in starts if option.handling is not Handling.OWN] or starts
    if len(starts) == 1:
        return starts[0]
    import difflib

    near = [option.name for option in starts] or difflib.get_close_matches(name, known, n=2)
    remedy = "Add --help to see the options."
    if near:
        remedy = f"Did you mean {listed((f'--{name}' for name in near), 'or')}?"
    if not typed.startswith("-"):
        typed = f"--{typed}"
    raise BadInput(f"There is no option {typed} here.", remedy)
