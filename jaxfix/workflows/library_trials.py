"""After a library has failed the smoke test, find the versions that the next plan should have.

Other releases are tried where they stand: each is unpacked into a spare folder that goes first on the path. Only the
one that works is installed.
"""

from __future__ import annotations

import zipfile
from typing import Iterator, Sequence

from jaxfix.base.text import numbers, public
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.compat import dependents
from jaxfix.environment import dists
from jaxfix.libraries import by_names, measured
from jaxfix.libraries.blame import Blamer
from jaxfix.libraries.code import Code
from jaxfix.libraries.search import Fit, newest_fitting
from jaxfix.model import libraries, names
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.errors import JaxfixError
from jaxfix.model.libraries import Lessons, LibraryFailure
from jaxfix.model.needs import Need, Origin, Patch, on_jax
from jaxfix.model.releases import Release
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.request import Entry
from jaxfix.rules.ecosystem import ONCE_CAME_ALONG
from jaxfix.verifier import library_checks
from jaxfix.workflows import other_releases
from jaxfix.workflows.proposals import Proposal

_MAX_CULPRITS = 6
_MAX_FELLOWS = 3
_FAR_FUTURE = "9999"


def lessons_from(failures: Sequence[LibraryFailure], environment: Environment, proposal: Proposal) -> Lessons:
    """What to change. The lessons are empty if nothing promises to help."""
    pip, lessons = proposal.pip, Lessons()
    by_culprit = {(failure.culprit, failure.missing_module): failure for failure in reversed(failures)}
    finder = _FixFinder(environment, proposal)
    for failure in list(by_culprit.values())[:_MAX_CULPRITS]:
        lesson = finder.lesson_from(failure)
        changes = [entry.text for entry in lesson.requirements] + [patch.need.requirement for patch in lesson.patches]
        if changes:
            library, error = str(failure.library), failure.error
            pip.progress.note(remark(Topic.TRYING_AGAIN, library=library, error=error, changes=tuple(changes)))
        lessons = lessons.plus(lesson)
    return lessons


class _FixFinder:
    """Looks for a way out of each failure, in the environment as the install has left it."""

    def __init__(self, environment: Environment, proposal: Proposal) -> None:
        self._environment, self._repository, self._pip = environment, proposal.repository, proposal.pip
        self._finder, self._plan = ReleaseFinder(proposal.inputs), proposal.plan
        self._markers = environment.platform.markers()
        self._jax_stayed = all(pin.name != "jax" for pin in proposal.plan.changes)
        self._jax = public(environment.dists["jax"].version) if "jax" in environment.dists else ""

    def lesson_from(self, failure: LibraryFailure) -> Lessons:
        if failure.missing_module in ONCE_CAME_ALONG:
            return Lessons((Entry.implying(ONCE_CAME_ALONG[failure.missing_module], remark(Topic.NOBODY_DECLARES_IT)),))
        if failure.trouble is libraries.Trouble.DISTURBED and not failure.needs_numpy_1:
            held = self._as_they_were(failure)
            if held:
                return Lessons(held)
        for mover in self._movers(failure):
            spec = self._other_release(mover, failure)
            if spec:
                return Lessons((Entry.implying(mover.name + spec),))
        if failure.needs_numpy_1:
            return Lessons((Entry.implying("numpy<2"),))
        # No other release would do, so what this one needs holds for them all.
        name = failure.culprit.name
        return Lessons(patches=tuple(Patch(name, "0", _FAR_FUTURE, need) for need in self._other_jax(failure)))

    def _as_they_were(self, failure: LibraryFailure) -> tuple[Entry, ...]:
        """Hold the dependencies that moved: those that the error points to, or else all that the user lets stay."""
        in_use = dependents.with_dependencies([failure.library.name], self._environment.dists)
        moved = {}
        for pin in self._plan.changes:
            asked = (need.spec for need in self._finder.demands.on(pin.name) if need.origin is Origin.USER)
            has_moved = pin.previous not in (None, pin.version) and not pin.place
            if has_moved and pin.name in in_use and all(names.admits(spec, pin.previous or "") for spec in asked):
                moved[pin.name] = pin.previous
        pointed_to = [failure.fellow.name] if failure.fellow else failure.passed_through
        suspects = [name for name in pointed_to if name in moved] or moved
        return tuple(Entry.implying(f"{name}=={public(moved[name] or '')}") for name in suspects)

    def _movers(self, failure: LibraryFailure) -> list[Dist]:
        """The packages of which another release may help, the likeliest first."""
        if failure.trouble is libraries.Trouble.DISTURBED and not libraries.is_library(failure.library):
            return []  # nobody asked for it to change
        if failure.gap or failure.needs_numpy_1:
            return [failure.culprit]
        required = names.active(failure.library.requires, self._markers)
        present = (self._environment.dists.get(names.normalise(wanted.name)) for wanted in required)
        fellows = [dist for dist in present if dist and libraries.is_library(dist)][:_MAX_FELLOWS]
        return list(dict.fromkeys(filter(None, [failure.culprit, failure.fellow, failure.library, *fellows])))

    def _other_release(self, mover: Dist, failure: LibraryFailure) -> str:
        if dists.is_from_a_place(mover):
            return ""
        own, unfit = names.version(mover.version), measured.bundled().unfit(mover.name, self._jax)
        releases = self._admitted(mover.name)
        open_to_us = [release for release in releases if release.version not in unfit]
        newer = [release for release in open_to_us if names.version(release.version) > own]
        older = [release for release in open_to_us if names.version(release.version) < own]
        if failure.gap is None or failure.gap.jax_is_too_new:
            found = newest_fitting(newer, lambda release: self._trial(release, failure, Fit.TOO_OLD))
            if found:
                return f">{mover.version},<={found.version}"
        if failure.needs_numpy_1:
            return ""
        if failure.gap is None or not failure.gap.jax_is_too_new or self._jax_stayed:
            as_of = other_releases.superseded_on(self._jax, self._repository) if self._jax else ""
            found = newest_fitting(older, lambda release: self._trial(release, failure, Fit.TOO_NEW), as_of)
            if found:
                return f"<={found.version}"
        return ""

    def _admitted(self, name: str) -> list[Release]:
        """The releases that the user's requirements and the other packages allow."""
        spec = ",".join(dependents.specs_on(name, self._environment.dists.values(), self._markers))
        return [each for each in other_releases.admitted(name, self._finder) if names.admits(spec, each.version)]

    def _trial(self, release: Release, failure: LibraryFailure, otherwise: Fit) -> Fit:
        """Run the library that failed with this release in place. An error that tells nothing means `otherwise`."""
        self._pip.progress.step(f"Trying {release.name} {release.version}")
        folder = self._unpacked(release)
        stand_in = folder and next(dists.in_folder(folder), None)
        if not folder or not stand_in:
            return otherwise
        if libraries.declares_against(stand_in, self._jax, self._markers):
            return otherwise
        environment = self._environment._replace(dists={**self._environment.dists, stand_in.name: stand_in})
        library = environment.dists[failure.library.name]
        job = library_checks.job_for(library, Code.of_installed(library), environment)
        errors = library_checks.errors_of(job, environment, folder)
        if not errors:
            return Fit.FITS
        again = Blamer(environment).judge(library, errors)
        if again.gap and again.culprit.name != release.name:  # this one is mended, and another needs the same
            return Fit.FITS if failure.gap else otherwise
        if again.gap:
            return Fit.TOO_OLD if again.gap.jax_is_too_new else Fit.TOO_NEW
        required = {names.normalise(wanted.name) for wanted in names.active(stand_in.requires, self._markers)}
        if again.missing_module and required - environment.dists.keys():  # only an install will bring those
            return Fit.FITS
        return otherwise

    def _unpacked(self, release: Release) -> str | None:
        link, folder = (
            self._repository.link_to(release.name, self._finder.files(release)[0]),
            self._pip.scratch.new_folder(),
        )
        if link is None:
            return None
        try:
            with zipfile.ZipFile(self._repository.download(link)) as archive:
                archive.extractall(folder)
        except (JaxfixError, zipfile.BadZipFile, RuntimeError, ValueError):
            return None
        return folder

    def _other_jax(self, failure: LibraryFailure) -> Iterator[Need]:
        culprit, gap = failure.culprit, failure.gap
        if gap and gap.jax_is_too_new:
            yield on_jax(f"<{gap.removed_in}", by_names.about(gap, culprit))
        elif gap:
            yield on_jax(f">={gap.first}", by_names.about(gap, culprit))
        elif failure.trouble is libraries.Trouble.JAX and self._jax:
            why = remark(Topic.FAILED_WHEN_RUN, library=str(culprit), jax=self._jax)
            yield on_jax(self._jax_of_its_time(culprit), why)

    def _jax_of_its_time(self, library: Dist) -> str:
        """A specifier for the jax that was current when a release came out. With no dates, a step in the likely way."""
        release = self._repository.get(library.name, library.version)
        date = release.date if release else ""
        jaxes = self._repository.releases("jax")
        current = next((jax.version for jax in jaxes if jax.date and jax.date <= date), self._jax)
        if names.version(current) < names.version(self._jax):
            return f"<={current}"
        if names.version(current) > names.version(self._jax) or (not date and jaxes[0].version != self._jax):
            return f">{self._jax}"
        major, minor, *_ = (*numbers(self._jax), 0)
        return f"<{major}.{minor}"
