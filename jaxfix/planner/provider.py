"""Tell resolvelib about every package: its releases, what they declare, and what they should have."""

from __future__ import annotations

from collections import Counter
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Callable, Container, Iterable, Iterator, Mapping, NamedTuple, Sequence, Tuple

import resolvelib

from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.model import names
from jaxfix.model.needs import Need, Origin
from jaxfix.model.releases import Release
from jaxfix.planner import distance
from jaxfix.planner.terms import Terms
from jaxfix.rules import cuda

Identifier = Tuple[str, Tuple[str, ...]]  # a project and its extras
_MOST_READ_AHEAD = 16
_OFTEN = 5  # so many clashes put a project early for good, as with pip


class Candidate(NamedTuple):
    """A release, asked for with some extras."""

    release: Release
    extras: tuple[str, ...]


class PlaceNeeded(Exception):
    """A package requires another that is at a URL, and that has yet to be read."""

    def __init__(self, need: Need) -> None:
        self.need = need


class OutOfTime(Exception):
    """The inputs' deadline has passed."""


if TYPE_CHECKING:
    _Base = resolvelib.AbstractProvider[Need, Candidate, Identifier]
else:
    _Base = resolvelib.AbstractProvider  # not generic in old versions


class Provider(_Base):
    """resolvelib's view of the index, under one set of terms. Where those are silent, it chooses as pip does."""

    def __init__(self, finder: ReleaseFinder, terms: Terms) -> None:
        self._finder, self._terms = finder, terms
        self._dependencies: dict[tuple[str, str, tuple[str, ...]], list[Need]] = {}
        asked = (need for need in terms.roots if need.origin is Origin.USER)
        identifiers = dict.fromkeys(self.identify(need) for need in _with_bases(asked))
        self._order_asked = {identifier: position for position, identifier in enumerate(identifiers)}
        self._hopeless: dict[tuple[str, str], Need] = {}  # a release, and its need that nothing can meet
        self._ordered: dict[tuple[str, frozenset[str]], list[Release]] = {}
        self._round: object = None
        self._clashed: set[Identifier] = set()
        self._clashes: Counter[Identifier] = Counter()
        self._given_a_version = {need.name for need in finder.demands.needs if need.spec}
        self._unread_places = {entry.name for entry in finder.inputs.request.entries if entry.direct}
        self._tried: Counter[str] = Counter()  # how many releases of each project

    def identify(self, requirement_or_candidate: Need | Candidate) -> Identifier:
        if isinstance(requirement_or_candidate, Need):
            return requirement_or_candidate.name, requirement_or_candidate.extras
        return requirement_or_candidate.release.name, requirement_or_candidate.extras

    def get_preference(
        self,
        identifier: Identifier,
        resolutions: Container[Identifier],
        candidates: object,
        information: Mapping[Identifier, Iterator[Any]],
        backtrack_causes: Sequence[Any],
    ) -> tuple[Any, ...]:
        """Which project to settle next; lower comes first."""
        name, extras = identifier
        if resolutions is not self._round:  # resolvelib has a new mapping for each
            self._begin_round(backtrack_causes, resolutions)
        # A clash that is found late is met again under every combination of the projects before it. So those that
        # have clashed come first, and those that were given a version come early.
        clashes = identifier not in self._clashed, self._clashes[identifier] < _OFTEN
        if names.in_stack(name):
            bounded_by_others = name == "numpy" or cuda.library_of(name) in ("nvjitlink", "cublas")
            stays = self._finder.staying(name) is not None  # it can, if it is settled before others ask for more
            return *clashes, True, not stays, bounded_by_others, name not in self._given_a_version, identifier
        specs = [each.requirement.spec for each in information[identifier] if each.requirement.spec]
        is_decided = any(spec.startswith("===") for spec in specs)
        is_exact = any(map(names.is_exact, specs))
        has_a_ceiling = any(names.operators(spec) & {"<", "<=", "~="} or "*" in spec for spec in specs)
        order_asked = self._order_asked.get(identifier, len(self._order_asked))
        return *clashes, False, not is_decided, not is_exact, not has_a_ceiling, order_asked, not specs, name, extras

    def _begin_round(self, causes: Sequence[Any], settled: Container[Identifier]) -> None:
        """Count the projects behind the latest clash."""
        involved = [self.identify(each) for cause in causes for each in (cause.requirement, cause.parent) if each]
        self._round, self._clashed = settled, set(involved)
        self._clashes.update(identifier for identifier in involved if identifier not in settled)

    def find_matches(
        self,
        identifier: Identifier,
        requirements: Mapping[Identifier, Iterator[Need]],
        incompatibilities: Mapping[Identifier, Iterator[Candidate]],
    ) -> Callable[[], Iterator[Candidate]]:
        name, extras = identifier
        needs = list(requirements[identifier])
        if extras and (name, ()) in requirements:
            needs += requirements[name, ()]
        ruled_out = {candidate.release.version for candidate in incompatibilities[identifier]}

        # Lazily: the first candidate usually serves, and if it is the installed one, the index is never asked.
        def candidates() -> Iterator[Candidate]:
            for release in self._matches(name, needs):
                if release.version not in ruled_out and (name, release.version) not in self._hopeless:
                    yield Candidate(release, extras)

        return candidates

    def _matches(self, name: str, needs: Sequence[Need]) -> Iterator[Release]:
        """The releases that meet these needs and the constraints, in the order in which to try them."""
        finder, terms = self._finder, self._terms
        specs = frozenset(need.spec for need in (*needs, *terms.constraints.get(name, ())))
        if terms.is_fixed(name):
            yield from (each for each in terms.fixed(name) if all(names.admits(spec, each.version) for spec in specs))
            return
        staying = finder.staying(name)
        if staying and (name in finder.inputs.near or not all(names.admits(spec, staying.version) for spec in specs)):
            staying = None
        goes_first = staying and finder.usable(staying) and terms.may_stay(staying)
        if staying and goes_first:
            yield staying
        if (name, specs) not in self._ordered:
            self._ordered[name, specs] = self._in_order(name, terms.fitting(finder.admitted(name, specs)))
        ordered = self._ordered[name, specs]
        for position, release in enumerate(ordered):
            if finder.usable(release) and not (goes_first and finder.is_installed(release)):
                if (name, release.version, ()) not in self._dependencies and not names.in_stack(name):
                    self._read_ahead_when_backtracking(ordered, position)
                yield release

    def _in_order(self, name: str, newest_first: list[Release]) -> list[Release]:
        finder, found = self._finder, newest_first
        if finder.inputs.near and not names.in_stack(name):  # nothing is built on the chance that it helps
            found = [each for each in found if finder.has_wheel(each) or finder.is_installed(each)] or found
        if name in finder.inputs.near:
            spec = finder.inputs.near[name]
            within = sum(names.admits(spec, release.version) for release in found)
            found = distance.nearest_first(spec, found, finder.offered(name))
            return found if names.in_stack(name) else found[: within + distance.FURTHEST]
        wished = [wish.spec for wish in self._terms.wishes if wish.name == name]
        wished += (wish.spec for wish in finder.inputs.wishes if wish.name == name)
        if wished:
            found = sorted(found, key=lambda release: sum(not names.admits(spec, release.version) for spec in wished))
        if finder.inputs.request.prefer_wheels:
            found = sorted(found, key=lambda release: not finder.has_wheel(release))
        return found

    def learn_from(self, rejected: Candidate, name: str) -> None:
        """Rule a release out for good if what it needs of this project cannot be had, whatever else is chosen.

        resolvelib would try it again under every release of every project that was settled before it.
        """
        if not rejected.extras:
            for need in self.get_dependencies(rejected):
                if need.name == name and not self._has_hope(need):
                    self._hopeless[rejected.release.name, rejected.release.version] = need
                    return

    def hopeless_root(self) -> Need | None:
        """Where all the releases of a root are ruled out, the need that it comes down to."""
        ruled_out = {name for name, _ in self._hopeless}
        hopeless = (root for root in self._terms.roots if root.name in ruled_out and not self._has_hope(root))
        return next((self.root_of([root])[0] for root in hopeless), None)

    def root_of(self, needs: list[Need]) -> list[Need]:
        """If the first release that meets these needs is ruled out, follow the chain of reasons to its end."""
        name = needs[0].name
        first = next(self._matches(name, [*needs, *(root for root in self._terms.roots if root.name == name)]), None)
        if first is None or (name, first.version) not in self._hopeless:
            return needs
        return self.root_of([self._hopeless[name, first.version]])

    def _has_hope(self, need: Need) -> bool:
        return any((each.name, each.version) not in self._hopeless for each in self._beside_the_roots(need))

    def _beside_the_roots(self, need: Need) -> Iterator[Release]:
        return self._matches(need.name, [need, *(root for root in self._terms.roots if root.name == need.name)])

    def is_satisfied_by(self, requirement: Need, candidate: Candidate) -> bool:
        return names.admits(requirement.spec, candidate.release.version)

    def get_dependencies(self, candidate: Candidate) -> Iterator[Need]:
        release, extras = candidate
        # These come first, so that a release which is known not to fit is dropped before its metadata is read.
        yield from self._terms.limits_of(release)
        key = release.name, release.version, extras
        if key not in self._dependencies:
            if self._finder.inputs.clock() > self._finder.inputs.deadline:
                raise OutOfTime
            self._tried[release.name] += not extras
            needs = self._terms.dependencies_of(release, extras)
            if extras:  # the project with its extras, and without, must be one version
                needs.insert(0, Need(release.name, f"==={release.version}", Origin.DECLARED, str(release)))
            self._dependencies[key] = self.followed(needs)
        yield from self._dependencies[key]

    def followed(self, needs: Iterable[Need]) -> list[Need]:
        """Those that can be resolved. Their releases are asked for at once, and all together."""
        found = []
        for need in needs:
            if self._is_at_a_place(need) and need.name not in self._finder.inputs.places:
                raise PlaceNeeded(need)
            if self.knows(need):
                self.read_ahead(need)
                found.append(need)
        return list(_with_bases(found))

    def _is_at_a_place(self, need: Need) -> bool:
        return bool(need.url) or need.name in self._unread_places

    def knows(self, need: Need) -> bool:
        """Offline, a project may have no known release that meets a need."""
        name, finder = need.name, self._finder
        if names.in_stack(name) or self._terms.is_fixed(name) or finder.inputs.listing.is_complete(name):
            return True
        return name in finder.inputs.places or any(map(finder.usable, finder.admitted(name, frozenset([need.spec]))))

    def read_ahead(self, need: Need) -> None:
        key = need.name, need.spec, need.extras
        if key not in self._finder.read_ahead and not self._terms.is_fixed(need.name) and not self._is_at_a_place(need):
            self._finder.read_ahead.add(key)
            self._finder.inputs.listing.in_background(partial(self._follow_the_likeliest, need))

    def _follow_the_likeliest(self, need: Need) -> None:
        release = next(self._matches(need.name, [need]), None)
        if release is None or self._finder.inputs.request.no_deps:
            return
        if self._finder.has_wheel(release) or self._finder.stays(release):  # an sdist is never built on a guess
            for further in self._finder.declared(release, need.extras):
                self.read_ahead(further)

    def _read_ahead_when_backtracking(self, ordered: list[Release], position: int) -> None:
        """The more releases of a project have been tried, the more of the next ones are read at once.

        Older ones than these count too: as boto3 goes back, each of its releases admits just one more of botocore.
        """
        finder, last = self._finder, ordered[-1]
        if not self._tried[last.name]:
            return
        older = (
            each for each in finder.offered(last.name) if names.version(each.version) < names.version(last.version)
        )
        following = filter(finder.has_wheel, chain(ordered[position:], older))
        for other in islice(following, min(2 * self._tried[last.name], _MOST_READ_AHEAD)):
            if (other.name, other.version) not in finder.read_ahead:
                finder.read_ahead.add((other.name, other.version))
                finder.inputs.listing.in_background(partial(finder.requirements, other))


def _with_bases(needs: Iterable[Need]) -> Iterator[Need]:
    """A bound on a project with extras binds the project itself from the start."""
    for need in needs:
        if need.extras and need.spec:
            yield need._replace(extras=())
        yield need
