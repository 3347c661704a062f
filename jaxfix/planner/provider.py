"""Tell resolvelib about releases and their requirements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence, Tuple

import resolvelib

from jaxfix.compat import bounds
from jaxfix.model import names
from jaxfix.model.needs import Need, Origin
from jaxfix.model.plan import Target
from jaxfix.model.releases import Release
from jaxfix.planner import requirements
from jaxfix.planner.finder import ReleaseFinder
from jaxfix.planner.records import Option
from jaxfix.rules import cuda

Identifier = Tuple[str, Tuple[str, ...]]  # a project and its extras


class Candidate(NamedTuple):
    """A release, asked for with some extras."""

    release: Release
    extras: tuple[str, ...]


if TYPE_CHECKING:
    _Base = resolvelib.AbstractProvider[Need, Candidate, Identifier]
else:
    _Base = resolvelib.AbstractProvider  # not generic in old versions


class Provider(_Base):
    """resolvelib's view of the index, for the dependencies of one option."""

    def __init__(self, finder: ReleaseFinder, option: Option, target: Target, needs: Iterable[Need]) -> None:
        self.finder, self._option, self._target = finder, option, target
        self.wishes = requirements.of_vendor(option, target, finder).wishes
        self._given_a_version = {need.name for need in finder.demands.needs if need.spec}
        self.constraints: dict[str, list[Need]] = {}
        for need in needs:
            if not need.installs:
                self.constraints.setdefault(need.name, []).append(need)

    def identify(self, requirement_or_candidate: Need | Candidate) -> Identifier:
        if isinstance(requirement_or_candidate, Need):
            return requirement_or_candidate.name, requirement_or_candidate.extras
        return requirement_or_candidate.release.name, requirement_or_candidate.extras

    def get_preference(
        self, identifier: Identifier, *_: Any, backtrack_causes: Sequence[Any] = (), **__: Any
    ) -> tuple[object, ...]:
        """Which project to settle next; lower comes first."""
        name, _extras = identifier
        # A clash that is found late is met again under every combination of the projects before it. So those that
        # have clashed come first, and those that were given a version from outside come early.
        clashed = any(cause.parent and cause.parent.release.name == name for cause in backtrack_causes)
        bounded_by_others = name == "numpy" or cuda.library_of(name) in ("nvjitlink", "cublas")
        stays = self.finder.staying(name) is not None  # it can, if it is settled before others ask for more
        return not clashed, not stays, bounded_by_others, name not in self._given_a_version, identifier

    def find_matches(
        self,
        identifier: Identifier,
        requirements: Mapping[Identifier, Iterator[Need]],
        incompatibilities: Mapping[Identifier, Iterator[Candidate]],
    ) -> Callable[[], Iterator[Candidate]]:
        name, extras = identifier
        found = self.matching(name, [*requirements[identifier], *self.constraints.get(name, ())])
        found = self._in_order_of_preference(name, found)
        ruled_out = {candidate.release.version for candidate in incompatibilities[identifier]}

        # Lazily: the first candidate usually serves, and matching wheel tags is the costly part.
        def candidates() -> Iterator[Candidate]:
            for release in found:
                if release.version not in ruled_out and self.finder.usable(release):
                    yield Candidate(release, extras)

        return candidates

    def _in_order_of_preference(self, name: str, newest_first: list[Release]) -> list[Release]:
        staying = self.finder.staying(name)
        wished = [wish.spec for wish in self.wishes if wish.name == name]
        if not staying and not wished:
            return newest_first

        def rank(release: Release) -> tuple[bool, int]:
            return release is not staying, sum(not names.admits(spec, release.version) for spec in wished)

        return sorted(newest_first, key=rank)

    def matching(self, name: str, needs: Sequence[Need]) -> list[Release]:
        found = self.finder.admitted(name, frozenset(need.spec for need in needs))
        if names.in_stack(name):
            return found
        # A clash among other packages over a small dependency is not the stack's to settle.
        staying = self.finder.staying(name)
        ours = (need.spec for need in needs if need.origin is not Origin.NEIGHBOUR)
        if staying and staying not in found and all(names.admits(spec, staying.version) for spec in ours):
            return [staying, *found]
        return found

    def is_satisfied_by(self, requirement: Need, candidate: Candidate) -> bool:
        return names.admits(requirement.spec, candidate.release.version)

    def needs_of(self, candidate: Candidate) -> list[Need]:
        release = candidate.release
        needs = bounds.declared(release, self.finder.markers, candidate.extras)
        implied = bounds.implied(release, self._option, self._target.machines)
        needs += (need for need in implied if need.cause not in self.finder.inputs.request.allow)
        if candidate.extras:  # the project with its extras, and without, must be one version
            needs.append(Need(release.name, f"=={release.version}", Origin.DECLARED, str(release)))
        return needs

    def knows(self, need: Need) -> bool:
        """Whether the planner resolves this requirement. pip gets the others."""
        return names.in_stack(need.name) or bool(self.finder.offered(need.name))

    def get_dependencies(self, candidate: Candidate) -> list[Need]:
        return list(filter(self.knows, self.needs_of(candidate)))
