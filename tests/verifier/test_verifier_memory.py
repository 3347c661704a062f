"""A pass is remembered for as long as all that it depended on stays the same."""

import json

import pytest
from planning import box, kit
from verifier_bench import bench_fixture  # noqa: F401

from jaxfix.model.machine import Gpu, Library
from jaxfix.model.verification import Check, CheckKind, Level, Verification
from jaxfix.verifier import memory

PASS = Verification(Level.COMPILE, (Check(CheckKind.COMPILE, "8.0").passing(""),), unproven="No driver was met.")
FAILURE = Verification(Level.COMPILE, (Check(CheckKind.JIT).failing("wrong result"),))
HOST = box("550.54.14", "8.0")


@pytest.fixture
def cache(bench, monkeypatch):
    monkeypatch.setenv("JAXFIX_CACHE_DIR", str(bench.root / "cache"))
    return bench.root / "cache"


def test_a_pass_comes_back_with_what_it_left_unproven_until_a_failure_wipes_it_out(bench):
    installation = bench.installation()
    assert memory.recall(installation) is None
    memory.remember(installation, PASS)
    recalled = memory.recall(installation)
    assert (recalled.level, recalled.remembered, recalled.unproven) == ("compile", ("compile 8.0",), PASS.unproven)
    memory.remember(installation, FAILURE)
    assert memory.recall(installation) is None


def test_a_first_failure_writes_nothing(bench, cache):
    memory.remember(bench.installation(), FAILURE)
    assert not cache.exists()


def test_a_record_of_another_format_or_with_no_checks_is_no_pass(bench, cache):
    installation = bench.installation()
    memory.remember(installation, PASS)
    (path,) = cache.iterdir()
    record = json.loads(path.read_text())
    for other in ({**record, "format": 2}, {**record, "checks": []}, {**record, "level": "warp"}, []):
        path.write_text(json.dumps(other))
        assert memory.recall(installation) is None, other


def test_a_pass_holds_for_one_machine_and_one_target(bench):
    memory.remember(bench.installation(host=HOST), PASS)
    for change in (
        {"host": box("550.90.07", "8.0")},
        {"host": box("550.54.14", "8.6")},
        {"host": HOST._replace(toolkits=(kit("12.4", "9.1"),))},
        {"host": HOST._replace(shadowing=(Library("cublas", "/opt/libcublas.so.12"),))},
        {"target": box("550.54.14", "9.0")},
        {"gpu_declared": True},
        {"major_declared": 13},
    ):
        assert memory.recall(bench.installation(**{"host": HOST, **change})) is None, change
    assert memory.recall(bench.installation(host=HOST._replace(gpus=(Gpu(None, "8.0", memory_free_mib=900),))))


@pytest.mark.parametrize("variable, holds", [("XLA_FLAGS", False), ("LD_PRELOAD", False), ("COLUMNS", True)])
def test_only_the_variables_that_jax_reads_end_a_pass(bench, monkeypatch, variable, holds):
    memory.remember(bench.installation(), PASS)
    monkeypatch.setenv(variable, "changed")
    assert bool(memory.recall(bench.installation())) == holds


@pytest.mark.parametrize(
    "project, path, holds",
    [
        ("jax", "jax/core.py", False),
        ("opt-einsum", "opt_einsum/paths.py", False),
        ("nvidia-cublas-cu12", "nvidia/cublas/lib/libcublas.so.12", False),
        ("nvidia-cublas-cu12", "nvidia/cublas/include/cublas.h", True),
        ("requests", "requests/api.py", True),
    ],
)
def test_only_a_change_to_the_stacks_code_ends_a_pass(bench, project, path, holds):
    bench.add(project, "1.0", {path: "before"})
    memory.remember(bench.installation(), PASS)
    bench.write(bench.site / path, "afterwards")
    assert bool(memory.recall(bench.installation())) == holds
