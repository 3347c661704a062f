"""Fetch a plan's wheels into a folder, for an install with no network."""

from __future__ import annotations

import os
from typing import Callable, NamedTuple

from jaxfix.base.text import counted
from jaxfix.model.plan import Plan
from jaxfix.pip import arguments, direct, fetch, space
from jaxfix.workflows import changeset
from jaxfix.workflows.planning import Proposal, plan_and_try
from jaxfix.workflows.portable import for_empty_environment
from jaxfix.workflows.task import Services, Task


class Downloaded(NamedTuple):
    """A plan, and the paths of its wheels."""

    plan: Plan
    wheels: tuple[str, ...]


def download(task: Task, folder: str, services: Services, on_plan: Callable[[Plan, Task], None]) -> Downloaded:
    task = for_empty_environment(task)._replace(fetching=True)

    def attempt(proposal: Proposal) -> Downloaded:
        on_plan(proposal.plan, task)
        return Downloaded(proposal.plan, _fetch(proposal, task, folder))

    return plan_and_try(task, services, attempt)


def _fetch(proposal: Proposal, task: Task, folder: str) -> tuple[str, ...]:
    pip, platform = proposal.pip, proposal.plan.target.platform
    changes = changeset.of_plan(proposal.plan, task.request.entries, proposal.catalog.pages_of)
    flags = []
    if not task.environment.platform.stands_for(platform):
        flags = arguments.foreign_flags(platform)
        # Nothing can be built here for another platform.
        changes = changes._replace(others=tuple(package._replace(build=False) for package in changes.others))
    space.require(space.to_fetch(changes.to_fetch, folder))
    os.makedirs(folder, exist_ok=True)
    pip.progress.step(f"Fetching {counted(len(changes.to_fetch), 'wheel')}")
    wheels = fetch.fetch(changes.to_fetch, folder, pip, flags, borrow=False)
    if changes.direct:
        direct.build_into(folder, changes.direct, pip)
    return tuple(wheels.values())
