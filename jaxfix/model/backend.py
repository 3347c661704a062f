"""What a build of JAX computes on."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.base.enums import StrEnum
from jaxfix.model.remarks import Remark, Topic, remark


class Accelerator(StrEnum):
    """The kinds of build. Each value is also the extra of jax that asks for it."""

    CUDA = "cuda"
    ROCM = "rocm"
    TPU = "tpu"
    CPU = "cpu"

    @property
    def label(self) -> str:
        if self is Accelerator.ROCM:
            return "ROCm"
        return self.upper()


class Backend(NamedTuple):
    """A kind of build, with the major version of its platform where that has one and it is known."""

    accelerator: Accelerator = Accelerator.CPU
    major: int | None = None

    @property
    def name(self) -> str:
        """As the JSON output gives it."""
        return f"{self.accelerator}{self.major or ''}"

    @property
    def title(self) -> str:
        return f"{self.accelerator.label} {self.major or ''}".strip()

    def label(self, jax: str) -> Remark:
        if self.accelerator is Accelerator.CPU:
            return remark(Topic.CPU_OPTION, jax=jax)
        return remark(Topic.ACCELERATED_OPTION, jax=jax, backend=self.title)


CPU_BACKEND = Backend()
TPU_BACKEND = Backend(Accelerator.TPU)
