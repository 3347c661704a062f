"""The smoke test of a TPU build. libtpu asks a cloud metadata address when it starts, so only chips justify that."""

from __future__ import annotations

from typing import Iterator

from jaxfix.backends.tpu import needs
from jaxfix.model import names
from jaxfix.model.backend import Accelerator
from jaxfix.model.installation import Installation
from jaxfix.model.verification import Check, CheckKind, Level, Verification
from jaxfix.rules.causes import Cause
from jaxfix.rules.remedies import Remedy, install
from jaxfix.verifier import smoke

_NOT_STARTED = (
    "No TPU is within reach, so libtpu was not started, and only the CPU was tried. "
    "On the TPU, run `jaxfix verify --require-gpu`."
)
GET_CHIPS = "Run it on a TPU VM, and start a container there with `--privileged`."
PIN_IT = Remedy("Run {}, which installs the libtpu that jax asks for.", install("jax[tpu]"))


def chips_are_present(installation: Installation) -> bool:
    return Accelerator.TPU in installation.host.accelerators


def run(installation: Installation, require_gpu: bool) -> Verification:
    is_present = chips_are_present(installation)
    if is_present:
        # By default a TPU multiplies in bfloat16, which would come close to the limit for a wrong result.
        job, variables = {"platform": "tpu"}, {"JAX_DEFAULT_MATMUL_PRECISION": "float32"}
        result = Verification(Level.TPU, ())
    else:
        job, variables = {"platform": "cpu"}, {"JAX_PLATFORMS": "cpu"}
        result = Verification(Level.CPU, (), unproven=_NOT_STARTED)
    checks, log = smoke.probe(installation, smoke.OPERATIONS, job, **variables)
    if installation.wanted is Accelerator.TPU and not is_present and Cause.VERSION_SKEW not in installation.allow:
        checks += _pairing(installation)
    checks += smoke.unmet_wishes(installation, require_gpu, is_present, GET_CHIPS)
    return result._replace(checks=tuple(checks), log=log)


def skew(installation: Installation) -> str | None:
    """How the installed libtpu differs from the one that jax asks for."""
    dists = installation.environment.dists
    need = needs.libtpu_for(dists["jax"]) if "jax" in dists else None
    if need is None or (need.name in dists and names.admits(need.spec, dists[need.name].version)):
        return None
    installed = next(dist for dist in dists.values() if names.is_libtpu(dist.name))
    return f"{dists['jax']} asks for {need.requirement}, and {installed} is installed"


def _pairing(installation: Installation) -> Iterator[Check]:
    """With no chip to try it on, the version is all that speaks for it. Only an earlier one is known to fail."""
    check, problem, dists = Check(CheckKind.BUILD), skew(installation), installation.environment.dists
    need = needs.libtpu_for(dists["jax"]) if problem else None
    if need is None:
        yield check.passing("libtpu is the one that jax asks for")
    elif need.name not in dists or not needs.is_later(dists[need.name].version, need):
        yield check.failing(problem or "", Cause.VERSION_SKEW)._replace(remedy=PIN_IT)
