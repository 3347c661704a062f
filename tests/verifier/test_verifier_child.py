"""Every check gets a result, however the probe's process ends."""

import pytest
from verifier_bench import CRASH, CRASH_AFTERWARDS, HANG, bench_fixture  # noqa: F401

from jaxfix.model.environment import Environment
from jaxfix.model.platforms import Platform
from jaxfix.model.verification import Check, CheckKind
from jaxfix.system import process
from jaxfix.verifier import child

ALL = ["import", "devices", "jit", "matmul", "random", "fft", "solve"]


def run():
    return child.run(
        child.Python(Environment(Platform((3, 12, 0)))), [Check(CheckKind(name)) for name in ALL], {}, {}
    ).checks


def names(checks):
    return [check.name for check in checks]


def failures(checks):
    return {check.name: check.detail for check in checks if not check.passed}


def test_one_process_runs_every_check_though_one_raises(bench):
    bench.answers.update(devices={"devices": ["cpu"]}, matmul=RuntimeError("wrong\n  result"))
    checks = run()
    assert names(checks) == ALL and failures(checks) == {"matmul": "wrong result"}
    assert checks[1].facts == {"devices": ["cpu"]} and len(bench.starts) == 1


def test_after_a_crash_a_new_process_imports_jax_and_runs_the_rest(bench):
    bench.answers["matmul"] = CRASH
    checks = run()
    assert names(checks) == ALL and failures(checks) == {"matmul": "the process crashed (SIGSEGV)"}
    assert [start.checks for start in bench.starts] == [ALL, ["import", "random", "fft", "solve"]]


def test_a_crash_between_two_checks_fails_neither(bench):
    bench.answers["jit"] = CRASH_AFTERWARDS
    checks = run()
    assert names(checks) == ALL and not failures(checks)


def test_the_probe_is_started_again_three_times_at_most(bench):
    bench.answers.update(dict.fromkeys(ALL[2:], CRASH))
    assert failures(run())["solve"] == "not run, after repeated crashes"
    assert len(bench.starts) == 4


@pytest.mark.parametrize(
    "check, answer, tried",
    [("import", ImportError("no jaxlib"), ["import"]), ("devices", CRASH, ["import", "devices"])],
)
def test_nothing_is_tried_without_jax_and_its_devices(bench, check, answer, tried):
    bench.answers[check] = answer
    checks = run()
    assert names(checks) == tried and list(failures(checks)) == [check] and len(bench.starts) == 1


def test_a_python_that_does_not_start_fails_the_import(monkeypatch):
    monkeypatch.setattr(process, "run", lambda *_, **__: process.Finished(127, "", "No such file"))
    assert failures(run()) == {"import": "the process exited with status 127"}


@pytest.mark.parametrize("typed, limits", [("", [180, 20]), ("soon", [180, 20]), ("7", [7, 7]), ("0", [1, 1])])
def test_a_hang_fails_its_check_and_the_rest_get_less_time(bench, monkeypatch, typed, limits):
    monkeypatch.setenv("JAXFIX_CHECK_TIMEOUT", typed)
    bench.answers["jit"] = HANG
    assert failures(run()) == {"jit": f"the process hung for {limits[0]} s"}
    assert [start.job["timeout"] for start in bench.starts] == limits


def test_what_libraries_print_is_not_taken_for_a_result(bench):
    bench.noise = 'loaded {"number": 0, "passed": false}\njaxfix-check {"number": 0, "pas'
    bench.log = "Timeout (5 s) while looking for a TPU"
    checks = run()
    assert names(checks) == ALL and not failures(checks)


def test_a_skipped_check_is_not_claimed_as_a_pass(bench):
    bench.answers["solve"] = {"skipped": True}
    assert names(run()) == ALL[:-1]
