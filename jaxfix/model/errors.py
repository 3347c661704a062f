"""The failures a user can meet. The command line turns each into a message and an exit code."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.base.enums import StrEnum
from jaxfix.model.moves import Move
from jaxfix.model.remarks import Remark, Wordable
from jaxfix.rules.causes import Cause

EXIT_FAULT = 4  # the command has done its work, and what it tested has failed


class Change(StrEnum):
    """What a suggestion alters. The values are part of the JSON output."""

    LIBS = "libs"
    PERSIST = "persist"
    CUDA = "cuda"
    LEGACY = "legacy"
    UNPIN = "unpin"
    REPIN = "repin"
    RELAX = "relax"  # where leaving versions open is not enough, since the CUDA major changes too
    SEPARATE = "separate"
    TOOLKIT = "toolkit"
    GPU = "gpu"
    DATE = "date"
    PYTHON = "python"
    PYTHON_AND_PINS = "python-and-pins"
    DRIVER = "driver"
    ROCM = "rocm"
    GFX_OVERRIDE = "gfx-override"
    GLIBC = "glibc"
    CPU = "cpu"
    ALLOW = "allow"


class Suggestion(NamedTuple):
    """A change to a refused request or its machine that was tried, and gave a plan."""

    change: Change
    value: str
    text: Remark
    moves: tuple[Move, ...] = ()  # what --relax would do


class JaxfixError(Exception):
    """A download, pip or the file system failed.

    Code that handles one goes by its type, its cause and its subclass's fields, never by its words.
    """

    exit_code = 1
    suggestions: tuple[Suggestion, ...] | None = None  # None where none were looked for

    def __init__(self, cause: Cause, message: Wordable, remedy: Wordable) -> None:
        super().__init__(message)
        self.cause = cause
        self.message = message
        self.remedy = remedy
        self.hints: list[Remark] = []  # further ways forward, added by callers that know more


class BadInput(JaxfixError):
    """An argument or an input file is wrong."""

    exit_code = 2

    def __init__(self, message: Wordable, remedy: Wordable, cause: Cause = Cause.BAD_INPUT) -> None:
        super().__init__(cause, message, remedy)


class Refusal(JaxfixError):
    """No working set exists for this machine and request."""

    exit_code = 3


class Interrupted(BaseException):
    """A signal asked jaxfix to stop. Not an Exception, so that no handler of failures swallows it."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number
