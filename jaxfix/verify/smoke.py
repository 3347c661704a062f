"""What the smoke tests of all kinds of build have in common. Each vendor in `backends/` has its own."""

from __future__ import annotations

from typing import Iterator, Mapping, Sequence

from jaxfix.model.backend import CPU_BACKEND, Accelerator, Backend
from jaxfix.model.installation import Installation
from jaxfix.model.verification import Check, CheckKind
from jaxfix.rules.causes import Cause
from jaxfix.rules.remedies import Remedy, install
from jaxfix.verify import child
from jaxfix.verify.child import ProbeRun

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
    """`probes/smoke.py` describes the job. Its "slow" allows for a driver that must compile all of jaxlib's kernels."""
    env = child.variables(**variables)
    return child.run(installation.environment.executable, checks, job, env, bool(job.get("slow")))


def unmet_wishes(
    installation: Installation, require_gpu: bool, has_its_hardware: bool, if_absent: str | None = None
) -> Iterator[Check]:
    """The ways in which a JAX that works is still not what was asked for. `if_absent` is how to get that hardware."""
    backend, wanted, in_sight = installation.backend, installation.wanted, installation.host.accelerators
    if require_gpu and in_sight and not (has_its_hardware and backend != CPU_BACKEND):
        wanted = wanted or in_sight[0]
    if backend == CPU_BACKEND and (require_gpu or installation.gpu_declared):
        wanted = wanted or Accelerator.CUDA
    is_wrong = wanted is not None and wanted is not backend.accelerator
    if wanted and is_wrong:
        yield _wrong_build(wanted, backend)
    if require_gpu and not has_its_hardware and not (is_wrong and wanted in in_sight):
        device = "TPU" if backend.accelerator is Accelerator.TPU else "GPU"
        failed = Check(CheckKind.GPU).failing(f"--require-gpu was given, and no {device} is visible here")
        yield failed._replace(cause=Cause.GPU_NOT_EXPOSED, remedy=if_absent)


def _wrong_build(wanted: Accelerator, backend: Backend) -> Check:
    check = Check(CheckKind.BUILD)
    if wanted is Accelerator.CUDA and backend == CPU_BACKEND:
        return check.failing("A GPU build is wanted, and none is installed", Cause.CPU_ONLY_JAXLIB)
    detail = f"A {wanted.label} build is wanted, and the installed one is for {backend.title}"
    if wanted is Accelerator.CUDA:
        return check.failing(detail, Cause.CPU_ONLY_JAXLIB)
    remedy = Remedy("Run {}.", install(f"jax[{wanted}]"))
    return check.failing(detail, Cause.NON_NVIDIA_ACCELERATOR)._replace(remedy=remedy)
