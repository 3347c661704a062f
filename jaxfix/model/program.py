"""The user's own program: how a run of it ended, and what versions have to do with a failure."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.base.enums import StrEnum
from jaxfix.model.environment import Dist
from jaxfix.model.libraries import Name
from jaxfix.model.remarks import Remark


class Outcome(StrEnum):
    """The values are part of the JSON output."""

    FINISHED = "finished"
    STARTED = "started"  # it was still running when its time was up
    FAILED = "failed"


class Drift(NamedTuple):
    """A failure that other versions, or one more package, may mend."""

    error: str
    place: str  # the last line of the user's own code on the way to it, if there is one
    subject: str  # the name or the argument that is missing; else the type of the error
    suspects: tuple[Dist, ...] = ()  # the likeliest first
    name: Name | None = None  # which the first suspect lacks
    module: str | None = None  # which nothing installed provides
    needs_numpy_1: bool = False

    @property
    def is_of_python(self) -> bool:
        """Whether no package has a part in it."""
        return not self.suspects and not self.module

    def is_same_as(self, other: Drift | None) -> bool:
        """Releases word one failure in different ways."""
        return other is not None and (self.place, self.subject) == (other.place, other.subject)


class Run(NamedTuple):
    """One run of the program."""

    outcome: Outcome
    ending: str  # as the end of a sentence
    output: str = ""  # the last of it, both streams together
    drift: Drift | None = None  # None for a failure of the program's own


class Proof(NamedTuple):
    """What came of --prove."""

    run: Run  # the one that counts
    tries: int = 1
    edits: tuple[Remark, ...] = ()  # where no versions would do: what the user can change
