"""The report that a user with a GPU can send, made here on stand-ins."""

import getpass
import json
import socket

import pytest

from tools.gpu_report import __main__ as gpu_report


@pytest.fixture
def report(rig, tmp_path, monkeypatch):
    def make(**options):
        rig.plug_in("8.0")
        for name, value in rig.variables.items():
            monkeypatch.setenv(name, value)
        gpu_report.main(["--python", str(rig.venv.python), "-o", str(tmp_path / "report.json")], **options)
        return (tmp_path / "report.json").read_text()

    return make


@pytest.mark.registry
def test_it_gathers_everything_with_no_index_changes_nothing_and_names_nobody(report, rig, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:9/simple")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    before = rig.venv.bytes()
    text = report()
    steps = {step["name"]: step for step in json.loads(text)["steps"]}
    assert next(iter(steps)) == "CUPTI" and rig.venv.bytes() == before
    assert [steps[name]["exit"] for name in ("detect", "plan", "verify", "doctor")] == [0] * 4
    assert steps["verify"]["out"]["level"] == "gpu" and "0.capability\t8.0" in steps["raw libcuda"]["out"]
    assert steps["an old ptxas on PATH: persist"]["out"]["passed"]
    for private in (
        str(rig.venv.root),
        rig.venv.root.parent.name,
        "a0a0a0a0",
        f"-{getpass.getuser()}/",
        f" {socket.gethostname()} ",
    ):
        assert private not in text


@pytest.mark.registry
def test_it_stops_when_the_time_is_up(report):
    assert {step.get("skipped") for step in json.loads(report(seconds=0))["steps"]} == {"the time was up"}
    assert gpu_report.SECONDS < 600


@pytest.mark.parametrize(
    ("status", "cupti", "driver", "expected"),
    [
        (0, "13.5.76", "580.95", "CUPTI 13.5.76 answers on driver 580.95."),
        (35, "13.5.76", "580.95", "CUPTI 13.5.76 does not answer (status 35) on driver 580.95."),
        (0, "13.5.76", "610.1", "CUPTI 13.5.76 answers on driver 610.1. That leaves 13.5 on 580 open."),
        (0, "13.5.76", None, "Not tried: it takes a driver, and CUPTI from pip."),
    ],
)
def test_the_verdict_on_cupti(status, cupti, driver, expected):
    machine = {"driver": {"version": driver}, "python": {"packages": {"nvidia-cuda-cupti": cupti}}}
    assert gpu_report.about_cupti([{"out": {"status": status}}, {"out": machine}]) == expected
