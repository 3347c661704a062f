"""Fetch a plan's wheels into a folder, for an install with no network."""

from __future__ import annotations

import os
from typing import Callable, Mapping, NamedTuple

from jaxfix.base.text import counted
from jaxfix.model.errors import Refusal
from jaxfix.model.plan import Plan
from jaxfix.pip import arguments, direct, fetch, space
from jaxfix.rules.causes import Cause
from jaxfix.workflows import changeset
from jaxfix.workflows.planning import plan_and_try
from jaxfix.workflows.portable import for_empty_environment
from jaxfix.workflows.proposals import Proposal
from jaxfix.workflows.task import Services, Task


class Downloaded(NamedTuple):
    """A plan, and the path of each package's wheel."""

    plan: Plan
    wheels: Mapping[str, str]


def download(task: Task, folder: str, services: Services, on_plan: Callable[[Plan, Task], None]) -> Downloaded:
    task = for_empty_environment(task)._replace(fetching=True)

    def attempt(proposal: Proposal) -> Downloaded:
        on_plan(proposal.plan, task)
        return Downloaded(proposal.plan, _fetch(proposal, folder))

    return plan_and_try(task, services, attempt)


def _fetch(proposal: Proposal, folder: str) -> dict[str, str]:
    pip, platform, changes = proposal.pip, proposal.plan.target.platform, changeset.of_plan(proposal)
    flags = arguments.foreign_flags(platform) if proposal.inputs.is_for_elsewhere else []
    space.require(space.to_fetch(changes.to_fetch, folder))
    os.makedirs(folder, exist_ok=True)
    pip.progress.step(f"Fetching {counted(len(changes.to_fetch), 'wheel')}")
    wheels = fetch.fetch(changes.to_fetch, folder, pip, proposal.repository.save, flags, borrow=False)
    sources = {**changes.to_build, **changes.unlisted}
    if sources:
        built = direct.wheels_for(changeset.entries_of(sources), sources, pip)
        wheels.update(fetch.fetch(built, folder, pip, borrow=False))
    for path in wheels.values():
        if not platform.accepts(os.path.basename(path)):
            os.unlink(path)
            raise Refusal(
                Cause.WHEEL_NOT_RESOLVABLE,
                f"{os.path.basename(path)} had to be compiled here, and does not suit {platform}.",
                "Run this on a machine like the target, or add --only-binary :all:.",
            )
    return wheels
