"""Find the fewest pins that must move for a plan to exist, and the nearest versions that work.

Each option of the planner starts with the pins that it plainly breaks. The cheapest is tried with the other pins in
force. If it fails, a smallest set of those that it cannot meet together is found, and each of them in turn is opened.
"""

from __future__ import annotations

import heapq
import itertools
from functools import partial
from typing import AbstractSet, Callable, Iterator, NamedTuple

from jaxfix.backends import vendor_of
from jaxfix.base.text import public
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.inputs import Inputs
from jaxfix.candidates.option import Option
from jaxfix.model import names
from jaxfix.model.backend import Backend
from jaxfix.model.errors import BadInput, Refusal
from jaxfix.model.moves import Move
from jaxfix.model.needs import Objection
from jaxfix.model.releases import Release
from jaxfix.model.remarks import Topic
from jaxfix.planner import distance, fits, limits, requirements, user_pins
from jaxfix.planner.choose import best_choice, binds
from jaxfix.planner.options import OptionLister
from jaxfix.planner.resolve import Unresolvable, resolve, resolve_alone
from jaxfix.planner.target import decide

_MAX_TRIES = 2000
_FEW = 2  # to try opening each of so many pins costs less than to find out which are in conflict


class Opening(NamedTuple):
    """A set of pins that is enough to open."""

    inputs: Inputs  # with those of other majors left out, and the pins of jax and its builds moved
    moves: tuple[Move, ...]  # which is what these say
    undecided: frozenset[str]  # the pins that have no new version yet


class Relaxation(NamedTuple):
    """The moves that give a plan."""

    moves: tuple[Move, ...]
    inputs: Inputs  # with them made


class _Size(NamedTuple):
    """How large a change is. Sizes compare in this order: code is written against jax, so it moves last and least."""

    pins: int
    steps_of_jax: int
    steps_of_builds: int
    other_packages: int  # those outside the stack, whose next release may ask for more


def smallest(inputs: Inputs) -> Relaxation | None:
    """None if no move helps, or none is needed."""
    movable = user_pins.specs(inputs).keys()
    if not movable and not any(entry.requirement and entry.requirement.extras for entry in inputs.wanted):
        return None
    inputs = inputs.asking(inputs.request._replace(require_hashes=False))  # what the moves bring in has none
    opening = next(openings(inputs, movable), None)
    found = opening and to_nearest_versions(opening)
    if found and found.moves:
        return found
    return None


def openings(inputs: Inputs, movable: AbstractSet[str]) -> Iterator[Opening]:
    """The smallest first."""
    queue: list[tuple[_Size, int, _Search, Option, frozenset[str]]] = []
    order, seen = itertools.count(), set()

    def push(search: _Search, option: Option, opened: frozenset[str]) -> None:
        if (id(option), opened) not in seen:
            seen.add((id(option), opened))
            heapq.heappush(queue, (search.size(option, opened), next(order), search, option, opened))

    searches = _searches(inputs, frozenset(movable))
    for search in searches:
        for option in search.options:
            push(search, option, search.plainly_broken(option))
    for _ in range(_MAX_TRIES):
        if not queue:
            return
        *_, search, option, opened = heapq.heappop(queue)
        conflict = search.conflict(option, search.movable - opened)
        if conflict is None:
            yield search.opening(option, opened)
            continue
        for name in conflict:
            push(search, option, opened | {name})


def to_nearest_versions(opening: Opening) -> Relaxation | None:
    """Settle the undecided pins, one after another."""
    inputs, made, left = opening.inputs, list(opening.moves), set(opening.undecided)
    finder = ReleaseFinder(user_pins.opened(inputs, left))
    for name in sorted(opening.undecided, key=lambda name: (names.in_stack(name), name not in names.NUMERIC, name)):
        left.remove(name)
        move = _nearest_move(name, inputs, left, finder)
        if move is None:
            return None
        if not names.admits(move.spec, move.to or ""):
            made.append(move)
            inputs = user_pins.moved(inputs, [move])
    return Relaxation(tuple(made), inputs)


def _nearest_move(name: str, inputs: Inputs, left: AbstractSet[str], finder: ReleaseFinder) -> Move | None:
    """If possible, to a release that has a wheel and the names that it uses."""
    offered = finder.offered(name)
    releases = [each for each in offered if not each.yanked and finder.usable(each)]
    releases = [each for each in releases if finder.has_wheel(each) or finder.is_installed(each)] or releases
    spec = user_pins.wish(inputs, name, [each.version for each in releases])
    releases = distance.nearest_first(spec, releases, releases)
    if not names.in_stack(name):
        if not left:  # or else the resolution might favour another open pin
            releases = _from_the_nearest_without_jax(releases, user_pins.opened(inputs, {name}))
        releases = _with_a_chance(releases, inputs, finder)[: distance.FURTHEST]
    second_best = None
    for position, release in enumerate(releases):
        for following in filter(finder.has_wheel, releases[position + 1 : 2 * position + 2]):
            inputs.listing.in_background(partial(finder.requirements, following))
        move = user_pins.move(inputs, name, release.version)
        choice = best_choice(user_pins.opened(user_pins.moved(inputs, [move]), left))
        if choice and not any(objection.blames == str(release) for objection in choice.objections):
            return move
        if choice:
            second_best = second_best or move
    return second_best


def _from_the_nearest_without_jax(releases: list[Release], inputs: Inputs) -> list[Release]:
    """Those that are nearer than the one which the other packages alone would take seldom work, so they come last."""
    try:
        chosen = set(map(str, resolve_alone(ReleaseFinder(inputs)).releases))
    except Unresolvable:
        return releases
    start = next((at for at, release in enumerate(releases) if str(release) in chosen), 0)
    return releases[start:] + releases[:start]


def _with_a_chance(releases: list[Release], inputs: Inputs, finder: ReleaseFinder) -> list[Release]:
    """The releases of a library that fit some jax within the pins. This spares reading the others."""
    jaxes = finder.admitted("jax", frozenset([user_pins.specs(inputs).get("jax", "")]))
    newest_first = sorted(releases, key=lambda release: names.version(release.version), reverse=True)
    fitting = {each.version for jax in jaxes for each in fits.sort_out(newest_first, jax.version, finder).fitting}
    measured = [release for release in releases if finder.patched(release)]
    oldest = min((names.version(release.version) for release in measured), default=None)
    # One from before all that are known would seem to fit only because nothing is known of it.
    known = [release for release in releases if oldest is None or names.version(release.version) >= oldest]
    return [release for release in known if release.version in fitting] or releases


def _searches(inputs: Inputs, movable: frozenset[str]) -> Iterator[_Search]:
    """One for each major of CUDA or ROCm, if the request is tied to any."""
    try:
        target = decide(ReleaseFinder(inputs))
        named = user_pins.majors(inputs, target.accelerator)
        if not named:
            yield _Search(inputs, movable, None)
            return
        for major in sorted({*named, *vendor_of(target.accelerator).majors}, reverse=True):
            if inputs.request.cuda in (None, major):
                yield _Search(inputs, movable, Backend(target.accelerator, major))
    except (Refusal, BadInput):  # the machine is refused, whatever the pins
        return


class _Search:
    """The options of one major, and which pins each can meet."""

    def __init__(self, inputs: Inputs, movable: frozenset[str], backend: Backend | None) -> None:
        self._left_out: tuple[Move, ...] = ()
        if backend:
            inputs, self._left_out = user_pins.for_backend(inputs, backend)
        self._inputs, self._backend, self._specs = inputs, backend, user_pins.specs(inputs)
        self.movable = movable.intersection(self._specs)
        self._of_the_stack = user_pins.on_the_stack(inputs)
        self._pinned = ReleaseFinder(inputs._replace(lenient=True))
        self._finders: dict[frozenset[str], ReleaseFinder] = {}
        self._tried_alone: set[frozenset[str]] = set()
        self._beyond_any_jax: list[list[str]] = []  # the conflicts that every option would meet again
        self._open = self._finder(frozenset())
        self._target = decide(self._open)
        self._steps = {name: self._steps_of(name) for name in filter(names.is_jax, self._specs)}
        self.options = list(filter(self._is_worth_trying, self._all_options()))

    def _steps_of(self, name: str) -> dict[str, int]:
        versions = [release.version for release in self._pinned.offered(name)]
        return distance.steps_from(user_pins.wish(self._inputs, name, versions), versions)

    def _finder(self, kept: frozenset[str]) -> ReleaseFinder:
        if kept not in self._finders:
            self._finders[kept] = self._pinned.for_looser(user_pins.opened(self._pinned.inputs, self.movable - kept))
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
        for objection in limits.objections(option, self._target, self._pinned):
            blamed = names.required_name(objection.blames or "")
            if blamed in self.movable and binds(objection, self._inputs):
                broken.add(blamed)
        return frozenset(broken)

    def _is_objected_to(self, option: Option, kept: frozenset[str]) -> bool:
        objections = limits.objections(option, self._target, self._finder(kept))
        return any(binds(objection, self._inputs) for objection in objections)

    def _failure(self, option: Option, kept: frozenset[str]) -> Unresolvable | None:
        try:
            resolve(option, self._target, self._finder(kept))
        except Unresolvable as failure:
            return failure
        return None

    def conflict(self, option: Option, pins: frozenset[str]) -> list[str] | None:
        """A few pins that the option cannot meet together, the best one to open first. None if it meets them all."""
        for known in self._beyond_any_jax:
            if pins.issuperset(known):
                return known
        if self._is_objected_to(option, pins):
            return _in_order(_core(pins, lambda kept: self._is_objected_to(option, kept)), set())
        failure = self._failure(option, pins)
        if failure is None:
            return None
        suspects = {name for need in failure.needs for name in (need.name, names.required_name(need.by))}
        if len(pins) > _FEW and pins & suspects and self._failure(option, pins & suspects):
            pins &= suspects
        if len(pins) > _FEW:
            pins = _core(pins, lambda kept: self._failure(option, kept) is not None)
        if pins not in self._tried_alone and not any(map(names.is_jax, suspects)):
            self._tried_alone.add(pins)
            try:
                resolve_alone(self._finder(pins))
            except Unresolvable:
                self._beyond_any_jax.append(_in_order(pins, suspects))
        return _in_order(pins, suspects)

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
                    user_pins.move(
                        self._inputs, release.name, release.version if keeps_its_tag else public(release.version)
                    )
                )
        undecided = opened - {move.name for move in made}
        return Opening(user_pins.moved(self._inputs, made), (*made, *self._left_out), undecided)


def _in_order(pins: AbstractSet[str], suspects: AbstractSet[str]) -> list[str]:
    """The best one to open first. NumPy is last, since the others are built against it."""
    return sorted(pins, key=lambda name: (name == "numpy", name not in suspects, name))


def _core(pins: AbstractSet[str], fails: Callable[[frozenset[str]], bool]) -> frozenset[str]:
    """Of pins that fail together, some that are enough for that and are all needed for it."""
    kept = sorted(pins)
    core: frozenset[str] = frozenset()
    while kept and not fails(core):
        low, high = 0, len(kept) - 1
        while low < high:  # to the first pin that breaks it
            middle = (low + high) // 2
            if fails(core.union(kept[: middle + 1])):
                high = middle
            else:
                low = middle + 1
        core, kept = core | {kept[low]}, kept[:low]
    return core
