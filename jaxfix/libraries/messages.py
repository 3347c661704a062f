"""Read what is missing out of Python's error, whether it was raised here or stands in a log."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from jaxfix.model.libraries import Name
from jaxfix.rules import diagnoses
from jaxfix.rules.imports import ALIASES

# How a package says by itself that versions are the trouble.
WAS_TAKEN_AWAY = r"(?i)\b(?:(?:was|been|is|are|were) (?:removed|deprecated)|no longer (?:supp|avail|accept|exist))"
WANTS_ANOTHER = r"(?i)\b(?:requires?|incompatible|upgrade)\b.*\d+\.\d"
_REACH = 1200  # no message is longer on either side of its hint


class Lack(NamedTuple):
    """Something that a piece of code asked for, and that was not there. One of the first three is set."""

    name: Name | None = None
    member: str = ""  # of the class `owner`
    function: str = ""  # which has another signature, and may be a method of `owner`
    owner: str = ""
    argument: str = ""  # that the call lacks, or gives twice
    keyword: str = ""  # that the function does not take
    path: str = ""  # of the module that lacks the name
    is_of_a_class: bool = False  # and not of an instance
    is_partial: bool = False  # that module was still being imported
    no_package: str = ""  # the module that is a single file or a bare folder, where a package was expected
    was_removed: bool = False  # the package says so itself
    removed_in: str = ""
    removed_by: str = ""  # the package that it names as doing so
    is_passed_wrongly: bool = False  # by position where the function takes only a keyword, or the other way round


def tolerant(pattern: str) -> str:
    """In a pattern of diagnoses.toml, a space stands for a line break too, and one quote for any.

    Read byte by byte, a curly quote of UTF-16 has a space after it.
    """
    return pattern.replace(" ", r"\s{0,40}").replace("'", "(?:['\"`] ?)")


def near(hint: str, pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """The matches that hold the hint. To search only around it is many times quicker on a long log."""
    position = text.find(hint)
    while position >= 0:
        last = position
        while text.find(hint, last + 1, last + 2 * _REACH) >= 0:
            last = text.rfind(hint, last + 1, last + 2 * _REACH)
        yield from pattern.finditer(text, max(0, position - _REACH), last + _REACH)
        position = text.find(hint, last + 1)


def lacks_in(text: str) -> Iterator[tuple[Lack, re.Match[str]]]:
    for form in diagnoses.document()["lack"]:
        matches = near(form["hint"], re.compile(tolerant(form["pattern"]), re.ASCII), text)
        yield from ((_lack_of(match), match) for match in matches)


def _lack_of(match: re.Match[str]) -> Lack:
    parts = match.groupdict("")
    name = None
    if parts.get("configured"):
        parts["owner"] = f"{parts['configured']}.config"
    if parts.get("removed"):
        top, *attributes = parts["removed"].split(".")
        module, *within = ALIASES.get(top, top).split(".")
        name = Name(module, (*within, *attributes))
    elif parts.get("module"):
        name = Name(parts["module"], tuple(filter(None, [parts.get("attribute")])))
    return Lack(
        name,
        **{field: parts.get(field, "") for field in ("member", "function", "owner", "argument", "keyword", "path")},
        is_of_a_class=bool(parts.get("cls")),
        is_partial=bool(parts.get("partial")),
        no_package=parts["module"] if parts.get("bare") else parts.get("flat", ""),
        was_removed=bool(parts.get("removed")),
        removed_in=parts.get("version", ""),
        removed_by=parts.get("remover", "").lower(),
        is_passed_wrongly=bool(parts.get("only")),
    )


def lack_in(error: str) -> Lack | None:
    """`error` begins with the exception's class."""
    return next((lack for lack, _ in lacks_in(error)), None)


def missing_name(error: str) -> Name | None:
    """One that is missing from jax. A module that is half imported lacks any name."""
    lack = lack_in(error)
    if lack and lack.name and not lack.is_partial and str(lack.name).startswith("jax."):
        return lack.name
    return None
