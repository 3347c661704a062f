"""Find where a plan differs from what the metadata alone would give: what it adds, and what it holds back.

A limit on jax holds on every platform, even if it is for one GPU. uv gives the others the same jax if it can, and they
then need all that goes with it.
"""

from __future__ import annotations

import re
from typing import Iterable, Iterator, Sequence

from jaxfix.base.text import public
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.inputs import Inputs
from jaxfix.compat import demands, extras
from jaxfix.model import names
from jaxfix.model.lasting import Lasting, Line, Reach
from jaxfix.model.needs import Need
from jaxfix.model.plan import Pin, Plan
from jaxfix.model.releases import Release
from jaxfix.model.remarks import Topic, Wordable, remark
from jaxfix.rules import rocm

_AGAINST_A_NEWER_JAX = (Topic.NOT_THIS_OPTION, Topic.NEWEST_HAS_NO_BUILD)


def of(now: Plan, inputs_now: Inputs, best: Plan, inputs_of_best: Inputs) -> Lasting:
    """`now` is to be installed. `best` is for an empty environment, so it is what an upgrade should give."""
    dependencies = _Comparison(now, ReleaseFinder(inputs_now)).dependencies(with_an_extra=True)
    upgrade = _Comparison(best, ReleaseFinder(inputs_of_best), [_need(line.requirement) for line in dependencies])
    return Lasting((*dependencies, *upgrade.dependencies(with_an_extra=False)), upgrade.limits())


class _Comparison:
    """Follows the declared requirements through the releases of one plan."""

    def __init__(self, plan: Plan, finder: ReleaseFinder, more_roots: Sequence[Need] = ()) -> None:
        self._plan, self._finder, self._versions = plan, finder, plan.versions
        entries = [entry for entry in finder.inputs.request.entries if entry.requirement]
        self._entries = [
            entry for entry in entries if entry.requirement and names.applies(entry.requirement, finder.markers)
        ]
        own = ((entry, entry.requirement) for entry in self._entries if not entry.implied)
        self._asked = [demands.need_from(wanted, installs=not entry.constraint) for entry, wanted in own if wanted]
        self._optional = [_need(entry.name) for entry in self._entries if entry.optional]
        self._needs = self._followed([*self._asked, *more_roots])

    def dependencies(self, with_an_extra: bool) -> list[Line]:
        """The packages that nothing brings. From now on they count as brought."""
        lines = []
        for root, why in (*(self._extra() if with_an_extra else ()), *self._added_by_jaxfix()):
            brought = self._followed([root])
            if _installed_by(brought) - _installed_by(self._needs):
                self._needs += brought
                requirement = f"{root.name}[{','.join(root.extras)}]".replace("[]", "")
                lines.append(Line(requirement, why, _reach(root.name, root.extras)))
        return lines

    def limits(self) -> tuple[Line, ...]:
        needs, limits = [*self._needs, *self._followed(self._optional)], []
        held = {need.name for need in self._asked if need.spec}
        for pin in sorted(self._plan.packages, key=lambda pin: (not _has_a_rule(pin), not names.in_stack(pin.name))):
            # Rather than heed a package that caps it too, a resolver may take an old release of that package.
            bounds = [need.spec for need in (self._asked if _has_a_rule(pin) else needs) if need.name == pin.name]
            newer = [] if pin.place else self._newer(pin, bounds, held)
            if newer:
                held.add(pin.name)
                limits.append(self._limit(pin, newer))
        return tuple(limits)

    def _followed(self, roots: Iterable[Need]) -> list[Need]:
        needs, seen = list(roots), set()
        for need in needs:
            release = self._planned(need.name) if need.installs else None
            if release and (need.name, need.extras) not in seen:
                seen.add((need.name, need.extras))
                needs += self._finder.declared(release, need.extras)
        return needs

    def _planned(self, name: str) -> Release | None:
        if name not in self._versions:
            return None
        return next(iter(self._finder.admitted(name, frozenset([f"==={self._versions[name]}"]))), None)

    def _extra(self) -> Iterator[tuple[Need, Wordable]]:
        """That of jax which brings most of the build, since it will follow jax to a new release."""
        fitting = [(len(needs), root) for root, needs in self._extras_of_the_build() if all(map(self._is_met, needs))]
        if fitting and self._plan.backend:
            root = max(fitting, key=lambda each: each[0])[1]
            yield root, remark(Topic.BRINGS_THE_BUILD, build=self._plan.backend.title)

    def _added_by_jaxfix(self) -> Iterator[tuple[Need, Wordable]]:
        """A plan also holds what only an extra of the project needs, and installed libraries that move with jax."""
        optional = _installed_by(self._followed(self._optional))
        for pin in sorted(self._plan.packages, key=lambda pin: not names.is_jax(pin.name)):
            why = (pin.name == "scipy" and self._plan.last_reason_on(Topic.SCIPY_ADDED)) or self._taught(pin)
            is_of_the_stack = names.in_stack(pin.name) or _reach(pin.name) is Reach.PLATFORM
            if why or names.is_jax(pin.name) or (is_of_the_stack and pin.name not in optional):
                yield _need(pin.name), why or remark(Topic.NOBODY_DECLARES_IT)

    def _extras_of_the_build(self) -> Iterator[tuple[Need, list[Need]]]:
        jax = self._planned("jax")
        if jax and self._plan.target.is_accelerated:
            named = extras.named_in(self._finder.requirements(jax, with_extras=True))
            for extra in sorted(named, key=lambda each: (len(each), each)):
                root = _need(f"jax[{extra}]")
                if extras.read([root]).backends == {self._plan.backend}:
                    yield root, self._followed([root])

    def _is_met(self, need: Need) -> bool:
        return need.name in self._versions and names.admits(need.spec, self._versions[need.name])

    def _newer(self, pin: Pin, bounds: Sequence[str], held: set[str]) -> list[Release]:
        """The releases that a resolver could take in its place, the nearest first."""
        own, finder = names.version(public(pin.version)), self._finder
        admitted = finder.admitted(pin.name, frozenset(bounds))
        newer = [
            each for each in admitted if names.version(public(each.version)) > own and finder.takes_this_python(each)
        ]
        is_within_reach = any(not self._is_held_back(each, held) for each in reversed(newer))
        return newer[::-1] if is_within_reach else []

    def _is_held_back(self, release: Release, held: set[str]) -> bool:
        """Whether its own metadata keeps it out, once the packages that it needs are limited."""
        if names.is_jax(release.name) or not self._finder.has_wheel(release):
            return False
        binding = (need for need in self._finder.declared(release) if need.name in held or names.is_jax(need.name))
        return any(need.name in self._versions and not self._is_met(need) for need in binding)

    def _limit(self, pin: Pin, newer: Sequence[Release]) -> Line:
        spec = f"<={public(pin.version)}"
        ceilings = re.findall(r"<=?[^,]+", pin.held_by.spec) if pin.held_by else []
        if ceilings and not names.admits(ceilings[0], newer[0].version):
            spec = ceilings[0]
        builds = self._finder.admitted("jaxlib", frozenset([f">{public(pin.version)}"])) if pin.name == "jax" else newer
        reach = _reach(pin.name) if any(map(self._finder.usable, builds)) else Reach.PYTHON
        return Line(pin.name + spec, self._why(pin, newer[0]), reach)

    def _why(self, pin: Pin, following: Release) -> Wordable:
        jax = self._versions.get("jax", "")
        objection = self._finder.objection_to(following)
        known: Wordable | None
        if pin.name == "jax":
            known = self._plan.last_reason_on(*_AGAINST_A_NEWER_JAX)
        elif names.is_jax(pin.name):
            known = remark(Topic.GOES_WITH_JAX, jax=jax)
        elif pin.held_by:
            known = pin.held_by.why or None
        elif any(not names.admits(need.spec, jax) for need in self._finder.patched(following)):
            known = remark(Topic.LIBRARIES_HELD, names=pin.name, jax=jax)
        else:
            known = None
        return known or self._taught(pin) or (objection and objection.why) or remark(Topic.NEWEST_THAT_FITS)

    def _taught(self, pin: Pin) -> Wordable:
        """The reason that came with a requirement of jaxfix's own, as after a failed smoke test."""
        own = (each for each in self._entries if each.name == pin.name and not each.constraint)
        return next((each.why for each in own if each.why and not each.optional), "")


def _reach(name: str, wanted: Sequence[str] = ()) -> Reach:
    is_of_the_build = wanted or names.backend_of(name) or names.is_nvidia(name) or name.startswith(rocm.METAPACKAGE)
    return Reach.PLATFORM if is_of_the_build else Reach.EVERYWHERE


def _has_a_rule(pin: Pin) -> bool:
    return pin.name == "jax" or bool(pin.held_by and pin.held_by.why)


def _need(line: str) -> Need:
    wanted = names.requirement(line)
    assert wanted
    return demands.need_from(wanted)


def _installed_by(needs: Iterable[Need]) -> set[str]:
    return {need.name for need in needs if need.installs}
