"""The one loop: plan, try the plan, learn from what fails, and plan again."""

from __future__ import annotations

import contextlib
from typing import Callable, Iterator, NamedTuple, TypeVar

from jaxfix.index import routing
from jaxfix.index.repository import Repository
from jaxfix.libraries import measured
from jaxfix.model import names
from jaxfix.model.errors import JaxfixError
from jaxfix.model.libraries import Hints, Lessons
from jaxfix.model.options import InstallerName
from jaxfix.model.plan import Plan
from jaxfix.model.progress import Progress
from jaxfix.model.request import Request
from jaxfix.pip import installers
from jaxfix.pip.runner import Pip
from jaxfix.workflows.proposals import Proposal, Proposer
from jaxfix.workflows.setbacks import LegacyPageNeeded, LibrariesFailed, Setbacks
from jaxfix.workflows.task import Services, Task

Result = TypeVar("Result")


def plan(task: Task, services: Services) -> Plan:
    return plan_and_try(task, services, lambda proposal: proposal.plan)


def plan_and_try(task: Task, services: Services, attempt: Callable[[Proposal], Result]) -> Result:
    with session(task, services) as opened:
        return opened.plan_and_try(attempt, Hints(may_compile=task.may_compile))


@contextlib.contextmanager
def session(task: Task, services: Services) -> Iterator[Session]:
    task = task._replace(options=task.options._replace(sources=routing.settled(task.options.sources)))
    pip = Pip(task.environment, task.options, services.scratch, services.progress, task.request)
    guesses = measured.bundled().as_releases() if task.options.sources.offline else None
    for_uv = installers.choose(task.installer, task.environment) is InstallerName.UV
    with Repository(pip, task.fetching, guesses, _named_with_prerelease(task.request), for_uv) as repository:
        # pip need not try the -f places that jaxfix could not reach, or reads only when it must.
        sources = task.options.sources._replace(find_links=tuple(repository.find_links))
        pip.options = task.options._replace(sources=sources)
        yield Session(Proposer(task, repository, pip), repository, services.progress)


class Session(NamedTuple):
    """The index and all that has been read from it, held open for the plans of one task."""

    proposer: Proposer
    repository: Repository
    progress: Progress

    def plan_and_try(self, attempt: Callable[[Proposal], Result], hints: Hints, known: Lessons | None = None) -> Result:
        """Give `attempt` the best plan and, as long as its failure teaches something, the next best.

        `known` is what the smoke test has taught already, with the same hints.
        """
        setbacks = Setbacks(self.repository, self.progress)
        setbacks.lessons = known or Lessons()
        while True:
            try:
                proposal = self.proposer.propose(setbacks.lessons, hints)
                setbacks.compare_with_the_abandoned(proposal.plan)
            except JaxfixError as error:
                setbacks.learn_from_planning(error)
                continue
            try:
                return attempt(proposal)
            except (JaxfixError, LibrariesFailed, LegacyPageNeeded) as setback:
                setbacks.learn_from_attempt(setback)


def _named_with_prerelease(request: Request) -> set[str]:
    requirements = filter(None, (entry.requirement for entry in request.entries))
    return {names.normalise(wanted.name) for wanted in requirements if names.names_a_prerelease(str(wanted.specifier))}
