"""Read diagnoses.toml, which holds every cause, remedy and error message that jaxfix knows."""

from __future__ import annotations

import os
import sys
from functools import lru_cache
from typing import Any, Mapping

from jaxfix.rules.remedies import Advice

PATH = os.path.join(os.path.dirname(os.path.abspath(__file__)), "diagnoses.toml")
Row = Mapping[str, Any]


@lru_cache(maxsize=None)
def document() -> Row:
    """Read on first use, since a run in which nothing fails has no need of it."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    with open(PATH, "rb") as file:
        return tomllib.load(file)


def advice_in(row: Row) -> Advice | None:
    if "cure" in row:
        return Advice(row["cure"], cures=True)
    if "remedy" in row:
        return Advice(row["remedy"])
    return None
