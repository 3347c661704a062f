"""What the smoke tests of all kinds of build have in common. Each vendor in `backends/` has its own."""

from __future__ import annotations

from typing import Iterator, Mapping, Sequence

from jaxfix.model.backend import CPU_BACKEND, Accelerator, Backend
from jaxfix.model.installation import Installation
from jaxfix.model.verification import Check, CheckKind
from jaxfix.rules.causes import Cause
from jaxfix.rules.remedies import Remedy, install
from jaxfix.verifier import child
from jaxfix.verifier.child import ProbeRun

OPERATIONS = (
    Check(CheckKind.IMPORT),
    Check(CheckKind.DEVICES),
    Check(CheckKind.JIT),
    Check(CheckKind.MATMUL),
    Check(CheckKind.RANDOM),
    Check(CheckKind.CONVOLUTION),
    Check(CheckKind.FFT),
    Check(CheckKind.SOLVE),
    Check(CheckKind.SCIPY),
    Check(CheckKind.COLLECTIVE),
)
ON_THE_GPU = "On the GPU machine, run `jaxfix verify --require-gpu`."


def probe(installation: Installation, checks: Sequence[Check], job: Mapping[str, object], **variables: str) -> ProbeRun:
    return child.run(child.Python(installation.environment), checks, job, child.variables(**variables))


def unmet_wishes(
    installation: Installation, require_gpu: bool, has_its_hardware: bool, if_absent: str | None = None
) -> Iterator[Check]:
    """The ways in which a JAX that works is still not what was asked for. `if_absent` is how to get that hardware."""
    backend, wanted = installation.backend, _wanted(installation, require_gpu, has_its_hardware)
    if wanted and wanted is not backend.accelerator:
        yield _wrong_build(wanted, backend)
        if wanted in installation.host.accelerators:  # so no hardware is lacking
            return
    if require_gpu and not has_its_hardware:
        device = "TPU" if backend.accelerator is Accelerator.TPU else "GPU"
        failed = Check(CheckKind.GPU).failing(f"--require-gpu was given, and no {device} is visible here")
        yield failed._replace(cause=Cause.GPU_NOT_EXPOSED, remedy=if_absent)


def _wanted(installation: Installation, require_gpu: bool, has_its_hardware: bool) -> Accelerator | None:
    """The kind of build that was asked for, or that --require-gpu or a declared GPU implies."""
    if installation.wanted:
        return installation.wanted
    is_for_the_cpu, in_sight = installation.backend == CPU_BACKEND, installation.host.accelerators
    if require_gpu and in_sight and (is_for_the_cpu or not has_its_hardware):
        return in_sight[0]
    if is_for_the_cpu and (require_gpu or installation.gpu_declared):
        return Accelerator.CUDA
    return None


def _wrong_build(wanted: Accelerator, backend: Backend) -> Check:
    check = Check(CheckKind.BUILD)
    if wanted is Accelerator.CUDA and backend == CPU_BACKEND:
        return check.failing("A GPU build is wanted, and none is installed", Cause.CPU_ONLY_JAXLIB)
    detail = f"A {wanted.label} build is wanted, and the installed one is for {backend.title}"
    if wanted is Accelerator.CUDA:
        return check.failing(detail, Cause.CPU_ONLY_JAXLIB)
    remedy = Remedy("Run {}.", install(f"jax[{wanted}]"))
    return check.failing(detail, Cause.NON_NVIDIA_ACCELERATOR)._replace(remedy=remedy)
