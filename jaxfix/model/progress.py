"""How long jobs tell the command layer what they are doing. This base class says nothing."""

from __future__ import annotations


class Progress:
    def step(self, text: str) -> None:
        """A stage has begun."""

    def detail(self, line: str) -> None:
        """A line of a tool's output."""

    def warn(self, text: str) -> None:
        """Something went wrong, and the job goes on."""

    def transfer(self, done: int, total: int, finished: bool = False) -> None:
        """Bytes downloaded so far."""
