"""After the user's program has failed, look for the newest versions with which it does not.

Each failure is mended in turn, by a bound on the package that is to blame. The files of its releases show where a
missing name went. For any other failure, the program is run with other releases, by halves. The last resort is to take
every package as of the project's date.
"""

from __future__ import annotations

import contextlib
import enum
from datetime import date, timedelta
from typing import Callable, Iterator, NamedTuple, Sequence

from jaxfix.base.text import excerpt, some_of
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.release_days import release_days
from jaxfix.libraries.search import Fit, newest_fitting
from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.libraries import Hints, Lessons
from jaxfix.model.needs import Origin
from jaxfix.model.plan import Plan
from jaxfix.model.program import Drift, Outcome, Run, comes_before
from jaxfix.model.releases import Release
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.model.request import Entry
from jaxfix.workflows import other_releases, project_date, undeclared
from jaxfix.workflows.proposals import Proposal
from jaxfix.workflows.release_names import Edge, ReleaseNames

MAX_TRIES = 16
_KEPT_FOR_THE_DATE = 4
_MAX_SUSPECTS = _MAX_SIDE_EFFECTS = 3
# What a try says to a search that goes away from the installed release, in either direction.
_NOT_FAR_ENOUGH, _TOO_FAR = Fit.TOO_NEW, Fit.TOO_OLD


class Try(NamedTuple):
    """One set of versions, and how the program fared with it."""

    hints: Hints
    plan: Plan
    run: Run | None  # None where they could not be installed, or failed the smoke test
    proposed: Plan  # before the smoke test moved any library
    lessons: Lessons = Lessons()  # by which it did so

    @property
    def drift(self) -> Drift | None:
        return self.run and self.run.drift

    def gets_past(self, earlier: Try) -> bool:
        return bool(self.run and earlier.run and self.run.gets_past(earlier.run))


# Plans with some hints. If the second argument finds the plan worth it, installs it and runs the program.
Rehearse = Callable[[Hints, Callable[[Plan], bool]], "Try | None"]


class _Verdict(enum.Enum):
    """Why a failure that looked like drift is not searched further."""

    BEYOND_REACH = enum.auto()  # the user's code needs a release that this Python cannot have
    LEFT_TO_THE_USER = enum.auto()  # it is of a module of no known package, or of a name of no release


class _OutOfTries(Exception):
    """No more may be made for now."""


class Mender:
    """The search for one program in one environment."""

    def __init__(self, first: Try, proposal: Proposal, rehearse: Rehearse) -> None:
        self.tries, self._first, self._rehearse = [first], first, rehearse
        self.furthest = first
        self._progress, self._request = proposal.pip.progress, proposal.inputs.request
        self._finder = ReleaseFinder(proposal.inputs)
        self._reader = ReleaseNames(proposal.repository, self._progress)
        self._date = project_date.of(proposal.code)
        self._limit = MAX_TRIES - _KEPT_FOR_THE_DATE
        self._met: list[Drift] = []
        self._verdict: _Verdict | None = None  # on the failure at which the search stopped

    def search(self) -> Try | None:
        """The try with which to install. None if no versions would do."""
        self._progress.report(self._about(self._first))
        found = self._follow(lambda: self._first)
        self._limit = MAX_TRIES
        drift = self.furthest.drift
        if found or (drift and drift.is_of_python) or self._verdict is _Verdict.BEYOND_REACH:
            return found
        return self._follow(self._as_of_the_date)

    def edits(self, found: Try | None) -> Iterator[Remark]:
        """What the user can do about the failures that were met, unless versions have mended them."""
        drift = self.furthest.drift
        if found and self._verdict is not _Verdict.LEFT_TO_THE_USER:
            return
        earlier = [] if found else [met for met in self._met[:-1] if not met.module]  # a package mends an import
        for met in (*earlier, *self._met[-1:]):
            yield remark(Topic.LINE_FAILS, place=met.place or "the command", error=met.error)
        if drift and drift.is_of_python:
            yield remark(Topic.OLDER_PYTHON_MAY_DO)
        if not found:  # the program stopped at the first, and reading shows the others
            yield from (each for each in self._first.plan.warnings if each.topic is Topic.CODE_NEEDS_EDITING)
        if found and drift and drift.module:
            module = drift.module.partition(".")[0]
            missing = remark(Topic.IMPORT_AT, module=module, where=drift.place or "the command")
            command = undeclared.command_for([module], self._finder.inputs.environment)
            yield remark(Topic.UNDECLARED, imports=(missing,), command=command)
        pinned = [dist.name for dist in drift.suspects if self._is_pinned(dist.name)] if drift else []
        if pinned and not found and not self._request.relax:
            yield remark(Topic.PINS_IN_THE_WAY, names=tuple(pinned))

    def _follow(self, start: Callable[[], Try | None]) -> Try | None:
        """Mend one failure after another. A search that is cut short may have come across an end."""
        with contextlib.suppress(_OutOfTries):
            current = start()
            for _ in range(MAX_TRIES):
                if current is None or current.run is None:
                    break
                if current.drift is None:
                    return current
                if not any(map(current.drift.is_same_as, self._met)) and not self._is_behind(current):
                    self._met.append(current.drift)
                    self.furthest = current
                current = next(filter(None, self._cures(current, current.drift)), None)
        passed = (each for each in reversed(self.tries) if each.run and each.run.outcome is not Outcome.FAILED)
        return next(passed, None)

    def _cures(self, current: Try, drift: Drift) -> Iterator[Try | None]:
        """The ways out, the likeliest first. Each is tried only when it is asked for."""
        entry = self._plain_cure(current, drift)
        if entry:
            yield self._if_mended(current, entry)
        elif drift.module:
            yield self._as_its_own(current)
        suspects = [dist for dist in drift.suspects if dist.name not in self._finder.inputs.places][:_MAX_SUSPECTS]
        edge = drift.name and self._reader.edge(drift.name, drift.suspects[0], self._finder, self._date)
        if edge:
            if entry is None and len(drift.suspects) == 1:
                self._verdict = _Verdict.BEYOND_REACH
            suspects = [dist for dist in suspects if dist.name != edge.package]
        elif (
            drift.name and len(drift.suspects) == 1 and self._reader.lacks(drift.name, drift.suspects[0], self._finder)
        ):
            yield self._as_its_own(current)
        for suspect in suspects:
            yield self._with_a_newer(current, suspect)
            yield self._with_an_older(current, suspect)

    def _is_behind(self, current: Try) -> bool:
        """Whether the packages of an earlier date fail on a line that the first plan got past."""
        drift, first = current.drift, self._first.drift
        return bool(current.hints.day and drift and first and comes_before(drift.trail, first.trail))

    def _as_its_own(self, current: Try) -> Try | None:
        """The install then stays, for the user to go on from."""
        assert current.run
        if self._is_behind(current):
            return None
        self._verdict = _Verdict.LEFT_TO_THE_USER
        return current._replace(run=current.run._replace(drift=None))

    def _for_the_import(self, current: Try, drift: Drift) -> Entry | None:
        if self._request.require_hashes:  # there is none for it
            return None
        packages = [*(dist.name for dist in drift.suspects), *undeclared.requested_in(current.plan)]
        where = drift.place if not drift.suspects else str(drift.suspects[0])
        return undeclared.requirement_for(
            drift.module or "", where, packages, current.plan, self._finder, self._reader, self._date
        )

    def _at_the_edge(self, drift: Drift, edge: Edge) -> Entry | None:
        assert drift.name
        requirement = other_releases.within(edge.package, edge.spec, self._finder)
        return Entry.implying(requirement, edge.why(drift.name, drift.place or "in a package")) if requirement else None

    def _with_a_newer(self, current: Try, suspect: Dist) -> Try | None:
        own, releases = names.version(suspect.version), other_releases.ready_made(suspect.name, self._finder)
        newer = [release for release in reversed(releases) if names.version(release.version) > own]
        return self._by_halves(current, suspect, newer, ">=")

    def _with_an_older(self, current: Try, suspect: Dist) -> Try | None:
        own, releases = names.version(suspect.version), other_releases.ready_made(suspect.name, self._finder)
        older = [release for release in releases if names.version(release.version) < own]
        return self._by_halves(current, suspect, older, "<=")

    def _by_halves(self, current: Try, suspect: Dist, nearest_first: Sequence[Release], operator: str) -> Try | None:
        """The nearest release with which this failure is gone."""
        drift, tried = current.drift, {}
        assert drift

        def trial(release: Release) -> Fit:
            entry = Entry.implying(f"{suspect.name}{operator}{release.version}", self._why(suspect, drift))
            tried[release.version] = result = self._with(current, entry)
            if result and drift.is_same_as(result.drift):
                return _NOT_FAR_ENOUGH
            if result and result.gets_past(current) and not self._has_gone_too_far(result, suspect):
                return Fit.FITS
            return _TOO_FAR

        found = newest_fitting(nearest_first, trial, self._date if operator == "<=" else "")
        return found and tried[found.version]

    def _has_gone_too_far(self, result: Try, suspect: Dist) -> bool:
        """Whether it now lacks a name that it had."""
        drift = result.drift
        if not drift or not drift.name or drift.suspects[0].name != suspect.name:
            return False
        edge = self._reader.edge(drift.name, drift.suspects[0], self._finder, self._date)
        return edge is not None and names.admits(edge.spec, suspect.version)

    def _if_mended(self, current: Try, entry: Entry) -> Try | None:
        result = self._with(current, entry)
        return result if result and result.gets_past(current) else None

    def _with(self, current: Try, entry: Entry) -> Try | None:
        """Another release may bring a failure of its own. That is mended here if the cure is plain, or rules it out."""
        result = self._try(current.hints.plus(entry))
        for _ in range(_MAX_SIDE_EFFECTS):
            if not (result and result.drift and _is_a_side_effect(result, current, entry.name)):
                return result
            cure = self._plain_cure(result, result.drift)
            result = cure and self._try(result.hints.plus(cure))
        return None if result and _is_a_side_effect(result, current, entry.name) else result

    def _plain_cure(self, current: Try, drift: Drift) -> Entry | None:
        """One that needs no search."""
        if drift.module:
            return self._for_the_import(current, drift)
        if drift.needs_numpy_1:
            return Entry.implying("numpy<2", self._why(drift.suspects[0], drift))
        edge = drift.name and self._reader.edge(drift.name, drift.suspects[0], self._finder, self._date)
        return self._at_the_edge(drift, edge) if edge else None

    def _as_of_the_date(self) -> Try | None:
        """Or as of the first jaxlib that this Python can still get."""
        if not self._date:
            return None
        days = release_days(self._finder.inputs.listing, "jaxlib")
        usable = (days.get(each.version, "") for each in other_releases.ready_made("jaxlib", self._finder))
        last_day = max(self._date, min(filter(None, usable), default=""))
        day = str(date.fromisoformat(last_day) + timedelta(days=1))
        if self._request.cutoff.day and self._request.cutoff.day <= day:
            return None
        result = self._try(self._first.hints._replace(day=day))
        is_no_better = result and self._first.run and not result.drift and not result.gets_past(self._first)
        return None if is_no_better else result

    def _try(self, hints: Hints) -> Try | None:
        """None if there is no plan. One that has been tried is not tried again."""
        known: list[Try] = []

        def is_worth_it(plan: Plan) -> bool:
            known.extend(each._replace(hints=hints) for each in self.tries if each.proposed.versions == plan.versions)
            if known or not plan.costs_no_more_than(self._first.plan):
                return False
            if len(self.tries) >= self._limit:
                raise _OutOfTries
            return True

        with self._progress.hushed():
            result = self._rehearse(hints._replace(is_a_guess=True), is_worth_it)
        if result is None:
            return next(iter(known), None)
        self.tries.append(result._replace(hints=hints))
        self._progress.report(self._about(self.tries[-1]))
        return self.tries[-1]

    def _about(self, tried: Try) -> Remark:
        """One line, which names the versions that the hints were about."""
        bounded = dict.fromkeys(entry.name for entry in tried.hints.requirements)
        versions = [f"{name} {tried.plan.versions.get(name, '')}" for name in bounded]
        if tried.hints.day:
            versions.insert(0, f"packages from before {tried.hints.day}")
        ending = "these could not be installed and tested"
        if tried.run:
            ending = tried.drift.error if tried.drift else f"it {tried.run.ending}"
        if tried.run and tried.run.outcome is Outcome.FAILED and not tried.drift:
            ending += "".join(f" ({excerpt(line, 100)})" for line in tried.run.output.strip().splitlines()[-1:])
        versions_shown = some_of(versions, 5) or "the plan above"
        return remark(Topic.TRY, number=len(self.tries), limit=MAX_TRIES, versions=versions_shown, ending=ending)

    def _why(self, suspect: Dist, drift: Drift) -> Remark:
        return remark(Topic.PROGRAM_FAILED_WITH, release=str(suspect), error=drift.error)

    def _is_pinned(self, name: str) -> bool:
        asked = (need for need in self._finder.demands.on(name) if need.origin is Origin.USER and not need.why)
        of_projects = (need for place in self._finder.inputs.places.values() for need in self._finder.declared(place))
        return any(need.spec for need in (*asked, *of_projects) if need.name == name)


def _is_a_side_effect(result: Try, earlier: Try, moved: str) -> bool:
    """Whether its failure came with the release that was tried, and did not merely wait behind the earlier one."""
    drift = result.drift
    if not (drift and result.run and earlier.run) or drift.is_same_as(earlier.drift):
        return False
    lacks_a_module = drift.module and drift.suspects and drift.suspects[0].name == moved
    return bool(lacks_a_module) or result.run.fails_sooner(earlier.run)
