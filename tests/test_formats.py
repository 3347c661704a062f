"""Files as format 1 stored them. These samples never change: later releases must keep reading them."""

import json

from jaxfix.detect import machine_file
from jaxfix.model import releases
from jaxfix.transaction import journal

MACHINE = """{"format": 1, "os": "linux", "arch": "x86_64", "glibc": "2.28", "driver": {"version": "535.54.03", "cuda": "12.2"},
"gpus": [{"name": "NVIDIA A40", "compute_capability": "8.6"}], "toolkits": [{"root": "/opt/cuda", "cuda": "12.2", "cudnn": "8.9.4"}]}"""
INDEX = b'{"format": 1, "crc32": 2516210265}\njax ["0.5.3",">=3.10",["numpy"],false,"2025-03-19",[["jax-0.5.3-py3-none-any.whl",null,9]]]\n'
JOURNAL = {"format": 1, "versions": {"jax": "0.5.3"}, "roots": ["."], "touched": ["jax"], "before": ["jax", "jax/old.py"],
           "folders": {"jax": 493}, "creates": ["jax/new.py"], "saved": ["jax/old.py"]}  # fmt: skip


def test_machine_file(tmp_path):
    (tmp_path / "m.json").write_text(MACHINE)
    machine = machine_file.read(str(tmp_path / "m.json"))
    assert (machine.driver.version, machine.gpus[0].compute_capability, machine.toolkits[0].complete) == (
        "535.54.03",
        "8.6",
        True,
    )


def test_cached_index():
    release = releases.load(INDEX).get("jax", "0.5.3")
    assert (release.requires_python, release.requires, release.files[0].size) == (">=3.10", ("numpy",), 9)


def test_journal(tmp_path):
    (tmp_path / ".jaxfix-transaction" / "saved").mkdir(parents=True)
    (tmp_path / ".jaxfix-transaction" / "journal.json").write_text(json.dumps(JOURNAL))
    (tmp_path / ".jaxfix-transaction" / "saved" / "0").write_text("old")
    (tmp_path / "jax").mkdir()
    (tmp_path / "jax" / "new.py").touch()
    journal.roll_back(str(tmp_path))
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["jax", "old.py"]
    assert (tmp_path / "jax" / "old.py").read_text() == "old"
