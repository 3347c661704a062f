"""How results from a GPU are judged. The child's answers are scripted: nothing here has met a GPU."""

import pytest
from planning import after, box, plan

from jaxfix.doctor import diagnose
from jaxfix.model.environment import Environment
from jaxfix.model.platforms import Platform
from jaxfix.verify import child, smoke
from jaxfix.model.verification import Check, Subject

DISTS = {dist.name: dist for dist in after(plan(box("550.54", "8.0")))}


@pytest.fixture
def run(monkeypatch):
    def scripted(host, target=None, devices=1, error=None, require_gpu=False):
        def answer(_python, wanted, _job, _env):
            known = [name for name in wanted if not name.startswith("load ")]
            failed = {"matmul": error} if error else {}
            return [
                Check(
                    n,
                    n not in failed,
                    failed.get(n, ""),
                    facts={"devices": ["A100"] * devices} if n == "devices" else {},
                )
                for n in known
            ], ""

        monkeypatch.setattr(child, "run", answer)
        host = host._replace(sources={"gpus": "libcuda"})
        subject = Subject(Environment(Platform((3, 12, 0)), DISTS), host, (target or host,), declared=bool(target))
        result = smoke.run(subject, require_gpu)
        return result._replace(findings=diagnose.findings(subject, result))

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
    assert result.findings[0].cause == "gpu-memory-exhausted" and diagnose.lies_outside_packages(result)
    unexplained = run(box("525.85", "8.0"), error="something new").findings[0]
    assert unexplained.cause == "driver-too-old" and "0.4.33" in unexplained.remedy
