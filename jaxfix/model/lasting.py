"""What a project's own file must say, so that a resolver that knows only metadata arrives at a working JAX."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.model.remarks import Wordable


class Line(NamedTuple):
    """One requirement, with its reason."""

    requirement: str
    why: Wordable
    only_here: bool = False  # it holds for this kind of machine alone


class Lasting(NamedTuple):
    """The packages that no metadata brings, and the limits that bind."""

    dependencies: tuple[Line, ...] = ()
    limits: tuple[Line, ...] = ()
