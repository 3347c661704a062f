"""AMD's GPUs. Few machines have one, so the modules that do the work are imported on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable, Sequence

from jaxfix.backends.vendor import Advice, Pairing, Remarks, Requirements, Sign, Situation, Vendor
from jaxfix.model.backend import Accelerator
from jaxfix.rules.rocm import PLUGIN_TAGS

if TYPE_CHECKING:
    from jaxfix.candidates.finder import ReleaseFinder
    from jaxfix.candidates.inputs import Inputs
    from jaxfix.candidates.option import Option
    from jaxfix.candidates.outcome import Choice, Outcome, Told
    from jaxfix.model.findings import Finding
    from jaxfix.model.installation import Installation
    from jaxfix.model.needs import Objection
    from jaxfix.model.plan import Pin, Target
    from jaxfix.model.verification import Verification


class Rocm(Vendor):
    """Builds for ROCm: a plugin, with the machine's own ROCm or with AMD's packages of it."""

    accelerator = Accelerator.ROCM
    majors = tuple(PLUGIN_TAGS)

    def claim(self, situation: Situation) -> Sign | None:
        sign, amd = situation.sign_on_linux(self.accelerator), situation.inputs.machines[0].amd
        if sign is None and amd.gpus and (amd.rocm or (amd.gpu_in_sight and amd.has_a_plugin)):
            return Sign.HINT  # a container that was given no GPU, or a strong integrated one without ROCm
        return sign

    def aim(self, situation: Situation) -> Target:
        from jaxfix.backends.rocm import target

        return target.aim(situation)

    def options(self, pairing: Pairing, target: Target, finder: ReleaseFinder) -> Iterable[Option]:
        from jaxfix.backends.rocm import options

        return options.of(pairing, target, finder)

    def objections(self, option: Option, target: Target, finder: ReleaseFinder) -> Iterable[Objection]:
        from jaxfix.backends.rocm import options

        return options.objections(option, target, finder)

    def requirements(self, option: Option, target: Target, finder: ReleaseFinder) -> Requirements:
        from jaxfix.backends.rocm import options

        return Requirements(options.rocm_from_pip(option, target, finder))

    def remarks(self, outcome: Outcome, choice: Choice, pins: Sequence[Pin], told: Told) -> Remarks:
        from jaxfix.backends.rocm import remarks

        option, target = choice.option, outcome.target
        is_new = not all(map(outcome.finder.is_installed, option.releases))
        return Remarks(remarks.reasons(option, target), remarks.warnings(option, target, is_new))

    def advice(self, inputs: Inputs, target: Target, objection: Objection) -> Advice:
        from jaxfix.backends.rocm import trials

        return trials.advice(inputs, target, objection)

    def prove(self, installation: Installation, require_gpu: bool) -> Verification:
        from jaxfix.backends.rocm import smoke

        return smoke.run(installation, require_gpu)

    def look(self, installation: Installation) -> Iterable[Finding]:
        from jaxfix.backends.rocm import looks

        return looks.look(installation)
