"""Google's TPUs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable, Iterator, Sequence

from jaxfix.backends.tpu import needs
from jaxfix.backends.vendor import Pairing, Remarks, Requirements, Sign, Situation, Vendor
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.option import Option
from jaxfix.candidates.outcome import Choice, Outcome, Told
from jaxfix.model import names
from jaxfix.model.backend import TPU_BACKEND, Accelerator
from jaxfix.model.needs import Need, Objection, Origin
from jaxfix.model.plan import Pin, Target
from jaxfix.model.remarks import Topic, remark
from jaxfix.rules import tpu
from jaxfix.rules.causes import Cause

if TYPE_CHECKING:
    from jaxfix.model.findings import Finding
    from jaxfix.model.installation import Installation
    from jaxfix.model.verification import Verification


class Tpu(Vendor):
    """The plain jaxlib, with the libtpu that its jax asks for."""

    accelerator = Accelerator.TPU

    def claim(self, situation: Situation) -> Sign | None:
        """Other frameworks use libtpu too, so to name it is only a hint, and theirs is no sign at all."""
        sign = situation.sign_on_linux(self.accelerator)
        if sign is Sign.INSTALLED and _serves_another(situation):
            sign = None
        is_hinted = _is_named(situation) or situation.inputs.machines[0].tpu is not None
        if sign is None and is_hinted and situation.blank.platform.os == "linux":
            return Sign.HINT
        return sign

    def aim(self, situation: Situation) -> Target:
        machines = situation.inputs.machines
        with_chips = tuple(machine for machine in machines if machine.tpu)
        target = situation.start(self.accelerator, device="TPU")._replace(machines=with_chips or machines)
        if _is_named(situation):  # JAX would load it on the chips even if the plan called itself the CPU's
            return target._replace(optional=target.optional and not situation.has_in_sight(self.accelerator))
        if self.claim(situation) is Sign.HINT:
            return target._replace(obstacle=remark(Topic.TPU_NOT_EXPOSED))
        return target

    def options(self, pairing: Pairing, target: Target, finder: ReleaseFinder) -> Iterator[Option]:
        if pairing.plain:
            yield Option(pairing.jax, pairing.plain, TPU_BACKEND)

    def objections(self, option: Option, target: Target, finder: ReleaseFinder) -> Iterator[Objection]:
        need, jax = needs.libtpu_for(option.jax), str(option.jax)
        if needs.own_libtpu(option.jax, target, finder):
            why = remark(Topic.LIBTPU_UNKNOWN, jax=jax)
            if need:
                why = remark(Topic.LATER_LIBTPU, requirement=need.requirement)
            yield Objection(Cause.VERSION_SKEW, why, hard=False)
        elif need is None:
            yield Objection(Cause.WHEEL_NOT_RESOLVABLE, remark(Topic.LIBTPU_UNKNOWN, jax=jax), waivable=False)
        elif need.name == tpu.NIGHTLY and not finder.admitted(need.name, frozenset([need.spec])):
            why = remark(Topic.NIGHTLY_NOT_ON_OFFER, jax=jax, requirement=need.requirement, page=tpu.NIGHTLY_PAGE)
            yield Objection(Cause.WHEEL_NOT_RESOLVABLE, why, waivable=False)

    def requirements(self, option: Option, target: Target, finder: ReleaseFinder) -> Requirements:
        libtpu = needs.own_libtpu(option.jax, target, finder) or needs.libtpu_for(option.jax)
        requests = Need("requests", "", Origin.DECLARED, str(option.jax))  # jax finds the hosts of a slice with it
        return Requirements(list(filter(None, [libtpu, requests])))

    def remarks(self, outcome: Outcome, choice: Choice, pins: Sequence[Pin], told: Told) -> Remarks:
        need = needs.libtpu_for(choice.option.jax)
        replaced = (pin for pin in pins if need and pin.name == need.name and pin.previous not in (None, pin.version))
        return Remarks(
            [remark(Topic.LIBTPU_REPLACED, dist=f"{pin.name} {pin.previous}", need=need) for pin in replaced]
        )

    def prove(self, installation: Installation, require_gpu: bool) -> Verification:
        from jaxfix.backends.tpu import smoke

        return smoke.run(installation, require_gpu)

    def look(self, installation: Installation) -> Iterable[Finding]:
        from jaxfix.backends.tpu import looks

        return looks.look(installation)


def _needs_on_libtpu(situation: Situation) -> list[Need]:
    return [need for need in situation.demands.needs if names.is_libtpu(need.name)]


def _is_named(situation: Situation) -> bool:
    return any(need.installs and need.origin is Origin.USER for need in _needs_on_libtpu(situation))


def _serves_another(situation: Situation) -> bool:
    return any(need.origin is Origin.NEIGHBOUR for need in _needs_on_libtpu(situation))
