"""The day on which a project was last worked on. It only guides a search, so a wrong one costs time and no more."""

from __future__ import annotations

import os
import time

from jaxfix.libraries.program import Program
from jaxfix.system import process

_BEFORE_JAX = "2018-12"  # some tools give every file of an sdist a made-up date
_OF_HATCH = "2020-02-02"


def of(code: Program | None) -> str:
    """That of its last commit, else of its newest file, else "". With no code, the working folder is the project."""
    path = os.path.abspath(code.paths[-1] if code else os.curdir)
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    logged = process.run(
        ["git", "-C", folder, "log", "-1", "--no-show-signature", "--format=%ct", "--", "."], timeout=20
    )
    seconds = code.newest if code else 0.0
    if logged.out.strip().isdecimal():
        seconds = float(logged.out)
    day = time.strftime("%Y-%m-%d", time.gmtime(min(seconds, time.time())))
    return "" if day < _BEFORE_JAX or day == _OF_HATCH else day
