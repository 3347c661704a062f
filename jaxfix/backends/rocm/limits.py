"""Whether a ROCm plugin can work with some GPUs and an installation of ROCm. The planner and doctor both ask."""

from __future__ import annotations

from typing import Iterable, Iterator

from jaxfix.base.text import numbers, some_of
from jaxfix.model.accelerators import Amd, Rocm
from jaxfix.model.machine import Machine
from jaxfix.model.needs import Objection
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.model.stack import Package, Stack
from jaxfix.rules import amd_gpus, rocm
from jaxfix.rules.causes import Cause
from jaxfix.rules.rocm import RocmBuild

CAUSE = Cause.NON_NVIDIA_ACCELERATOR
_SONAMES_SHOWN = 3
_ANOTHER_ROCM, _ANOTHER_GPU = 100, 1000  # as efforts, where one missing library is 1


def _objection(why: Remark, effort: int) -> Objection:
    return Objection(CAUSE, why, effort=effort)


def targets_of(machines: Iterable[Machine]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(gfx for machine in machines for gfx in machine.amd.targets))


class PluginLimits:
    """What one release of a plugin asks of a machine."""

    def __init__(self, plugin: Package, build: RocmBuild) -> None:
        self.plugin, self.build, self.title = plugin, build, str(plugin)

    @classmethod
    def of(cls, stack: Stack) -> PluginLimits | None:
        """None for a jaxlib that has its ROCm code inside. Nothing is known of those."""
        if not stack.plugin or stack.backend.major is None:
            return None
        return cls(stack.plugin[0], rocm.build_for(stack.backend.major, stack.plugin[0].version))

    @property
    def is_audited(self) -> bool:
        return self.plugin.version in self.build.versions

    def to_gpus(self, targets: Iterable[str]) -> Iterator[Objection]:
        for gfx in targets:
            if not amd_gpus.has_code_for(gfx, self.build.code):
                yield _objection(remark(Topic.NO_CODE_FOR_GFX, plugin=self.title, gfx=gfx), _ANOTHER_GPU)
            elif gfx not in self.build.accepted:
                yield _objection(remark(Topic.XLA_IGNORES_GFX, plugin=self.title, gfx=gfx), _ANOTHER_GPU)

    def to_machine(self, amd: Amd) -> Iterator[Objection]:
        best, wanted = self.best_rocm(amd), self.build.rocm
        if best:
            yield from self.to_rocm(best)
        elif amd.rocm is not None:
            yield _objection(remark(Topic.NO_ROCM, plugin=self.title, wanted=wanted), self._effort_of_its_rocm)
        elif self._is_past_the_usual:
            yield Objection(CAUSE, remark(Topic.ROCM_UNKNOWN, plugin=self.title, wanted=wanted), hard=False)

    @property
    def _is_past_the_usual(self) -> bool:
        return numbers(self.build.rocm) > numbers(rocm.USUAL_VERSION)

    @property
    def _effort_of_its_rocm(self) -> int:
        return _ANOTHER_ROCM + self._is_past_the_usual

    def best_rocm(self, amd: Amd) -> Rocm | None:
        """Of two that do not serve, one that is only out of the loader's reach is nearer to doing so."""

        def remoteness(installation: Rocm) -> tuple[bool, bool, int]:
            misfits = list(self._misfits(installation))
            return any(each.hard for each in misfits), not self._reaches(installation), len(misfits)

        return min(amd.rocm or (), key=remoteness, default=None)

    def to_rocm(self, installation: Rocm) -> Iterator[Objection]:
        yield from self._misfits(installation)
        if not self._reaches(installation):
            yield Objection(CAUSE, remark(Topic.ROCM_OFF_PATH, rocm=installation.title, folder=installation.folder))

    def _reaches(self, installation: Rocm) -> bool:
        return installation.folder is None or (installation.is_default and self.build.looks_in_opt_rocm)

    def _misfits(self, installation: Rocm) -> Iterator[Objection]:
        """Sonames decide where there are any, since a version says little about what was installed."""
        plugin, wanted, major = self.title, self.build.rocm, self.build.major
        version, name = numbers(installation.version or ""), installation.title
        is_of_another_major = bool(version) and version[0] != major
        lacking = [soname for soname in self.build.sonames if soname not in installation.sonames]
        if not installation.sonames:
            if is_of_another_major or self.is_for_later(installation):
                why = remark(Topic.ROCM_UNSUITED, plugin=plugin, wanted=wanted, major=major, rocm=name)
                yield _objection(why, self._effort_of_its_rocm)
        elif lacking:
            lacking.sort(key=lambda soname: not soname.startswith("libamdhip64"))  # it tells the most
            sonames = some_of(lacking, _SONAMES_SHOWN)
            why = remark(Topic.ROCM_LACKS, plugin=plugin, wanted=wanted, sonames=sonames, rocm=name)
            yield _objection(why, len(lacking))
        elif is_of_another_major:
            why = remark(Topic.ROCM_OF_OTHER_MAJOR, plugin=plugin, wanted=wanted, rocm=name)
            yield _objection(why, _ANOTHER_ROCM)._replace(hard=version[0] < major)

    def is_for_later(self, installation: Rocm) -> bool:
        """A bare major such as 7 stands for any of its releases."""
        version = numbers(installation.version or "")
        return version < numbers(self.build.rocm)[: len(version)]
