"""Find the fewest pins that must move for a plan to exist, and the nearest versions that work.

Each option of the planner starts with the pins that it plainly breaks. The cheapest is tried with the other pins in
force. If it fails, a smallest set of those that it cannot meet together is found, and each of them in turn is opened.
"""

from __future__ import annotations

import heapq
import itertools
from typing import AbstractSet, Iterator, NamedTuple, Sequence

from jaxfix.base.text import public
from jaxfix.model import names
from jaxfix.model.backend import Backend
from jaxfix.model.errors import JaxfixError
from jaxfix.model.moves import Move
from jaxfix.model.needs import Objection
from jaxfix.model.remarks import Topic
from jaxfix.planner import distance, limits, pins, requirements
from jaxfix.planner.choose import best_option, binds
from jaxfix.planner.finder import ReleaseFinder
from jaxfix.planner.options import OptionLister
from jaxfix.planner.records import Inputs, Option
from jaxfix.planner.resolve import Unresolvable, resolve
from jaxfix.planner.target import decide, platform_of

_MAX_TRIES = 2000


class Opening(NamedTuple):
    """A set of pins that is enough to open."""

    inputs: Inputs  # with those of other majors left out, and the pins of jax and its builds moved
    moves: tuple[Move, ...]  # which is what these say
    undecided: frozenset[str]  # the pins that have no new version yet
    backend: Backend | None  # what `pins.for_backend` was given, if anything


class Relaxation(NamedTuple):
    """The moves that give a plan."""

    moves: tuple[Move, ...]
    inputs: Inputs  # with them made
    backend: Backend | None

    def applied_to(self, inputs: Inputs) -> Inputs:
        if self.backend:
            inputs, _ = pins.for_backend(inputs, self.backend)
        return pins.moved(inputs, self.moves)


class _Size(NamedTuple):
    """How large a change is. Sizes compare in this order: code is written against jax, so it moves last and least."""

    pins: int
    steps_of_jax: int
    steps_of_builds: int
    other_packages: int  # those outside the stack, whose next release may ask for more


def smallest(inputs: Inputs) -> Relaxation | None:
    """Among the pins of the stack. None if no move helps, or none is needed."""
    opening = next(openings(inputs, pins.on_the_stack(inputs)), None)
    found = opening and to_nearest_versions(opening)
    if found and found.moves:
        return found
    return None


def openings(inputs: Inputs, movable: AbstractSet[str], doomed: AbstractSet[str] = frozenset()) -> Iterator[Opening]:
    """The smallest first. The `doomed` pins must move in any case."""
    queue: list[tuple[_Size, int, _Search, Option, frozenset[str]]] = []
    order, seen = itertools.count(), set()

    def push(search: _Search, option: Option, opened: frozenset[str]) -> None:
        if (id(option), opened) not in seen:
            seen.add((id(option), opened))
            heapq.heappush(queue, (search.size(option, opened), next(order), search, option, opened))

    searches = _searches(inputs, frozenset(movable).union(doomed))
    for search in searches:
        for option in search.options:
            push(search, option, search.plainly_broken(option).union(doomed))
    for _ in range(_MAX_TRIES):
        if not queue:
            return
        *_, search, option, opened = heapq.heappop(queue)
        if search.works(option, search.movable - opened):
            yield search.opening(option, opened)
            continue
        conflict = search.conflict(option, sorted(search.movable - opened))
        for name in sorted(conflict, key=lambda name: (name == "numpy", name)):  # the others are built against it
            push(search, option, opened | {name})


def to_nearest_versions(opening: Opening) -> Relaxation | None:
    """Settle the undecided pins, which must all be of the stack, one after another."""
    inputs, made, left = opening.inputs, list(opening.moves), set(opening.undecided)
    platform = platform_of(inputs)
    finder = ReleaseFinder(inputs, platform, inputs.demands(platform.markers()))
    for name in sorted(opening.undecided, key=lambda name: (name not in names.NUMERIC, name)):
        left.remove(name)
        versions = [each.version for each in finder.offered(name) if not each.yanked and finder.usable(each)]
        in_order = distance.nearest_first(pins.wish(inputs, name, versions), versions)
        tries = (pins.move(inputs, name, version) for version in in_order)
        move = next((each for each in tries if best_option(pins.opened(pins.moved(inputs, [each]), left))), None)
        if move is None:
            return None
        if not names.admits(move.spec, move.to or ""):
            made.append(move)
            inputs = pins.moved(inputs, [move])
    return Relaxation(tuple(made), inputs, opening.backend)


def _searches(inputs: Inputs, movable: frozenset[str]) -> Iterator[_Search]:
    """One for each major of CUDA or ROCm, if the request is tied to any."""
    try:
        platform = platform_of(inputs)
        target = decide(inputs, platform, inputs.demands(platform.markers()))
        named = pins.majors(inputs, target.accelerator)
        if not named:
            yield _Search(inputs, movable, None)
            return
        for major in sorted({*named, *inputs.vendor_of(target).majors}, reverse=True):
            if inputs.request.cuda in (None, major):
                yield _Search(inputs, movable, Backend(target.accelerator, major))
    except JaxfixError:  # the machine is refused, whatever the pins
        return


class _Search:
    """The options of one major, and which pins each can meet."""

    def __init__(self, inputs: Inputs, movable: frozenset[str], backend: Backend | None) -> None:
        self._left_out: tuple[Move, ...] = ()
        if backend:
            inputs, self._left_out = pins.for_backend(inputs, backend)
        self._inputs, self._backend, self._specs = inputs, backend, pins.specs(inputs)
        self.movable = movable.intersection(self._specs)
        self._of_the_stack = pins.on_the_stack(inputs)
        platform = platform_of(inputs)
        self._pinned = ReleaseFinder(inputs, platform, inputs.demands(platform.markers()))
        self._finders: dict[frozenset[str], ReleaseFinder] = {}
        self._open = self._finder(frozenset())
        self._target = decide(self._open.inputs, platform, self._open.demands)
        self._steps = {name: self._steps_of(name) for name in filter(names.is_jax, self._specs)}
        self.options = list(filter(self._is_worth_trying, self._all_options()))

    def _steps_of(self, name: str) -> dict[str, int]:
        versions = [release.version for release in self._pinned.offered(name)]
        return distance.steps_from(pins.wish(self._inputs, name, versions), versions)

    def _finder(self, kept: frozenset[str]) -> ReleaseFinder:
        if kept not in self._finders:
            self._finders[kept] = self._pinned.for_looser(pins.opened(self._inputs, self.movable - kept))
        return self._finders[kept]

    def _all_options(self) -> Iterator[Option]:
        lister = OptionLister(self._open, self._target)
        yield from (*lister.installed(), *lister.paired())
        if self._steps.keys() & {"jax", "jaxlib"}:
            yield from lister.with_older_jaxlibs()
        if "jaxlib" in self._steps:
            yield from OptionLister(self._finder(self.movable & {"jaxlib"}), self._target).with_newer_jaxlibs()

    def _is_worth_trying(self, option: Option) -> bool:
        """No pin is moved to a release that was yanked or is known to be bad."""
        if self._backend not in (None, option.backend):
            return False
        stays = names.admits(self._specs.get("jax", "<0"), option.jax.version)
        if not stays and any(release.yanked for release in option.releases):
            return False

        def is_fatal(objection: Objection) -> bool:
            return binds(objection, self._inputs) or (objection.why.topic is Topic.KNOWN_BAD and not stays)

        return not any(map(is_fatal, limits.objections(option, self._target, self._open)))

    def plainly_broken(self, option: Option) -> frozenset[str]:
        """The pins that this option cannot meet even one at a time, as far as that shows without resolving."""
        broken = {
            each.name for each in option.releases if not names.admits(self._specs.get(each.name, ""), each.version)
        }
        waived = self._inputs.request.allow
        needs = [need for need in requirements.of_option(option, self._target, self._open) if need.cause not in waived]
        for name in self.movable & {need.name for need in needs if need.installs}:
            specs = frozenset({self._specs[name], *(need.spec for need in needs if need.name == name)})
            if names.in_stack(name) and not any(map(self._open.usable, self._open.admitted(name, specs))):
                broken.add(name)
        return frozenset(broken)

    def works(self, option: Option, kept: frozenset[str]) -> bool:
        finder = self._finder(kept)
        if any(binds(objection, self._inputs) for objection in limits.objections(option, self._target, finder)):
            return False
        try:
            resolve(option, self._target, finder)
        except Unresolvable:
            return False
        return True

    def conflict(self, option: Option, kept: Sequence[str]) -> frozenset[str]:
        """Of pins that the option cannot meet together, some that are enough for that and are all needed for it."""
        core: frozenset[str] = frozenset()
        while kept and self.works(option, core):
            low, high = 0, len(kept) - 1
            while low < high:  # to the first pin that breaks it
                middle = (low + high) // 2
                if self.works(option, core.union(kept[: middle + 1])):
                    low = middle + 1
                else:
                    high = middle
            core, kept = core | {kept[low]}, kept[:low]
        return core

    def size(self, option: Option, opened: frozenset[str]) -> _Size:
        steps = {each.name: self._steps[each.name][each.version] for each in option.releases if each.name in opened}
        of_jax = steps.pop("jax", 0)
        return _Size(len(opened) + len(self._left_out), of_jax, sum(steps.values()), len(opened - self._of_the_stack))

    def opening(self, option: Option, opened: frozenset[str]) -> Opening:
        made = []
        for release in option.releases:
            if release.name in opened:
                keeps_its_tag = "+" in self._specs[release.name]
                made.append(
                    pins.move(self._inputs, release.name, release.version if keeps_its_tag else public(release.version))
                )
        undecided = opened - {move.name for move in made}
        return Opening(pins.moved(self._inputs, made), (*made, *self._left_out), undecided, self._backend)
