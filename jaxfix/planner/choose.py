"""Walk the options from best to worst, and keep the first that gives up least."""

from __future__ import annotations

from itertools import chain
from typing import Iterable, Iterator, Sequence

from jaxfix.base.text import public
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.inputs import Inputs
from jaxfix.candidates.option import Option
from jaxfix.candidates.outcome import Choice, Cost, Outcome, Rejection
from jaxfix.compat.demands import concerns_the_stack, is_neighbour
from jaxfix.model import names
from jaxfix.model.errors import BadInput, Refusal
from jaxfix.model.needs import Need, Objection
from jaxfix.model.plan import Target
from jaxfix.model.remarks import Topic
from jaxfix.model.request import Request
from jaxfix.planner import conflicts, limits
from jaxfix.planner.options import OptionLister
from jaxfix.planner.resolve import Unresolvable, resolve, resolve_alone
from jaxfix.planner.target import targets


def choose(finder: ReleaseFinder) -> Outcome:
    passed_over: list[Outcome] = []
    for target in targets(finder):
        target = target._replace(passed_over=tuple(each.target.accelerator for each in passed_over))
        outcome = Outcome(target, finder, None, ())
        if not target.obstacle:
            outcome = choose_for(target, finder)
        if outcome.choice or not target.optional:
            break
        passed_over.append(outcome)
    if not outcome.target.is_accelerated:
        for unserved in passed_over:
            if unserved.target.installed and _works_as_it_stands(unserved.target, finder.inputs):
                return unserved  # the CPU build would cost the user an accelerator, so they must ask for it
    return outcome._replace(passed_over=tuple(passed_over))


def _works_as_it_stands(target: Target, inputs: Inputs) -> bool:
    """Whether a build of this kind has its hardware, and a command that asked for nothing would keep all of it."""
    if not any(target.accelerator in machine.accelerators for machine in inputs.machines):
        return False
    finder = ReleaseFinder(
        Inputs(inputs.machines, inputs.environment, Request(allow=inputs.request.allow), inputs.listing)
    )
    choice = choose_for(target._replace(libs=None), finder).choice
    if choice is None:
        return False
    libtpu = [release for release in choice.resolution.releases if names.is_libtpu(release.name)]
    return all(map(finder.is_installed, (*choice.option.releases, *libtpu)))


def choose_for(target: Target, finder: ReleaseFinder) -> Outcome:
    """No package goes back for the sake of a newer jax, unless nothing else works."""
    search = _Search(target, finder)
    outcome, inputs = search.run(), finder.inputs
    is_sound = outcome.choice is not None and not outcome.choice.cost.limits_waived
    taken = _neighbours(outcome.choice)
    if (is_sound and search.outgrown <= taken) or outcome.impasse or inputs.lenient:
        return outcome
    lenient = finder.for_looser(inputs._replace(lenient=True))
    if outcome.choice is None and not search.outgrown and lenient.replaceable == finder.replaceable:
        return outcome
    other = _Search(target, lenient).run()
    if other.choice is None:
        return outcome
    if outcome.choice is None or other.choice.cost.limits_waived < outcome.choice.cost.limits_waived:
        return other
    if other.choice.cost <= outcome.choice.cost and _neighbours(other.choice) == taken:
        return other  # jax was held back for a release that could not be had anyway
    return outcome


def _neighbours(choice: Choice | None) -> set[str]:
    if choice is None:
        return set()
    return {str(release) for release in choice.resolution.releases if is_neighbour(release)}


def best_choice(inputs: Inputs) -> Choice | None:
    """What would be chosen, for a caller that needs no reasons."""
    try:
        return choose(ReleaseFinder(inputs)).choice
    except (Refusal, BadInput):
        return None


def best_option(inputs: Inputs) -> Option | None:
    choice = best_choice(inputs)
    if choice is None:
        return None
    return choice.option


def binds(objection: Objection, inputs: Inputs) -> bool:
    waived = objection.waivable and objection.cause in inputs.request.allow
    return objection.hard and not waived


class _Search:
    """Keeps the best option so far, and why each of the others lost."""

    def __init__(self, target: Target, finder: ReleaseFinder) -> None:
        self._target, self._finder = target, finder
        self._best: Choice | None = None
        self._rejections: list[Rejection] = []
        self._unmet: list[Need] = []
        self._impasse: Objection | None = None
        self._has_tried_alone = False
        self.outgrown: set[str] = set()  # the releases for whose sake an option was passed over

    def run(self) -> Outcome:
        options = OptionLister(self._finder, self._target)
        self._walk(options.installed(), keeping=True)
        self._walk(options.paired())
        if self._best is None:
            self._walk(options.unpaired(self._unmet))
        return Outcome(self._target, self._finder, self._best, tuple(self._rejections), impasse=self._impasse)

    @property
    def _finished(self) -> bool:
        return self._impasse is not None or (self._best is not None and self._best.cost == Cost())

    def _walk(self, options: Iterable[Option], keeping: bool = False) -> None:
        if self._finished:
            return
        for option in options:
            self._consider(option, keeping)
            if self._finished:
                return

    def _binds(self, objection: Objection) -> bool:
        return binds(objection, self._finder.inputs)

    def _consider(self, option: Option, keeping: bool) -> None:
        found: list[Objection] = []
        unchecked = limits.objections(option, self._target, self._finder)
        for objection in unchecked:
            if self._binds(objection):
                self._rejections.append(Rejection(option, chain([objection], filter(self._binds, unchecked))))
                return
            found.append(objection)
        found = list(dict.fromkeys(found))
        settled = keeping and all(map(self._finder.is_installed, option.releases))
        if self._best:
            expected = list(dict.fromkeys((*found, *self._as_with_the_best(option, self._best))))
            if _cost(expected, settled) >= self._best.cost:
                self._rejections.append(Rejection(option, expected))
                return
        try:
            resolution = resolve(option, self._target, self._finder, keeping)
        except Unresolvable as failure:
            self._note(option, failure)
            return
        found = list(dict.fromkeys((*found, *resolution.objections)))
        choice = Choice(option, resolution, tuple(found), _cost(found, settled), keeping)
        if self._best is None:
            self._best = choice
        elif choice.cost < self._best.cost:
            self._rejections.append(Rejection(self._best.option, self._best.objections))
            self._best = choice

    def _as_with_the_best(self, option: Option, best: Choice) -> Iterator[Objection]:
        """A library that had no release for the best jax so far is no better off with another that it rules out."""
        for need in best.resolution.needs:
            jaxes = (public(each.jax.version) for each in (option, best.option))
            if need.name == "jax" and not any(names.admits(need.spec, jax) for jax in jaxes):
                yield conflicts.broken(need)

    def _note(self, option: Option, failure: Unresolvable) -> None:
        self._rejections.append(Rejection(option, [failure.objection], reached_resolver=True))
        self._unmet += failure.needs
        if failure.outgrown:
            self.outgrown.update(need.by for need in failure.needs)
        has_others = not all(entry.ours for entry in self._finder.inputs.wanted)
        if not has_others or self._best:
            return
        if failure.objection.why.topic is Topic.DOES_NOT_SETTLE:
            self._impasse = failure.objection
        elif not failure.outgrown and not self._has_tried_alone:
            self._has_tried_alone = True
            try:
                resolve_alone(self._finder)
            except Unresolvable as alone:  # then no other jax can help
                is_of_the_stack = any(concerns_the_stack(need.name) for need in alone.needs)
                if self._binds(alone.objection) or not is_of_the_stack:
                    self._impasse = alone.objection


def _cost(objections: Sequence[Objection], settled: bool) -> Cost:
    waived = sum(objection.hard for objection in objections)
    unseating = sum(objection.unseats for objection in objections)
    if settled:  # what is installed stays if it can work, whatever would be preferred
        return Cost(waived, unseating)
    return Cost(waived, unseating, len(objections) - waived - unseating)
