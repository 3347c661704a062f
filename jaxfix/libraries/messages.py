"""Read the name that is missing from jax out of Python's error, whether it was raised here or stands in a log."""

from __future__ import annotations

import re

from jaxfix.model.libraries import Name

_DOTTED = r"jax(?:\.\w{1,80}){0,8}"
_QUOTE = "['\"`]"
_FORMS = (
    r"(?<!initialized\s)(?<!initialized)"  # that is a circular import, or a damaged jax
    rf"module {_QUOTE}(?P<owner>{_DOTTED}){_QUOTE} has no attribute {_QUOTE}(?P<attribute>\w{{1,80}}){_QUOTE}",
    rf"cannot import name {_QUOTE}(?P<name>\w{{1,80}}){_QUOTE} from {_QUOTE}(?P<source>{_DOTTED}){_QUOTE}",
    rf"No module named {_QUOTE}(?P<module>jax(?:\.\w{{1,80}}){{1,8}}){_QUOTE}",
    # jax's own words for a name that it has removed. A mere warning of that is no AttributeError.
    r"AttributeError: (?:[^\n]{0,40}?\W)??(?P<removed>jax(?:\.\w{1,80}){1,8})[^\n]{0,80}?(?:deprecated|removed)",
)
MISSING_NAME = "|".join(form.replace(" ", r"\s{0,40}") for form in _FORMS)


def name_in(match: re.Match[str]) -> Name:
    """The name in a match of MISSING_NAME."""
    if match["module"]:
        return Name(match["module"])
    if match["source"]:
        return Name(match["source"], (match["name"],))
    dotted = match["removed"] or f"{match['owner']}.{match['attribute']}"
    return Name("jax", tuple(dotted.split(".")[1:]))


def missing_name(error: str) -> Name | None:
    match = re.search(MISSING_NAME, error, re.ASCII)
    return match and name_in(match)
