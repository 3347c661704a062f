"""Google's TPUs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable, Iterator

from jaxfix.backends.tpu import needs
from jaxfix.model.backend import TPU_BACKEND, Accelerator
from jaxfix.model.needs import Objection, Origin
from jaxfix.model.plan import Target
from jaxfix.model.remarks import Topic, remark
from jaxfix.planner.finder import ReleaseFinder
from jaxfix.planner.records import Option
from jaxfix.planner.vendor import Pairing, Requirements, Sign, Situation, Vendor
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
        sign = situation.sign_on_linux(self.accelerator)
        asking = {need.origin for name in (tpu.LIBTPU, tpu.NIGHTLY) for need in situation.demands.on(name)}
        if sign is Sign.INSTALLED and Origin.NEIGHBOUR in asking:  # it is another framework's
            return None
        is_named = any(need.installs and need.origin is Origin.USER for need in situation.demands.on(tpu.LIBTPU))
        if sign is None and is_named and situation.blank.platform.os == "linux":
            return Sign.INSTALLED
        return sign

    def aim(self, situation: Situation) -> Target:
        machines = situation.inputs.machines
        with_chips = tuple(machine for machine in machines if machine.tpu)
        return situation.start(self.accelerator, device="TPU")._replace(machines=with_chips or machines)

    def options(self, pairing: Pairing, target: Target, finder: ReleaseFinder) -> Iterator[Option]:
        if pairing.plain:
            yield Option(pairing.jax, pairing.plain, TPU_BACKEND)

    def objections(self, option: Option, target: Target, finder: ReleaseFinder) -> Iterator[Objection]:
        need, jax = needs.libtpu_for(option.jax), str(option.jax)
        if need is None:
            yield Objection(Cause.WHEEL_NOT_RESOLVABLE, remark(Topic.LIBTPU_UNKNOWN, jax=jax), waivable=False)
        elif need.name == tpu.NIGHTLY and not finder.admitted(need.name, frozenset([need.spec])):
            why = remark(Topic.NIGHTLY_NOT_ON_OFFER, jax=jax, requirement=need.requirement, page=tpu.NIGHTLY_PAGE)
            yield Objection(Cause.WHEEL_NOT_RESOLVABLE, why, waivable=False)

    def requirements(self, option: Option, target: Target, finder: ReleaseFinder) -> Requirements:
        return Requirements(needs.of(option.jax))

    def prove(self, installation: Installation, require_gpu: bool) -> Verification:
        from jaxfix.backends.tpu import smoke

        return smoke.run(installation, require_gpu)

    def look(self, installation: Installation) -> Iterable[Finding]:
        from jaxfix.backends.tpu import looks

        return looks.look(installation)
