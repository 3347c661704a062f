"""What is said before an install that may not be the one that the user means."""

import sys

import pytest
from harness import Venv, jaxfix


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch, index):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
def test_another_environment_is_active(venv, variable):
    assert f"add `--python {venv.root}`" in jaxfix("plan", **{variable: str(venv.root)}).err
    assert "is active" not in jaxfix("plan", **{variable: sys.prefix}).err
    assert "is active" not in venv.jaxfix("plan", **{variable: sys.prefix}).err


def test_the_environment_of_a_uv_project(tmp_path, venv):
    managed = Venv(tmp_path / "paper" / ".venv", pip=False)
    (tmp_path / "paper" / "pyproject.toml").write_text('[project]\nname = "paper"\n')
    assert "uv run" not in managed.jaxfix("plan").err
    (tmp_path / "paper" / "uv.lock").write_text("version = 1\n")
    assert "`uv run` and `uv sync` will undo" in managed.jaxfix("plan").err
    assert "uv run" not in venv.jaxfix("plan").err


def test_a_projects_file_is_mentioned_only_when_nothing_is_asked_for(tmp_path, venv):
    assert "This folder has" not in venv.jaxfix("plan").text
    for name in ("pyproject.toml", "poetry.lock"):
        (tmp_path / name).touch()
    assert "add `-r poetry.lock --code .`" in venv.jaxfix("plan").text
    assert "This folder has" not in venv.jaxfix("plan", "jax").text
