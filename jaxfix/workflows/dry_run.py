"""Plan an install without making it, and find out how much it would download."""

from __future__ import annotations

import contextlib

from jaxfix.index.repository import Repository
from jaxfix.index.web import Unreachable
from jaxfix.model import names
from jaxfix.model.errors import JaxfixError
from jaxfix.model.plan import Pin, Plan
from jaxfix.system import process
from jaxfix.workflows.planning import plan_and_try
from jaxfix.workflows.proposals import Proposal
from jaxfix.workflows.task import Services, Task

_WIDTH = 24


def plan_with_sizes(task: Task, services: Services) -> Plan:
    return plan_and_try(task, services, _with_sizes)


def _with_sizes(proposal: Proposal) -> Plan:
    """An index in HTML gives none. Those of the stack are in the bundled list, which spares reading its pages."""
    chosen, repository = proposal.plan, proposal.repository
    unsized = [pin for pin in chosen.changes if pin.files and not (pin.size or pin.is_on_disk)]
    unsized = [pin for pin in unsized if pin.place or not names.in_stack(pin.name)]
    if repository.sources.offline:
        return chosen
    sized = {pin.name: pin for pin in process.in_parallel(lambda pin: _sized(pin, repository), unsized, _WIDTH)}
    return chosen._replace(packages=tuple(sized.get(pin.name, pin) for pin in chosen.packages))


def _sized(pin: Pin, repository: Repository) -> Pin:
    """The answer to a request for one byte says how many there are. Without one, the plan says that it is unknown."""
    file, *others = pin.files
    with contextlib.suppress(Unreachable, JaxfixError):
        link = repository.link_to(pin.name, file)
        if link:
            reply = repository.web.get(link.url, span="0-0")
            file = file._replace(size=reply.total or len(reply.body))
    return pin._replace(files=(file, *others))
