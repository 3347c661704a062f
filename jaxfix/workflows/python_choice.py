"""Choose the Python for a new environment, by planning the request on each."""

from __future__ import annotations

from typing import Iterable, Iterator, NamedTuple, Sequence

from jaxfix.base.text import dotted
from jaxfix.libraries.program import Program
from jaxfix.model.errors import JaxfixError, Refusal
from jaxfix.model.libraries import Hints
from jaxfix.model.releases import Release
from jaxfix.model.remarks import Topic
from jaxfix.pip.failures import ToolFailed
from jaxfix.rules.causes import Cause
from jaxfix.workflows import planning, project_date
from jaxfix.workflows.task import Services, Task

_YEAR_OF_MINOR_0 = 2012  # from 3.8 on, 3.N was the Python in common use during the year 2012 + N


class Candidate(NamedTuple):
    """One Python, and the request as it reads there."""

    task: Task
    python: str | None  # None where this machine lacks it
    suits_the_project: bool = True

    @property
    def version(self) -> tuple[int, ...]:
        return self.task.destination.platform.python[:2]


class Cost(NamedTuple):
    """What a plan on one Python gives up. Costs compare in this order."""

    accelerators: int = 0
    pins: int = 0
    names: int = 0  # that the code uses


class Choice(NamedTuple):
    """The Python to use, and one that would be better if it were here."""

    best: Candidate | None
    missing: Candidate | None


class PythonChooser:
    """Ranks Pythons, which come newest first. Each is planned on only if those before it fall short."""

    def __init__(self, candidates: Sequence[Candidate], services: Services) -> None:
        self._candidates, self._services = candidates, services
        self._places: dict[str, Release | None] = {}  # a build takes seconds, and seldom tells another Python otherwise
        self._unbuildable: set[str] = set()  # the interpreters with which the project's own build fails
        self._costs: dict[tuple[tuple[int, ...], bool], Cost | None] = {}

    def choose(self) -> Choice:
        """With --relax, the Python that the project names is one more pin, and the last to move."""
        suited = [each for each in self._candidates if each.suits_the_project]
        best = self._cheapest(each for each in suited if each.python)
        cost = best and self._cost(best)
        absent = (each for each in suited if not each.python)
        if best and cost:
            newest = max(each.version for each in suited if each.python)
            newer_may_help = best.version == newest and (cost.accelerators or cost.pins)
            absent = (each for each in absent if any(cost) and (each.version < newest or newer_may_help))
        missing = self._cheapest(absent)
        if missing and cost and (self._cost(missing) or cost) >= cost:
            missing = None
        others = (each for each in self._candidates if each.python and not each.suits_the_project)
        return Choice(best or self._cheapest(each for each in others if each.task.request.relax), missing)

    def of_the_projects_time(self, failed: Candidate) -> Candidate | None:
        """An older Python can have older releases. It may move no more pins than the one that failed."""
        paths, limit = failed.task.request.code, self._cost(failed) or Cost()
        year = project_date.of(Program(paths) if paths else None)[:4]
        wanted = (3, int(year) - _YEAR_OF_MINOR_0) if year else (3, 0)
        older = [each for each in self._candidates if each.python and wanted < failed.version > each.version]
        older.sort(key=lambda each: (each.version > wanted, abs(each.version[1] - wanted[1])))
        for each in (each for each in older if each.suits_the_project or not failed.suits_the_project):
            cost = self._cost(each)
            if cost and cost[:2] <= limit[:2]:
                return each
        return None

    def _cheapest(self, candidates: Iterable[Candidate]) -> Candidate | None:
        """Moving pins takes long, so every Python is first tried without."""
        candidates = list(candidates)
        for relaxing in (False, True):
            costs = list(self._until_one_is_enough(candidates, relaxing))
            if costs:
                return min(costs, key=lambda pair: pair[0])[1]
        return None

    def _until_one_is_enough(self, candidates: Sequence[Candidate], relaxing: bool) -> Iterator[tuple[Cost, Candidate]]:
        for each in candidates:
            cost = self._planned(each, relaxing)
            if cost:
                yield cost, each
            if cost == Cost(pins=int(relaxing)):
                return

    def has_the_wheels(self, candidate: Candidate) -> bool:
        """Whether it is known to have a plan that compiles nothing."""
        return any(self._costs.get((candidate.version, relaxing)) for relaxing in (False, True))

    def _cost(self, candidate: Candidate) -> Cost | None:
        return self._planned(candidate, relaxing=False) or self._planned(candidate, relaxing=True)

    def _planned(self, candidate: Candidate, relaxing: bool) -> Cost | None:
        """None if there is no plan that takes wheels wherever a release has any."""
        key, progress = (candidate.version, relaxing), self._services.progress
        builder = candidate.task.environment.executable
        if (relaxing and not candidate.task.request.relax) or builder in self._unbuildable:
            return None
        if key not in self._costs:
            task = candidate.task._replace(known_places=self._places)
            hints = Hints(may_relax=relaxing, may_compile=False, is_a_guess=True)
            try:
                with progress.hushed(), planning.session(task, self._services) as session:
                    progress.step(f"Planning for Python {dotted(candidate.version)}")
                    plan = session.plan_and_try(lambda proposal: proposal.plan, hints)
            except JaxfixError as error:
                if not isinstance(error, Refusal) and error.cause is not Cause.PIP_FAILED:
                    raise
                if isinstance(error, ToolFailed):
                    self._unbuildable.add(builder)
                self._costs[key] = None
            else:
                names = plan.count_of(Topic.CODE_NEEDS_EDITING)
                self._costs[key] = Cost(len(plan.target.passed_over), len(plan.relaxed), names)
        return self._costs[key]
