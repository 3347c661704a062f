"""How results from a GPU are judged. The child's answers are scripted: nothing here has met a GPU."""

import pytest
from planning import after, box, plan

from jaxfix import backends
from jaxfix.doctor import diagnose
from jaxfix.model.environment import Environment
from jaxfix.model.installation import Installation
from jaxfix.model.platforms import Platform
from jaxfix.model.verification import CheckKind
from jaxfix.verifier import child

DISTS = {dist.name: dist for dist in after(plan(box("550.54", "8.0")))}


@pytest.fixture
def run(monkeypatch):
    def scripted(host, target=None, devices=1, error=None, require_gpu=False):
        def answer(_python, wanted, _job, _env):
            results = [check.passing("") for check in wanted if check.kind is not CheckKind.LOAD]
            for position, check in enumerate(results):
                if check.kind is CheckKind.DEVICES:
                    results[position] = check._replace(facts={"devices": ["A100"] * devices})
                elif check.kind is CheckKind.MATMUL and error:
                    results[position] = check.failing(error)
            return child.ProbeRun(results, "")

        monkeypatch.setattr(child, "run", answer)
        host = host._replace(sources={"gpus": "libcuda"})
        installation = Installation(
            Environment(Platform((3, 12, 0)), DISTS), host, (target or host,), gpu_declared=bool(target)
        )
        result = backends.prove(installation, require_gpu)
        return result._replace(findings=diagnose.findings(installation, result, backends.look(installation)))

    return scripted


def test_gpus_that_jax_left_out_are_named_and_fail_a_strict_run(run):
    host = box("550.54", "8.0", "8.0")
    assert "1 of the 2" in run(host).unproven and not run(host, require_gpu=True).passed
    assert run(host, devices=2, require_gpu=True).passed


def test_a_pass_here_does_not_speak_for_another_target(run):
    result = run(box("550.54", "8.0"), box("470.82", "7.0"))
    assert "compile 7.0" in [check.name for check in result.checks] and "7.0" in result.unproven
    assert [check.name for check in result.checks if not check.passed] == ["driver"]


def test_the_error_text_outranks_a_merely_reported_rule(run):
    result = run(box("525.85", "8.0"), error="RESOURCE_EXHAUSTED: CUDA_ERROR_OUT_OF_MEMORY: out of memory")
    assert result.findings[0].cause == "gpu-memory-exhausted" and result.findings[0].lies_outside_packages
    unexplained = run(box("525.85", "8.0"), error="something new").findings[0]
    assert unexplained.cause == "driver-too-old" and "0.4.33" in unexplained.remedy
