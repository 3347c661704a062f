"""What the smoke tests of all kinds of build have in common. Each vendor in `backends/` has its own."""

from __future__ import annotations

from typing import Iterator, Mapping, Sequence

from jaxfix.model.backend import CPU_BACKEND, Accelerator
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


def unmet_wishes(installation: Installation, require_gpu: bool, hardware_is_present: bool) -> Iterator[Check]:
    """The ways in which a JAX that works is still not what was asked for."""
    backend, wanted = installation.backend, installation.wanted
    if require_gpu and backend == CPU_BACKEND:
        wanted = wanted or next(iter(installation.host.accelerators), None)
    if backend == CPU_BACKEND and (require_gpu or installation.gpu_declared) and wanted in (None, Accelerator.CUDA):
        yield Check(CheckKind.BUILD).failing("A GPU build is wanted, and none is installed", Cause.CPU_ONLY_JAXLIB)
    elif wanted not in (None, backend.accelerator):
        detail = f"A {wanted.label} build is wanted, and the installed one is for {backend.title}"
        failed = Check(CheckKind.BUILD).failing(detail, Cause.NON_NVIDIA_ACCELERATOR)
        yield failed._replace(remedy=Remedy("Run {}.", install(f"jax[{wanted}]")))
    if require_gpu and not hardware_is_present:
        detail = "--require-gpu was given, and no GPU is visible here"
        yield Check(CheckKind.GPU).failing(detail, Cause.GPU_NOT_EXPOSED)
