"""Whether a ROCm plugin can work with some GPUs and an installation of ROCm. The planner and doctor both ask."""

from __future__ import annotations

from typing import Iterable, Iterator

from jaxfix.base.text import numbers, some_of
from jaxfix.model.accelerators import Amd, Rocm
from jaxfix.model.machine import Machine
from jaxfix.model.needs import Objection
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.stack import Package, Stack
from jaxfix.rules import amd_gpus, rocm
from jaxfix.rules.causes import Cause
from jaxfix.rules.rocm import RocmBuild

CAUSE = Cause.NON_NVIDIA_ACCELERATOR
_SONAMES_SHOWN = 3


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
                yield Objection(CAUSE, remark(Topic.NO_CODE_FOR_GFX, plugin=self.title, gfx=gfx))
            elif gfx not in self.build.accepted:
                yield Objection(CAUSE, remark(Topic.XLA_IGNORES_GFX, plugin=self.title, gfx=gfx))

    def to_machine(self, amd: Amd) -> Iterator[Objection]:
        best = self.best_rocm(amd)
        if best:
            yield from self.to_rocm(best)
        elif amd.rocm is not None:
            yield Objection(CAUSE, remark(Topic.NO_ROCM, plugin=self.title, wanted=self.build.rocm))
        elif numbers(self.build.rocm) > numbers(rocm.USUAL_VERSION):
            yield Objection(CAUSE, remark(Topic.ROCM_UNKNOWN, plugin=self.title, wanted=self.build.rocm), hard=False)

    def best_rocm(self, amd: Amd) -> Rocm | None:
        """Of two that do not serve, one that is only out of the loader's reach is nearer to doing so."""

        def remoteness(installation: Rocm) -> tuple[bool, bool, int]:
            misfits = list(self._misfits(installation))
            return any(each.hard for each in misfits), not self._reaches(installation), len(misfits)

        return min(amd.rocm or (), key=remoteness, default=None)

    def to_rocm(self, installation: Rocm) -> Iterator[Objection]:
        yield from self._misfits(installation)
        if not self._reaches(installation):
            why = remark(Topic.ROCM_OFF_PATH, rocm=installation.title, folder=installation.folder)
            yield Objection(CAUSE, why)

    def _reaches(self, installation: Rocm) -> bool:
        return installation.folder is None or (installation.is_default and self.build.looks_in_opt_rocm)

    def _misfits(self, installation: Rocm) -> Iterator[Objection]:
        """Sonames decide where there are any, since a version says little about what was installed."""
        build, version, name = self.build, numbers(installation.version or ""), installation.title
        if installation.sonames:
            lacking = [soname for soname in build.sonames if soname not in installation.sonames]
            lacking.sort(key=lambda soname: not soname.startswith("libamdhip64"))  # it tells the most
            if lacking:
                sonames = some_of(lacking, _SONAMES_SHOWN)
                yield Objection(
                    CAUSE,
                    remark(Topic.ROCM_LACKS, plugin=self.title, wanted=self.build.rocm, sonames=sonames, rocm=name),
                )
            elif version and version[0] != build.major:
                why = remark(Topic.ROCM_OF_OTHER_MAJOR, plugin=self.title, wanted=self.build.rocm, rocm=name)
                yield Objection(CAUSE, why, hard=version[0] < build.major)
        elif version and (version[0] != build.major or self.is_for_later(installation)):
            yield Objection(
                CAUSE,
                remark(Topic.ROCM_UNSUITED, plugin=self.title, wanted=self.build.rocm, major=build.major, rocm=name),
            )

    def is_for_later(self, installation: Rocm) -> bool:
        """A bare major such as 7 stands for any of its releases."""
        version = numbers(installation.version or "")
        return version < numbers(self.build.rocm)[: len(version)]
