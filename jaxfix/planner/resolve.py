"""Resolve one option's dependencies with resolvelib."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence

import resolvelib

from jaxfix.index.model import Release
from jaxfix.model import names
from jaxfix.planner import bounds
from jaxfix.planner.records import DECLARED, NEIGHBOUR, RULE, USER, Need, Objection, Option, Target
from jaxfix.planner.shelf import Shelf


class Candidate(NamedTuple):
    release: Release
    extras: tuple[str, ...]


class Resolution(NamedTuple):
    releases: tuple[Release, ...]
    needs: tuple[Need, ...]  # all that bound them, preferences last
    unpinned: tuple[Need, ...]
    objections: tuple[Objection, ...] = ()  # limits that were waived, and preferences that yielded


class Unresolvable(Exception):
    def __init__(self, objection: Objection) -> None:
        self.objection = objection


if TYPE_CHECKING:
    _Base = resolvelib.AbstractProvider[Need, Candidate, str]
else:
    _Base = resolvelib.AbstractProvider


class _Provider(_Base):
    def __init__(self, shelf: Shelf, option: Option, target: Target, needs: Iterable[Need]) -> None:
        self.shelf, self.option, self.target = shelf, option, target
        self.wishes = bounds.preferences(option, target)
        self.constraints: dict[str, list[Need]] = {}
        for need in needs:
            if not need.installs:
                self.constraints.setdefault(need.name, []).append(need)

    def identify(self, requirement_or_candidate: Need | Candidate) -> str:
        item = requirement_or_candidate
        name = item.name if isinstance(item, Need) else item.release.name
        return " ".join((name, *item.extras))

    def get_preference(self, identifier: str, *_: Any, **__: Any) -> Any:
        # What is installed is settled first, so that it stays; then those that hold the caps on others.
        name = identifier.partition(" ")[0]
        late = name == "numpy" or "nvjitlink" in name or "cublas" in name
        return not self.shelf.staying(name), late, identifier

    def find_matches(
        self,
        identifier: str,
        requirements: Mapping[str, Iterator[Need]],
        incompatibilities: Mapping[str, Iterator[Candidate]],
    ) -> Callable[[], Iterator[Candidate]]:
        name, *extras = identifier.split(" ")
        found = self.matching(name, [*requirements[identifier], *self.constraints.get(name, ())])
        ruled_out = {candidate.release.version for candidate in incompatibilities[identifier]}
        staying, wishes = self.shelf.staying(name), [wish.spec for wish in self.wishes if wish.name == name]
        if staying or wishes:
            found = sorted(found, key=lambda r: (r is not staying, sum(not names.admits(w, r.version) for w in wishes)))
        # Lazily: the first candidate usually serves, and matching wheel tags is the costly part.
        return lambda: (
            Candidate(r, tuple(extras)) for r in found if r.version not in ruled_out and self.shelf.usable(r)
        )

    def matching(self, name: str, needs: Sequence[Need]) -> list[Release]:
        found = self.shelf.admitted(name, frozenset(need.spec for need in needs))
        # A clash among other packages over a small dependency is not the stack's to settle.
        staying = None if names.in_stack(name) else self.shelf.staying(name)
        ours = (need.spec for need in needs if need.kind != NEIGHBOUR)
        if staying and staying not in found and all(names.admits(spec, staying.version) for spec in ours):
            return [staying, *found]
        return found

    def is_satisfied_by(self, requirement: Need, candidate: Candidate) -> bool:
        return names.admits(requirement.spec, candidate.release.version)

    def needs_of(self, candidate: Candidate) -> list[Need]:
        release = candidate.release
        needs = [*bounds.declared(release, self.shelf, candidate.extras)]
        allowed = self.shelf.inputs.request.allow
        needs += (need for need in bounds.implied(release, self.option, self.target) if need.cause not in allowed)
        return needs + [Need(release.name, f"=={release.version}", DECLARED, str(release))] * bool(candidate.extras)

    def knows(self, need: Need) -> bool:
        return names.in_stack(need.name) or bool(self.shelf.offered(need.name))

    def get_dependencies(self, candidate: Candidate) -> list[Need]:
        return list(filter(self.knows, self.needs_of(candidate)))


def resolve(option: Option, target: Target, shelf: Shelf) -> Resolution:
    """Resolve with every bound; failing that, without conda's hold, then without the limits that --allow waives."""
    needs = bounds.of_option(option, target, shelf)
    needs += (need for need in shelf.demands.needs if not names.is_jax(need.name))
    conda = [
        Need(dist.name, f"=={dist.version}", RULE, "conda installed it", "conda-build-or-mix", installs=False)
        for dist in shelf.installed.values()
        if dist.conda and dist.name in names.NUMERIC
    ]
    waived = [need for need in needs if need.cause in shelf.inputs.request.allow and need.kind != USER]
    attempts = [needs + conda] * bool(conda) + [needs]
    if waived:
        attempts.append([need._replace(spec="") if need in waived else need for need in needs])
    for attempt in attempts:
        try:
            resolution = _solve(_Provider(shelf, option, target, attempt), attempt)
            break
        except Unresolvable:
            if attempt is attempts[-1]:
                raise
    chosen = {release.name: release.version for release in resolution.releases}

    def broken(need: Need) -> bool:
        return need.name in chosen and not names.admits(need.spec, chosen[need.name])

    yielded = [Objection(need.cause, str(need), True, need.basis) for need in waived if broken(need)]
    yielded += [
        Objection(need.cause, f"pip must replace the {need.name} that conda installed", False)
        for need in conda
        if broken(need)
    ]
    return resolution._replace(objections=tuple(yielded))


def _solve(provider: _Provider, needs: list[Need]) -> Resolution:
    roots = [need for need in needs if need.installs and provider.knows(need)]
    resolver = resolvelib.Resolver(provider, resolvelib.BaseReporter())
    try:
        result = resolver.resolve(roots, max_rounds=5000)
    except resolvelib.ResolutionImpossible as failure:
        raise Unresolvable(_explain(provider, [cause.requirement for cause in failure.causes], roots)) from None
    except resolvelib.ResolutionTooDeep:
        raise Unresolvable(Objection("wheel-not-resolvable", "its dependencies do not settle")) from None
    needs = needs + [need for candidate in result.mapping.values() for need in provider.needs_of(candidate)]
    return Resolution(
        tuple(candidate.release for candidate in result.mapping.values() if not candidate.extras),
        (*needs, *provider.wishes),
        tuple(need for need in needs if need.installs and not provider.knows(need)),
    )


def _explain(provider: _Provider, causes: list[Need], roots: list[Need]) -> Objection:
    """The fewest needs that cannot hold together, and whom to blame."""
    shelf, name = provider.shelf, causes[-1].name
    needs = [
        need for need in dict.fromkeys((*roots, *causes, *provider.constraints.get(name, ()))) if need.name == name
    ]

    def possible(subset: Sequence[Need]) -> bool:
        return any(map(shelf.usable, provider.matching(name, subset)))

    if possible(needs):
        return Objection("wheel-not-resolvable", f"no {name} fits beside the other packages", waivable=False)
    for need in sorted(needs, key=lambda need: need.kind == NEIGHBOUR):
        if not possible([other for other in needs if other is not need]):
            needs.remove(need)
    unusable = provider.matching(name, needs)
    if unusable:
        objection = shelf.why_unusable(unusable)
        blamed = next((need for need in needs if need.kind == NEIGHBOUR), None)
        text = ", and ".join([*map(str, needs), objection.text])
        return objection._replace(text=text, blames=blamed.by if blamed else None)
    if len(needs) < 2:
        wanted = f"{needs[0]}, and no such release" if needs else f"no {name}"
        return Objection("wheel-not-resolvable", f"{wanted} is on offer", waivable=False)
    needs.sort(key=lambda need: (NEIGHBOUR, RULE, DECLARED, USER).index(need.kind))
    blames = needs[0].by if needs[0].kind == NEIGHBOUR else None
    return Objection(needs[0].cause, ", but ".join(map(str, needs[::-1])), True, needs[0].basis, blames)
