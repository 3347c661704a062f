"""The plain build. Apple's and Intel's plugins are installed beside this one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable, Iterator, Sequence

from jaxfix.backends.vendor import Pairing, Remarks, Sign, Situation, Vendor
from jaxfix.base.text import numbers
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.option import Option
from jaxfix.candidates.outcome import Choice, Outcome, Told
from jaxfix.compat import extras
from jaxfix.model.backend import Accelerator
from jaxfix.model.errors import Refusal
from jaxfix.model.needs import Objection
from jaxfix.model.plan import Pin, Target
from jaxfix.model.remarks import Topic, remark
from jaxfix.rules import releases
from jaxfix.rules.causes import Cause

if TYPE_CHECKING:
    from jaxfix.model.findings import Finding
    from jaxfix.model.installation import Installation
    from jaxfix.model.verification import Verification

_ACCELERATORS = (Accelerator.CUDA, Accelerator.ROCM, Accelerator.TPU)


class Cpu(Vendor):
    """The build that every machine can have."""

    accelerator = Accelerator.CPU

    def claim(self, situation: Situation) -> Sign:
        request = situation.inputs.request
        if request.cpu or (request.cpu_before and not any(map(situation.asks_for, _ACCELERATORS))):
            return Sign.OPTION
        if situation.own.cpu or situation.own.foreign:
            return Sign.REQUIREMENT
        return Sign.LAST_RESORT

    def aim(self, situation: Situation) -> Target:
        if self.claim(situation) is Sign.LAST_RESORT:
            return _as_last_resort(situation)
        target = situation.blank
        for accelerator in dict.fromkeys((*situation.own.accelerators, *situation.theirs.accelerators)):
            target = target.with_warning(remark(Topic.CPU_OVERRIDES, kind=accelerator.label))
        unknown = [extra for extra in situation.own.foreign if extra not in releases.FIRST_WITH_EXTRA]
        if unknown:
            problem = remark(Topic.NO_SUCH_EXTRA, extra=unknown[0])
            raise Refusal(Cause.WHEEL_NOT_RESOLVABLE, problem, remark(Topic.NAME_THE_PLUGIN))
        if situation.own.foreign:
            beside = f"jax[{','.join(situation.own.foreign)}]"
            return target._replace(reasons=(remark(Topic.VENDOR_ASKED_FOR),), beside=beside)
        return target._replace(reasons=(remark(Topic.CPU_ASKED_FOR),))

    def options(self, pairing: Pairing, target: Target, finder: ReleaseFinder) -> Iterator[Option]:
        if pairing.plain:
            yield Option(pairing.jax, pairing.plain)

    def objections(self, option: Option, target: Target, finder: ReleaseFinder) -> Iterator[Objection]:
        for extra in extras.read(need for need in finder.demands.on_jax if need.installs).foreign:
            if numbers(option.jax.version) < numbers(releases.FIRST_WITH_EXTRA.get(extra, "")):
                why = remark(Topic.LACKS_EXTRA, jax=str(option.jax), extra=extra)
                yield Objection(Cause.WHEEL_NOT_RESOLVABLE, why, waivable=False)

    def remarks(self, outcome: Outcome, choice: Choice, pins: Sequence[Pin], told: Told) -> Remarks:
        if outcome.finder.demands.of_metal:
            return Remarks(warnings=[remark(Topic.METAL_IS_ABANDONED, jax=releases.LAST_JAX_FOR_METAL)])
        return Remarks()

    def prove(self, installation: Installation, require_gpu: bool) -> Verification:
        from jaxfix.backends.cpu import smoke

        return smoke.run(installation, require_gpu)

    def look(self, installation: Installation) -> Iterable[Finding]:
        from jaxfix.backends.cpu import looks

        return looks.look(installation)


def _as_last_resort(situation: Situation) -> Target:
    target = situation.blank
    if target.platform.os != "linux":
        if situation.demands.of_metal:
            return target._replace(beside=releases.METAL)
        return target._replace(notice=remark(Topic.CUDA_IS_FOR_LINUX))
    machine = situation.inputs.machines[0]
    if machine.login_node and not machine.accelerators:
        remedy = remark(Topic.DESCRIBE_A_NODE)
        target = situation.refuse(target, Cause.GPU_NOT_EXPOSED, remark(Topic.LOGIN_NODE), remedy)
    return target._replace(notice=remark(Topic.NO_GPU_FOUND))
