"""The part of the smoke test that imports the libraries, and puts those that we know to a small use."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence

from jaxfix.base.text import some_of
from jaxfix.libraries.blame import Blamer, Raised
from jaxfix.libraries.code import Code
from jaxfix.model import libraries, names
from jaxfix.model.backend import Accelerator
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.installation import Installation
from jaxfix.model.libraries import LibraryFailure, Trouble
from jaxfix.model.verification import Check, CheckKind, Verification
from jaxfix.rules.causes import Cause
from jaxfix.rules.ecosystem import KNOWN_LIBRARIES
from jaxfix.verifier import child, library_child
from jaxfix.verifier.library_child import Job
from jaxfix.verifier.scope import Scope

# An import tells the same on the CPU, starts sooner there, and takes no memory from whoever is using the GPU.
_ON_THE_CPU = {"JAX_PLATFORMS": "cpu", "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1", "CUDA_VISIBLE_DEVICES": ""}
_NAMES_SHOWN = 6


class Tried(NamedTuple):
    """What came of trying some libraries."""

    passed: tuple[Dist, ...] = ()
    failures: tuple[LibraryFailure, ...] = ()
    out_of_time: tuple[Dist, ...] = ()


def job_for(library: Dist, code: Code, environment: Environment) -> Job:
    if library.name in KNOWN_LIBRARIES:
        return Job(library.name, ())
    if libraries.depends_on_jax(library, environment.platform.markers()):
        return Job(library.name, code.entry_points_with_parts())
    if libraries.is_library(library):
        return Job(library.name, code.entry_points())
    return Job(library.name, code.top_modules())


def can_be_tried(library: Dist, environment: Environment) -> bool:
    """Some packages hold only programs or data."""
    return library.name in KNOWN_LIBRARIES or bool(job_for(library, Code.of_installed(library), environment).modules)


def errors_of(job: Job, environment: Environment, *first: str) -> list[Raised]:
    """Try one library, with these folders first on the path."""
    return library_child.run(child.Python(environment, first), [job], child.variables(**_ON_THE_CPU))[job.name]


def run(installation: Installation, scope: Scope) -> Tried:
    environment = installation.environment
    jobs = [job_for(library, Code.of_installed(library), environment) for library in scope.libraries]
    jobs = [job._replace(can_wait=job.name not in scope.must_fit) for job in jobs]
    jobs = [job for job in jobs if job.modules or job.name in KNOWN_LIBRARIES]
    errors = library_child.run(child.Python(environment), jobs, child.variables(**_ON_THE_CPU), scope.seconds)
    failures = _judged(errors, environment)
    kind = installation.backend.accelerator
    # Some need the GPU even to be imported. A TPU serves one process at a time, and jax's own test has it.
    if kind in installation.host.accelerators and kind is not Accelerator.TPU:
        may_need_it = {failure.library.name for failure in failures if failure.trouble is Trouble.ITS_OWN}
        again = [job for job in jobs if job.name in may_need_it]
        on_the_gpu = library_child.run(
            child.Python(environment), again, child.variables(JAX_PLATFORMS=f"{kind},cpu"), scope.seconds
        )
        errors.update((name, chain) for name, chain in on_the_gpu.items() if not chain)
    counted = []
    for failure in (failure for failure in failures if errors[failure.library.name]):
        name = failure.library.name
        failure = failure._replace(worked_before=name in scope.worked_before)
        if failure.worked_before and _is_to_be_left_as_it_was(failure, name in scope.changed):
            failure = failure._replace(trouble=Trouble.DISTURBED)
        if not failure.is_misfit and errors[name][0].was_caught:  # it did without an optional package that is broken
            errors[name] = []
            continue
        must_fit = failure.library.name in scope.must_fit and Cause.PYTHON_DEP_DRIFT not in installation.allow
        counted.append(failure._replace(counts=failure.is_misfit and must_fit))
    order = [library.name for library in scope.libraries]
    return Tried(
        passed=tuple(library for library in scope.libraries if errors.get(library.name) == []),
        failures=tuple(sorted(counted, key=lambda failure: order.index(failure.library.name))),
        out_of_time=tuple(environment.dists[job.name] for job in jobs if job.name not in errors),
    )


def _is_to_be_left_as_it_was(failure: LibraryFailure, has_changed: bool) -> bool:
    """Other releases are tried only of a package that has changed anyway, and of libraries, which move with jax."""
    involved = filter(None, (failure.library, failure.fellow))
    moves_with_jax = all(libraries.is_library(each) or names.in_stack(each.name) for each in involved)
    return not (failure.is_misfit and (has_changed or moves_with_jax))


def _judged(errors: Mapping[str, Sequence[Raised]], environment: Environment) -> list[LibraryFailure]:
    failed = {name: chain for name, chain in errors.items() if chain}
    if not failed:
        return []
    blamer = Blamer(environment)
    judged = [blamer.judge(environment.dists[name], chain) for name, chain in failed.items()]
    own = {(failure.library, failure.error) for failure in judged if failure.trouble is Trouble.ITS_OWN}
    # A library does not clash with another merely because that one cannot be imported here.
    return [
        failure._replace(trouble=Trouble.ITS_OWN) if (failure.fellow, failure.error) in own else failure
        for failure in judged
    ]


def added_to(result: Verification, tried: Tried, scope: Scope) -> Verification:
    """The result of the whole smoke test."""
    checks = [Check(CheckKind.LIBRARY, library.name, passed=True) for library in tried.passed]
    for failure in tried.failures:
        if failure.counts:
            checks.append(Check(CheckKind.LIBRARY, failure.library.name).failing(failure.error, Cause.PYTHON_DEP_DRIFT))
    gaps = {
        "Not shown to work: {}.": [failure.library for failure in tried.failures if not failure.counts],
        "Left out for lack of time: {}. `jaxfix verify` tries them all.": tried.out_of_time,
        "Left out, since this install does not touch them: {}. `jaxfix verify` tries them all.": scope.untouched,
        "Not run, since that would run your own code: {}.": scope.users_own,
    }
    said = [text.format(some_of([each.name for each in left], _NAMES_SHOWN)) for text, left in gaps.items() if left]
    return result._replace(
        checks=(*result.checks, *checks),
        library_failures=tried.failures,
        unproven=" ".join(filter(None, [result.unproven, *said])) or None,
    )
