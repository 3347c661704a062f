"""The smoke test of the plain build."""

from __future__ import annotations

from jaxfix.base.text import listed
from jaxfix.model import names
from jaxfix.model.installation import Installation
from jaxfix.model.verification import Level, Verification
from jaxfix.verifier import smoke


def run(installation: Installation, require_gpu: bool) -> Verification:
    dists = installation.environment.dists.values()
    untested = [str(dist) for dist in dists if names.is_foreign_plugin(dist.name) or names.backend_of(dist.name)]
    variables, unproven = {}, None
    if untested:
        variables["JAX_PLATFORMS"] = "cpu"
        unproven = f"Only the CPU was tried, and not {listed(untested)}."
    checks, log = smoke.probe(installation, smoke.OPERATIONS, {"platform": "cpu"}, **variables)
    checks += smoke.unmet_wishes(installation, require_gpu, installation.gpu_is_present)
    return Verification(Level.CPU, tuple(checks), log=log, unproven=unproven)
