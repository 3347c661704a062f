"""Plan for an environment that is not this one, as `requirements` and `download` do."""

from __future__ import annotations

from jaxfix.commands.planning import Planning
from jaxfix.commands.session import Session
from jaxfix.model.machine import Machine
from jaxfix.planner import extras
from jaxfix.planner.needs import need_from
from jaxfix.request.model import Request


def planning(session: Session, fetching: bool, request: Request | None = None) -> Planning:
    """The result must not depend on what happens to be installed here, so the environment starts empty."""
    request = request or session.request
    environment = session.imagined() or session.environment.emptied()._replace(executable="")
    machines = session.machines
    asked = extras.read(need_from(entry.requirement) for entry in request.wanted if entry.requirement)
    declared = request.declares_gpu or asked.gpu
    if "machine" not in session.options:
        host = session.host
        if declared and host.os != "linux":
            machines = (Machine(),)
        elif declared and (request.libs or asked.libs) != "local" and not host.base_image_cuda:
            machines = (host._replace(toolkits=(), shadowing=()),)
        elif not (declared or request.cpu or asked.cpu or host.gpu_in_sight) and session.environment.cuda_majors:
            request = request._replace(cuda=session.environment.cuda_majors[0])
    return Planning(session, environment, machines, fetching, request)
