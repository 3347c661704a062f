"""Lock exactly what an environment holds."""

from __future__ import annotations

from jaxfix.environment import dists
from jaxfix.environment.history import Installed
from jaxfix.model import names
from jaxfix.model.dating import Cutoff
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.errors import BadInput
from jaxfix.model.lock import Lock
from jaxfix.model.options import Sources
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.request import Entry
from jaxfix.model.stack import Libs
from jaxfix.workflows import locking
from jaxfix.workflows.locking import Detail
from jaxfix.workflows.task import Services, Task

_NOT_OF_THE_PROGRAM = ("pip", "jaxfix")


def lock(task: Task, named: Sources, detail: Detail, services: Services) -> Lock:
    """The requirements of the task only say where packages come from."""
    locked = locking.lock(_for_what_is_there(task), named, detail, services)
    warnings = [warning for warning in locked.plan.warnings if warning.topic is not Topic.NO_DEPS_LEAVES_OUT]
    unmet = tuple(str(dist) for dist in task.environment.dists.values() if not _is_met(dist, task.environment))
    if unmet:
        warnings.append(remark(Topic.FILE_NEEDS_NO_DEPS, packages=unmet))
    return locked._replace(plan=locked.plan._replace(reasons=(), warnings=tuple(warnings)))


def _is_met(dist: Dist, environment: Environment) -> bool:
    present = environment.dists
    for wanted in names.active(dist.requires, environment.platform.markers()):
        there = present.get(names.normalise(wanted.name))
        if there is None or not names.admits(str(wanted.specifier), there.version):
            return False
    return not dist.waived


def _for_what_is_there(task: Task) -> Task:
    environment = task.environment
    present = [dist for dist in environment.dists.values() if dist.name not in _NOT_OF_THE_PROGRAM]
    if task.imagined or not environment.has_jax:
        raise BadInput("--installed needs an environment that has JAX.", "Name one with --python, or install it first.")
    libs = task.request.libs
    if environment.cuda_majors and not environment.has_pip_libraries(environment.cuda_majors[0]):
        libs = Libs.LOCAL
    request = task.request._replace(entries=tuple(map(_entry_for, present)), no_deps=True, only_deps=False, libs=libs)
    request = request._replace(code=(), relax=False, cutoff=Cutoff(), own_cutoffs={}, cpu=not environment.backends)
    return task._replace(request=request)


def _entry_for(dist: Dist) -> Entry:
    entry = Installed(dist.version, dists.origin(dist)).entry(dist.name)
    return entry if entry.direct else entry._replace(why=remark(Topic.IS_INSTALLED))
