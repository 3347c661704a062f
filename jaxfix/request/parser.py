"""Split words into options and arguments, as pip does."""

from __future__ import annotations

from typing import Iterable, Iterator, Mapping, Sequence

from jaxfix.base.text import excerpt, listed
from jaxfix.model.errors import BadInput
from jaxfix.request import addresses, pasted, table
from jaxfix.request.table import ALIASES, NEVER_A_PATH, Handling, Option

_LONGEST_NAME = 80


def parse(words: Sequence[str], options: Iterable[Option]) -> tuple[dict[str, list[str]], list[str]]:
    """Each option's values ("1" for a flag), and the other words. Abbreviations work as they do in pip."""
    known = {option.name: option for option in options}
    short = {option.short: option for option in known.values() if option.short}
    values: dict[str, list[str]] = {}
    rest: list[str] = []
    queue = list(reversed(words))
    while queue:
        word = pasted.with_plain_dashes(queue.pop())
        if word == "--":
            rest += reversed(queue)
            break
        if not word.startswith("-") or word == "-":
            rest.append(word)
            continue
        for option, attached in _options_in(word, known, short):
            key, value = table.filed(option.name, _value(option, attached, queue))
            values.setdefault(key, []).append(value)
    return addresses.accept_options(values), rest


def _options_in(
    word: str, known: Mapping[str, Option], short: Mapping[str, Option]
) -> Iterator[tuple[Option, str | None]]:
    """Each option in a word, with any value that is attached. Flags run together, as in -qU."""
    if word.startswith("--"):
        yield _long_option(word, known)
        return
    for at in range(1, len(word)):
        option = short.get(word[at]) or _lookup(f"-{word[at]}", known)
        if option.takes_value:
            yield option, word[at + 1 :] or None
            return
        yield option, None


def _value(option: Option, attached: str | None, queue: list[str]) -> str:
    if not option.takes_value:
        return "1"
    if attached is None and not queue:
        raise BadInput(f"--{option.name} needs a value.", "Add --help to see an example.")
    value = queue.pop() if attached is None else attached
    if option.name in NEVER_A_PATH:
        return pasted.straightened(value)
    return pasted.unquoted(value)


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
    if len(typed) > _LONGEST_NAME:
        typed = excerpt(typed, _LONGEST_NAME)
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
