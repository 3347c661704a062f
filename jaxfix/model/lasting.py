"""What a project's own file must say, so that a resolver that knows only metadata arrives at a working JAX."""

from __future__ import annotations

import enum
from typing import NamedTuple

from jaxfix.model.remarks import Wordable


class Reach(enum.Enum):
    """Where a line holds."""

    EVERYWHERE = enum.auto()
    PLATFORM = enum.auto()  # it is for the accelerator
    PYTHON = enum.auto()  # on this platform, and for this Python, for which later releases have no wheel


class Line(NamedTuple):
    """One requirement, with its reason."""

    requirement: str
    why: Wordable
    reach: Reach = Reach.EVERYWHERE


class Lasting(NamedTuple):
    """The packages that no metadata brings, and the limits that bind."""

    dependencies: tuple[Line, ...] = ()
    limits: tuple[Line, ...] = ()
