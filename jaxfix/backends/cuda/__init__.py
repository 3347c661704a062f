"""NVIDIA's GPUs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable, Iterator, Sequence

from jaxfix.backends.cuda import limits, needs, options, remarks
from jaxfix.backends.cuda import target as aiming
from jaxfix.backends.vendor import Advice, Pairing, Remarks, Requirements, Sign, Situation, Vendor
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.inputs import Inputs
from jaxfix.candidates.option import Option
from jaxfix.candidates.outcome import Choice, Outcome, Told
from jaxfix.model.backend import Accelerator
from jaxfix.model.needs import Objection
from jaxfix.model.plan import Pin, Target
from jaxfix.rules.cuda import MIN_DRIVER

if TYPE_CHECKING:
    from jaxfix.model.findings import Finding
    from jaxfix.model.installation import Installation
    from jaxfix.model.verification import Verification


class Cuda(Vendor):
    """Builds for CUDA: a plugin or a tagged jaxlib, with pip's libraries or a local toolkit."""

    accelerator = Accelerator.CUDA
    majors = tuple(MIN_DRIVER)

    def claim(self, situation: Situation) -> Sign | None:
        return aiming.claim(situation)

    def aim(self, situation: Situation) -> Target:
        return aiming.aim(situation)

    def options(self, pairing: Pairing, target: Target, finder: ReleaseFinder) -> Iterable[Option]:
        return options.of(pairing, target, finder)

    def objections(self, option: Option, target: Target, finder: ReleaseFinder) -> Iterator[Objection]:
        yield from limits.other_major(option, finder.demands)
        yield from limits.risky_major(option, target, finder.demands)
        yield from limits.machine_objections(option, target.machines, target.persisted)

    def requirements(self, option: Option, target: Target, finder: ReleaseFinder) -> Requirements:
        libraries = needs.library_needs(option, target.machines, finder.markers, finder.demands.held)
        return Requirements(list(libraries), list(needs.wishes(option, target)))

    def conflicts(self, option: Option, finder: ReleaseFinder) -> Iterable[str]:
        return needs.wheels_in_the_way(option, finder.inputs.environment, finder.demands.held)

    def remarks(self, outcome: Outcome, choice: Choice, pins: Sequence[Pin], told: Told) -> Remarks:
        return Remarks(remarks.reasons(outcome, choice, told), remarks.warnings(choice.option, outcome.target, pins))

    def advice(self, inputs: Inputs, target: Target, objection: Objection) -> Advice:
        from jaxfix.backends.cuda import trials

        return Advice(trials.of(inputs, target, objection))

    def prove(self, installation: Installation, require_gpu: bool) -> Verification:
        from jaxfix.backends.cuda import smoke

        return smoke.run(installation, require_gpu)

    def look(self, installation: Installation) -> Iterable[Finding]:
        from jaxfix.backends.cuda import looks

        return looks.look(installation)
