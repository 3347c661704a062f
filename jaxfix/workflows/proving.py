"""The smoke test of an install: which packages it covers, and whether an earlier pass will do."""

from __future__ import annotations

from typing import AbstractSet

from jaxfix.model import names
from jaxfix.model.environment import Environment
from jaxfix.model.installation import Installation
from jaxfix.model.machine import Machine
from jaxfix.model.options import InstallOptions
from jaxfix.model.plan import Plan
from jaxfix.model.progress import Progress
from jaxfix.model.verification import Check, CheckKind, Verification
from jaxfix.rules.causes import Cause
from jaxfix.verifier import memory, scope
from jaxfix.workflows.task import Task


class Prover:
    """Tests the plans of one install."""

    def __init__(self, task: Task, options: InstallOptions, host: Machine, progress: Progress) -> None:
        self._task, self._options, self._host, self._progress = task, options, host, progress
        self._uses_cache = not task.options.sources.no_cache
        self._tried_before: set[str] = set()
        self._worked_before: set[str] = set()

    def _applies_to(self, plan: Plan) -> bool:
        """--no-deps may be one step of building a stack. It gets no leave to break the one that is there."""
        keeps_jax = self._task.environment.has_jax and not any(names.is_jax(pin.name) for pin in plan.changes)
        return self._options.verify and (keeps_jax or not plan.partial)

    def look_before(self, plan: Plan, changing: AbstractSet[str]) -> None:
        """Only a package that works now can be broken by the change."""
        before = self._task.environment
        if not self._applies_to(plan):
            return
        bystanders = scope.of_bystanders(before, changing)
        untried = tuple(library for library in bystanders.libraries if library.name not in self._tried_before)
        if untried:
            from jaxfix.verifier import library_checks

            self._progress.step("Testing the installed packages as they are now")
            tried = library_checks.run(self._installed_by(plan, before), bystanders._replace(libraries=untried))
            self._tried_before.update(library.name for library in untried)
            self._worked_before.update(library.name for library in tried.passed)

    def with_corrections(self, plan: Plan, environment: Environment) -> Environment:
        """Persist them if that was asked for, now or earlier. A new build may use another toolkit."""
        if not (self._task.request.persist or (environment.persisted and plan.backend)):
            return environment
        from jaxfix.workflows import persisting

        return persisting.write(self._installed_by(plan, environment))

    def prove(self, plan: Plan, environment: Environment, changed: AbstractSet[str]) -> Verification | None:
        """None where the test is not to be run."""
        if not self._applies_to(plan):
            return None
        installation = self._installed_by(plan, environment)
        libraries = scope.of_install(environment, self._task.request, changed, self._named(plan), self._worked_before)
        if plan.backend is None:
            from jaxfix.workflows import examine

            return examine.import_only(installation, libraries, self._progress)
        if not changed and self._uses_cache and not self._options.require_gpu:
            remembered = memory.recall(installation)
            if remembered and _covers(remembered, libraries.asked, environment):
                return remembered
        from jaxfix.workflows import examine

        ignoring = [Cause.INTERRUPTED_INSTALL]  # an install's own journal is no finding
        result = examine.prove(installation, libraries, self._options.require_gpu, self._progress, ignoring)
        if self._uses_cache:
            memory.remember(installation, result)
        return result

    def _named(self, plan: Plan) -> dict[str, tuple[str, ...]]:
        request = self._task.request
        if request.no_deps:  # they cannot be expected to work yet
            return {}
        return {pin.name: pin.extras for pin in plan.packages if pin.requested or request.only_deps}

    def _installed_by(self, plan: Plan, environment: Environment) -> Installation:
        task, host = self._task, self._host
        target = plan.target
        is_elsewhere = task.request.declared or task.machines_from_files or target.accelerator not in host.accelerators
        return Installation(
            environment,
            host,
            targets=target.machines or (host,),
            gpu_declared=target.is_accelerated and bool(is_elsewhere),
            wanted=target.accelerator if target.is_accelerated and not target.optional else None,
            cpu_wanted=not target.is_accelerated,
            allow=task.request.allow,
        )


def _covers(remembered: Verification, asked: AbstractSet[str], environment: Environment) -> bool:
    untried = [name for name in asked if Check(CheckKind.LIBRARY, name).name not in remembered.remembered]
    if not untried:
        return True
    from jaxfix.verifier.library_checks import can_be_tried  # an install with nothing to do starts sooner without it

    return not any(can_be_tried(environment.dists[name], environment) for name in untried)
