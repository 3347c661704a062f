"""What is known about a machine's AMD GPUs and TPUs. Unknown facts are None."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.base.enums import StrEnum
from jaxfix.rules.rocm import BUILDS


class AmdState(StrEnum):
    """Whether the AMD GPUs can be used. The values are part of the machine file."""

    READY = "ready"
    HIDDEN = "hidden"  # by a variable
    NO_ACCESS = "no-access"  # this user may not open the device files
    NOT_EXPOSED = "not-exposed"  # the host has a GPU, and this container has no device file for it


class AmdGpu(NamedTuple):
    """One AMD card."""

    gfx: str | None = None  # such as gfx942
    name: str | None = None
    integrated: bool = False
    in_use: bool = True  # False where a variable leaves it out, or it is integrated and there is another
    indices: tuple[int, ...] = ()  # in ROCR_VISIBLE_DEVICES; a partitioned card has several
    visible: bool = True  # programs see it, whether or not it is in use


class Rocm(NamedTuple):
    """One installation of ROCm."""

    root: str = ""  # empty for one that was only declared
    version: str | None = None
    sonames: tuple[str, ...] = ()  # without any, it is judged by its version
    folder: str | None = None  # that of its libraries, if the loader does not look there
    is_default: bool = False  # /opt/rocm leads to it, and most plugins look there by themselves

    @property
    def title(self) -> str:
        return " ".join(filter(None, ("ROCm", self.version, self.root and f"at {self.root}")))


class Amd(NamedTuple):
    """The AMD side of a machine."""

    gpus: tuple[AmdGpu, ...] = ()
    rocm: tuple[Rocm, ...] | None = None
    state: AmdState = AmdState.READY
    problem: str | None = None  # the evidence for a state other than READY, in a sentence
    gfx_override: str | None = None  # what HSA_OVERRIDE_GFX_VERSION makes every GPU pass for

    @property
    def gpu_in_sight(self) -> bool:
        return bool(self.gpus) and self.state is not AmdState.NOT_EXPOSED

    @property
    def gpus_in_use(self) -> tuple[AmdGpu, ...]:
        return tuple(gpu for gpu in self.gpus if gpu.in_use) or self.gpus

    @property
    def targets(self) -> tuple[str, ...]:
        """The gfx names that the code must serve, each once."""
        if self.gfx_override:
            return (self.gfx_override,)
        return tuple(dict.fromkeys(gpu.gfx for gpu in self.gpus_in_use if gpu.gfx))

    @property
    def has_a_plugin(self) -> bool:
        """Whether any release serves these GPUs."""
        return any(all(map(build.serves, self.targets)) for build in BUILDS)


class Tpu(NamedTuple):
    """The TPU chips of a machine."""

    generation: str | None = None
    chips: int | None = None
    exposed: bool = True  # False in a container that has no device file for them
