"""How long jobs tell the command line what they are doing."""

from __future__ import annotations

import contextlib
from typing import ContextManager

from jaxfix.model.remarks import Wordable


class Progress:
    """Hears how a job is going. This base class says nothing; the console overrides it."""

    def step(self, text: str) -> None:
        """A stage has begun."""

    def working(self, text: str = "") -> None:
        """A long stage is still going on. With no text, it is at what was last said."""

    def detail(self, line: str) -> None:
        """A line of a tool's output."""

    def relay(self, line: str) -> None:
        """A line of a tool's output, where that tool does the whole job."""

    def warn(self, text: Wordable) -> None:
        """Something went wrong, and the job goes on."""

    def note(self, text: Wordable) -> None:
        """A warning that bears on the result, and so belongs in the JSON document too."""

    def transfer(self, done: int, total: int, finished: bool = False) -> None:
        """Bytes downloaded so far."""

    def report(self, text: Wordable) -> None:
        """A result along the way."""

    def hushed(self) -> ContextManager[None]:
        """A block that only tries something out, so that its stages and warnings are of no lasting interest."""
        return contextlib.nullcontext()
