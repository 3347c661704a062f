"""The projects in tests/projects, each installed with one command from the real index. Run by `nox -s heavy`."""

import shutil
from pathlib import Path

import pytest
from harness import Venv

from tools import pythons

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize(
    ("name", "minor", "arguments"),
    [
        ("of_2023", 10, ("-e", ".")),
        ("of_2024", 11, ("-r", "requirements.txt", "--code", ".")),
        ("of_2025", 12, ("-r", "pyproject.toml", "--code", ".")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_project_with_no_pins_installs_and_trains(name, minor, arguments, tmp_path, on, monkeypatch):
    if not pythons.find(minor):
        pytest.skip(f"needs Python 3.{minor}")
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / "projects" / name, tmp_path / name))
    venv = Venv(tmp_path / "env", pythons.find(minor))
    result = venv.jaxfix("install", "--json", *arguments).json
    assert result["verification"]["passed"] and "is gone after jax" in " ".join(result["reasons"])
    before, after = map(float, venv.run("train.py").split()[-2:])
    assert after < before
