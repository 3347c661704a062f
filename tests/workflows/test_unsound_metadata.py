"""Releases whose metadata is invalid, or is not that of their file's name, and files that are not what they seem."""

import shutil
from importlib import metadata

import loopback
import pytest
import wheels
from harness import Venv, jaxfix

from jaxfix.base.text import numbers
from jaxfix.model import names
from jaxfix.pip.fetch import digest


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("PyYAML (>=5.1.*)", "PyYAML>=5.1"),
        ("torch[a] (>=1.8.*,!=1.9.*) ; python_version > '3'", "torch[a]>=1.8,!=1.9.*; python_version > '3'"),
        ("lib (>=1.0<2)", "lib>=1.0,<2"),
        ("pytz (>dev)", "pytz"),
        ("lib>=1; no such marker", "lib>=1"),
    ],
)
def test_an_invalid_requirement_is_read_as_it_was_meant(line, meant):
    assert names.dependency(line) == names.requirement(meant)


def test_an_invalid_requirement_is_met_or_else_its_release_is_passed_over(index, tmp_path):
    wheels.build(index.folder, "old", "1")
    wheels.build(index.folder, "old", "2", ["tool (>=1.0.*)"])
    wheels.build(index.folder, "tool", "1")
    with_uv, with_pip = Venv(tmp_path / "uv", pip=False), Venv(tmp_path / "pip", pip=False)
    assert with_uv.install("jax", "old").json["others"].items() >= {("old", "2"), ("tool", "1")}
    if numbers(metadata.version("pip")) < (24, 1):
        pytest.skip("this pip accepts it")
    assert "pip<24.1" in with_pip.install("--installer", "pip", "jax", "old==2", code=3).text
    with_pip.install("--installer", "pip", "jax", "old")
    assert with_pip.versions()["old"] == "1"


def test_a_file_that_holds_another_release_or_is_for_another_python_is_passed_over(index, tmp_path):
    for name in ("liar", "sourceliar", "future"):
        wheels.build(index.folder, name, "1")
    wheels.build(index.folder, "liar", "3").rename(index.folder / "liar-2-py3-none-any.whl")
    loopback.sdist(index.folder, "sourceliar", "3").rename(index.folder / "sourceliar-2.tar.gz")
    wheels.project(tmp_path / "future-2", "future", "2", python=">=3.99")
    shutil.make_archive(str(index.folder / "future-2"), "gztar", tmp_path, "future-2")
    lines = jaxfix("requirements", "liar", "sourceliar", "future").out.splitlines()
    assert {"liar==1", "sourceliar==1", "future==1"} <= set(lines)
    assert "the file of liar 2 holds liar 3" in jaxfix("requirements", "liar==2", code=3).err


def test_the_url_in_a_constraint_is_read_only_if_its_project_is_needed(index, venv, tmp_path):
    wheels.build(index.folder, "app", "1", ["jax", "tool"])
    wheels.build(index.folder, "tool", "2")
    aside = wheels.build(index.folder / "aside", "tool", "1").name
    constraints = tmp_path / "c.txt"
    constraints.write_text(f"tool @ {index.root}/files/aside/{aside}\nidle @ {index.root}/files/idle-1.tar.gz\n")
    assert venv.install("app", "-c", constraints).json["others"]["tool"] == "1"
    assert not [path for path, _ in index.requests if "idle" in path or "/simple/tool" in path]


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_of_two_indexes_with_one_release_the_last_serves_unless_a_hash_says_otherwise(installer, index, venv, tmp_path):
    public = wheels.build(index.folder, "twin", "1", files={"public.py": ""})
    private = loopback.Index(tmp_path / "private")
    wheels.build(private.folder, "twin", "1", ["needed"], files={"private.py": ""})
    wheels.build(private.folder, "needed", "1")
    options = ("--installer", installer, "--extra-index-url", private.url)
    (tmp_path / "r.txt").write_text(f"twin==1 --hash={digest(str(public))}\n")
    try:
        assert "needed" not in venv.jaxfix("plan", "-r", tmp_path / "r.txt", *options).out
        venv.install("jax", "twin", *options)
    finally:
        private.close()
    assert (venv.site / "private.py").exists() and "needed" in venv.versions()


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_wheel_must_have_the_hash_in_its_url_whatever_the_algorithm(installer, index, venv):
    wheel = wheels.build(index.folder, "tool", "1")
    url, options = f"tool @ {index.root}/files/{wheel.name}", ("jax", "--installer", installer)
    venv.install(f"{url}#sha512={'0' * 128}", *options, code=1)
    venv.install(f"{url}#sha256={'0' * 63}", *options, code=2)
    assert "tool" not in venv.versions()
    venv.install(f"{url}#{digest(str(wheel), 'md5').replace(':', '=')}", *options)
    assert venv.versions()["tool"] == "1"
