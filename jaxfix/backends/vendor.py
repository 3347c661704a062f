"""The seam between jaxfix and the makers of accelerators. This package holds one `Vendor` for each, and for the CPU."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING, Iterable, Mapping, NamedTuple, Protocol, Sequence

from jaxfix.candidates.inputs import Inputs
from jaxfix.compat import extras
from jaxfix.compat.demands import Demands
from jaxfix.compat.extras import Intent
from jaxfix.model.backend import Accelerator, Backend
from jaxfix.model.errors import Change, Refusal, Suggestion
from jaxfix.model.moves import Move
from jaxfix.model.needs import Need, Objection
from jaxfix.model.plan import Pin, Target
from jaxfix.model.releases import Release
from jaxfix.model.remarks import Remark, Topic, Wordable, remark
from jaxfix.rules.causes import Cause

if TYPE_CHECKING:
    from jaxfix.candidates.finder import ReleaseFinder
    from jaxfix.candidates.option import Option
    from jaxfix.candidates.outcome import Choice, Outcome, Told
    from jaxfix.model.findings import Finding
    from jaxfix.model.installation import Installation
    from jaxfix.model.verification import Verification


class Sign(enum.IntEnum):
    """What speaks for one kind of build. The strongest comes first."""

    OPTION = enum.auto()  # such as --cuda, --tpu or --cpu
    REQUIREMENT = enum.auto()  # one of the user's own
    IN_SIGHT = enum.auto()  # the hardware, or another package's requirement
    INSTALLED = enum.auto()
    HINT = enum.auto()
    LAST_RESORT = enum.auto()


class Situation(NamedTuple):
    """All that bears on which kind of build to plan."""

    inputs: Inputs
    demands: Demands
    own: Intent  # of the user's requirements
    theirs: Intent  # of the other packages'
    blank: Target  # for the CPU, with what holds for every kind

    def sign_of(self, accelerator: Accelerator) -> Sign | None:
        """The signs that are the same for every accelerator."""
        if self.inputs.request.declared is accelerator:
            return Sign.OPTION
        if accelerator in self.own.accelerators:
            return Sign.REQUIREMENT
        if accelerator in self.theirs.accelerators or self.has_in_sight(accelerator):
            return Sign.IN_SIGHT
        if self.inputs.environment.has_build_for(accelerator):
            return Sign.INSTALLED
        return None

    def sign_on_linux(self, accelerator: Accelerator) -> Sign | None:
        """Elsewhere only a request counts, and `start` refuses it."""
        if self.blank.platform.os == "linux" or self.asks_for(accelerator):
            return self.sign_of(accelerator)
        return None

    def start(self, accelerator: Accelerator, device: str) -> Target:
        """The target for a kind that gives way to the next, unless it was asked for."""
        kind = accelerator.label
        if self.blank.platform.os != "linux":
            problem, remedy = remark(Topic.ONLY_FOR_LINUX, kind=kind), remark(Topic.USE_CPU_OFF_LINUX)
            raise Refusal(Cause.WHEEL_NOT_RESOLVABLE, problem, remedy)
        target = self.blank._replace(accelerator=accelerator, optional=not self.asks_for(accelerator))
        environment = self.inputs.environment
        target = target._replace(installed=environment.has_jax and environment.has_build_for(accelerator))
        if self.sign_of(accelerator) is Sign.INSTALLED:
            return target._replace(reasons=(remark(Topic.KEEPS_ITS_KIND, device=device, kind=kind),))
        return target

    def has_in_sight(self, accelerator: Accelerator) -> bool:
        return any(accelerator in machine.accelerators for machine in self.inputs.machines)

    def asks_for(self, accelerator: Accelerator) -> bool:
        """Whether this command does, if only through a package that it names."""
        coming = extras.read(need for need in self.demands.needs if need.installs)
        return accelerator in (self.inputs.request.declared, *self.own.accelerators, *coming.accelerators)

    def refuse(self, target: Target, cause: Cause, problem: Remark, remedy: Wordable) -> Target:
        """Refuse, unless --allow makes a warning of it."""
        if cause not in self.inputs.request.allow:
            raise Refusal(cause, problem, remedy)
        return target.with_warning(remark(Topic.GOING_AHEAD, problem=problem, cause=cause))


class Plugin(NamedTuple):
    """Both halves of a plugin."""

    backend: Backend
    halves: tuple[Release, Release]  # the plugin, then its pjrt


class Pairing(NamedTuple):
    """A jax, and all that is on offer of one version of jaxlib."""

    jax: Release
    plain: Release | None  # the jaxlib that has no CUDA code
    jaxlibs: Sequence[Release]  # that one, and those with a local tag
    plugins: Sequence[Plugin]  # those of the target's kind that go with `plain`, the newest first
    keeping: bool  # the jax is the installed one


class Requirements(NamedTuple):
    """What an option needs beside that which its wheels plainly declare."""

    needs: Sequence[Need] = ()
    wishes: Sequence[Need] = ()  # they order the candidates, and yield to every other bound


class Remarks(NamedTuple):
    """What to tell the user about a choice."""

    reasons: Iterable[Remark] = ()
    warnings: Iterable[Remark] = ()


class Trial(NamedTuple):
    """One change, and the inputs once it has been made."""

    change: Change
    value: str
    text: Remark
    inputs: Inputs
    moves: tuple[Move, ...] = ()

    def suggestion(self, allowed: Remark) -> Suggestion:
        return Suggestion(
            self.change, self.value, remark(Topic.WOULD_ALLOW, change=self.text, option=allowed), self.moves
        )


class Advice(NamedTuple):
    """Ways out of a refusal. Of the trials for each change, the first that gives a plan is suggested."""

    trials: Mapping[Change, Iterable[Trial]] = {}
    hints: Sequence[Remark] = ()  # those that cannot be tried


class Vendor(Protocol):
    """All that differs between kinds of build. Only `prove` and `look` may touch a file or a process."""

    accelerator: Accelerator
    majors: Sequence[int] = ()  # those that --relax may move a request to

    def claim(self, situation: Situation) -> Sign | None:
        """How much speaks for this kind."""

    def aim(self, situation: Situation) -> Target:
        """The target, with the declared facts laid over the detected ones. It may raise a Refusal."""

    def options(self, pairing: Pairing, target: Target, finder: ReleaseFinder) -> Iterable[Option]:
        """The ways to install one jax and jaxlib, best first."""

    def objections(self, option: Option, target: Target, finder: ReleaseFinder) -> Iterable[Objection]:
        """Why an option cannot work on the target, or why another would be better."""
        return ()

    def requirements(self, option: Option, target: Target, finder: ReleaseFinder) -> Requirements:
        return Requirements()

    def conflicts(self, option: Option, finder: ReleaseFinder) -> Iterable[str]:
        """The installed packages that are in an option's way, apart from other plugins."""
        return ()

    def remarks(self, outcome: Outcome, choice: Choice, pins: Sequence[Pin], told: Told) -> Remarks:
        return Remarks()

    def advice(self, inputs: Inputs, target: Target, objection: Objection) -> Advice:
        return Advice()

    def prove(self, installation: Installation, require_gpu: bool) -> Verification:
        """Test an installed build of this kind, at the highest level that this machine allows."""

    def look(self, installation: Installation) -> Iterable[Finding]:
        """What is wrong with this vendor's hardware or build. Every vendor looks, whichever build is installed."""
        return ()
