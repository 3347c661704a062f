"""Narrow down the jax that wrote a log, and say how it stands to a name that it lacks."""

from __future__ import annotations

import re
from typing import Sequence

from jaxfix.base.text import numbers, public
from jaxfix.libraries import jax_names
from jaxfix.libraries.tracebacks import Frame
from jaxfix.model.libraries import Gap, Name
from jaxfix.rules.ecosystem import OLDEST_JAX_WITH_A_JAXLIB

_FILE_OF_JAX = r"/(jax/(?:\w+/)*\w+?)(?:/__init__)?\.py$"


def possible(missing: Name, also_missing: Sequence[Name], frames: Sequence[Frame], stated: str | None) -> list[str]:
    """The releases that lack the name, oldest first. The other signs count as long as they leave one."""
    table = jax_names.bundled()
    if stated:
        return [] if table.has(missing, stated) else [public(stated)]
    files = filter(None, (re.search(_FILE_OF_JAX, frame.path) for frame in frames))
    signs = {Name(file[1].replace("/", ".")): True for file in files}
    signs.update(dict.fromkeys(also_missing, False))
    releases = [release for release in table.releases if not table.has(missing, release)]
    for name, is_there in signs.items():
        releases = [release for release in releases if table.has(name, release) == is_there] or releases
    return releases


def verdict(gap: Gap, oldest_possible: str, was_removed: bool) -> tuple[str, str]:
    """What is wrong with that jax, and a specifier for the releases that have the name."""
    if not gap.jax_is_too_new:
        return "too old", f">={gap.first}"
    may_be_older = numbers(oldest_possible) < numbers(gap.first) and numbers(gap.first) > OLDEST_JAX_WITH_A_JAXLIB
    if may_be_older and not was_removed:
        return "too old or too new", f">={gap.first},<={gap.last}"
    return "too new", f"<={gap.last}"
