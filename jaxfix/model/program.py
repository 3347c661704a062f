"""The user's own program: how a run of it ended, and what versions have to do with a failure."""

from __future__ import annotations

from typing import NamedTuple, Tuple

from jaxfix.base.enums import StrEnum
from jaxfix.model.environment import Dist
from jaxfix.model.libraries import Name
from jaxfix.model.remarks import Remark

Trail = Tuple[Tuple[str, int], ...]  # the lines of the user's own code on the way to an error, outermost first


class Outcome(StrEnum):
    """The values are part of the JSON output."""

    FINISHED = "finished"
    STARTED = "started"  # it was still running when its time was up
    FAILED = "failed"


class Drift(NamedTuple):
    """A failure that other versions, or one more package, may mend."""

    error: str
    trail: Trail
    subject: str  # the name or the argument that is missing; else the type of the error
    suspects: tuple[Dist, ...] = ()  # the likeliest first
    name: Name | None = None  # which the first suspect lacks
    module: str | None = None  # which nothing installed provides
    needs_numpy_1: bool = False

    @property
    def place(self) -> str:
        return "".join(f"{path}:{line}" for path, line in self.trail[-1:])

    @property
    def is_of_python(self) -> bool:
        """Whether no package has a part in it."""
        return not self.suspects and not self.module

    def is_same_as(self, other: Drift | None) -> bool:
        """Releases word one failure in different ways."""
        return other is not None and (self.place, self.subject) == (other.place, other.subject)


class Stop(NamedTuple):
    """Where any error ended the program, or one of its tests."""

    trail: Trail
    is_in_an_import: bool


def comes_before(trail: Trail, other: Trail) -> bool:
    """Going by the first line at which the two part. Lines of different files have no order."""
    for (path, line), (other_path, other_line) in zip(trail, other):
        if (path, line) != (other_path, other_line):
            return path == other_path and line < other_line
    return False


class Run(NamedTuple):
    """One run of the program."""

    outcome: Outcome
    ending: str  # as the end of a sentence
    output: str = ""  # the last of it, both streams together
    drift: Drift | None = None  # None for a failure of the program's own
    stops: tuple[Stop, ...] = ()
    has_crashed: bool = False  # by a signal

    def fails_sooner(self, earlier: Run) -> bool:
        """Whether an import fails that the earlier run had got through."""
        assert earlier.drift
        imports = (stop for stop in self.stops if stop.is_in_an_import and stop not in earlier.stops)
        return any(comes_before(stop.trail, earlier.drift.trail) for stop in imports)

    def gets_past(self, earlier: Run) -> bool:
        """Whether the drift of an earlier run is behind it. To fail sooner in another way is no cure."""
        drift = earlier.drift
        if drift is None or self.has_crashed or drift.is_same_as(self.drift) or self.fails_sooner(earlier):
            return False
        if self.drift:  # which can be mended in its turn
            return True
        if self.outcome is Outcome.FAILED and not self.stops:
            # It gave up by itself, perhaps over what the last run left. Only its imports surely came before that.
            return bool(drift.module) or any(stop.is_in_an_import for stop in earlier.stops)
        if any(stop.is_in_an_import and stop.trail == drift.trail for stop in self.stops):
            return False
        return not any(comes_before(stop.trail, drift.trail) for stop in self.stops if stop not in earlier.stops)


class Proof(NamedTuple):
    """What came of --prove."""

    run: Run  # the one that counts
    tries: int = 1
    edits: tuple[Remark, ...] = ()  # where no versions would do: what the user can change

    def after(self, earlier: Proof) -> Proof:
        return self._replace(tries=earlier.tries + self.tries)
