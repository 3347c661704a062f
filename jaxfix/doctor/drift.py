"""Explain libraries that failed when they were run, each with a command that mends them all."""

from __future__ import annotations

from typing import Iterator, Sequence

from jaxfix.base.text import public
from jaxfix.libraries import measured
from jaxfix.model import libraries, names
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.findings import Finding, Severity, finding
from jaxfix.model.libraries import Gap, LibraryFailure, Trouble
from jaxfix.rules.causes import Cause
from jaxfix.rules.ecosystem import ONCE_CAME_ALONG
from jaxfix.rules.remedies import Command, Remedy, install

_WHAT_TO_DO_IF_DISTURBED = (
    "Keep the package that its error names at the version that it had, or name this one with -U so that it can move "
    "too. To go on without it, add --allow python-dep-drift."
)


def releases_with(gap: Gap, newest: str) -> str:
    """Which releases have a name, as the end of a sentence."""
    if gap.first == gap.last:
        return f"only jax {gap.first} has"
    if gap.last == newest:
        return f"jax has had since {gap.first}"
    return f"jax {gap.first} to {gap.last} have"


def findings(failures: Sequence[LibraryFailure], environment: Environment) -> Iterator[Finding]:
    """One for each package that is to blame. The libraries that fail through it are its symptoms."""
    groups: dict[str, list[LibraryFailure]] = {}
    for failure in sorted(failures, key=lambda failure: failure.library != failure.culprit):
        groups.setdefault(failure.culprit.name, []).append(failure)
    command = _command([group[0] for group in groups.values() if group[0].is_misfit], environment)
    for first, *others in groups.values():
        severity = Severity.WARNING
        if any(failure.counts for failure in (first, *others)):
            severity = Severity.FAULT
        found = finding(Cause.LIBRARY_FAILED, f"{first.library}: {first.error}", severity)
        if first.trouble is Trouble.DISTURBED:
            summary = f"{first.library} worked before this install, and fails after it."
            found = found._replace(cause=Cause.PYTHON_DEP_DRIFT, summary=summary, remedy=_WHAT_TO_DO_IF_DISTURBED)
        elif first.is_misfit:
            summary, outcome = _explanation(first, environment.dists.get("jax", "jax"))
            remedy = Remedy(f"Run {{}}. {outcome}", command)
            found = found._replace(cause=Cause.PYTHON_DEP_DRIFT, summary=summary, remedy=remedy, command=command)
        symptoms = tuple(f"{other.library}: {other.error}" for other in others)
        yield found._replace(package=first.culprit.name, symptoms=symptoms)


def _explanation(failure: LibraryFailure, jax: Dist | str) -> tuple[str, str]:
    """What is wrong, and what the command does about it."""
    from jaxfix.libraries import jax_names

    culprit, gap = failure.culprit, failure.gap
    outcome = "It moves the library if another release fits, and otherwise jax."
    if failure.missing_module:
        return f"{culprit} imports {failure.missing_module} without requiring it.", "jax used to bring it along."
    if failure.trouble is Trouble.FELLOW:
        return f"{culprit} does not fit {failure.fellow}.", "It tries other releases of both."
    if gap is None:
        return f"{culprit} does not fit {jax}.", outcome
    having = releases_with(gap, jax_names.bundled().releases[-1])
    if gap.jax_is_too_new:
        return f"{culprit} uses {gap.name}, which {having}, so {jax} is too new for it.", outcome
    return f"{culprit} uses {gap.name}, which {having}, so {jax} is too old for it.", outcome


def _command(failures: Sequence[LibraryFailure], environment: Environment) -> Command:
    """Where one library needs an older jax, the others are named so that they can follow it."""
    if "jax" not in environment.dists:
        return install(*dict.fromkeys(failure.culprit.name for failure in failures))
    jax, table = public(environment.dists["jax"].version), measured.bundled()
    idle = [failure.culprit for failure in failures if not table.fitting(failure.culprit.name, jax)]
    ceilings = [span.newest for span in map(table.span, idle) if span and span.newest and span.fails_from]
    ceiling = min(ceilings, key=names.version, default=jax)
    if names.version(ceiling) >= names.version(jax):
        return install(*dict.fromkeys(_requirement(failure, jax) for failure in failures))
    markers = environment.platform.markers()
    in_the_way = [dist.name for dist in environment.dists.values() if _must_follow(dist, ceiling, markers)]
    return install(f"jax<={ceiling}", *dict.fromkeys([*(failure.culprit.name for failure in failures), *in_the_way]))


def _must_follow(dist: Dist, jax: str, markers: dict[str, str]) -> bool:
    return libraries.is_library(dist) and libraries.declares_against(dist, jax, markers)


def _requirement(failure: LibraryFailure, jax: str) -> str:
    """A bound and no pin, since the release that fits best may need a newer Python."""
    culprit = failure.culprit
    if failure.missing_module:
        return ONCE_CAME_ALONG[failure.missing_module]
    fitting = [span.version for span in measured.bundled().fitting(culprit.name, jax)]
    if fitting and names.version(fitting[-1]) < names.version(culprit.version):
        return f"{culprit.name}<={fitting[-1]}"
    if fitting and names.version(fitting[0]) > names.version(culprit.version):
        return f"{culprit.name}>={fitting[0]}"
    if failure.gap is None:
        return culprit.name
    if failure.gap.jax_is_too_new:
        return f"{culprit.name}>={public(culprit.version)}"
    return f"{culprit.name}<={public(culprit.version)}"
