"""The packages outside the stack, what they cost in downloads, and what the user sees meanwhile."""

import zipfile
from pathlib import Path

import pytest
import wheels
from harness import RECORDS, Venv, jaxfix

from jaxfix.cli import console
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.platforms import Platform
from jaxfix.pip import programs
from jaxfix.system import calls, scratch


@pytest.fixture
def app(index):
    wheels.build(index.folder, "app", "1", ["jax", "helper[fast]>=1"])
    wheels.build(index.folder, "app", "2", ["jax>=9"])
    wheels.build(index.folder, "helper", "1", ['speed; extra == "fast"', "numpy<2"])
    wheels.build(index.folder, "speed", "1")


@pytest.mark.parametrize("flags", [[], ["--no-cache-dir"]])
def test_no_wheel_is_fetched_twice(index, app, venv, flags):
    venv.install("app", *flags)
    assert len(index.downloads()) == len(set(index.downloads())) and "speed" in venv.versions()


def test_uv_installs_the_same_list_as_pip_and_an_installed_package_stays(index, app, venv, tmp_path):
    bare = Venv(tmp_path / "bare", pip=False)
    wheels.build(index.folder, "wheel", "1")
    wheels.build(index.folder, "speed", "1", ["wheel"])
    for each in (bare, venv):
        each.unpack(wheels.build(tmp_path, "wheel", "0.5"))
        each.install("app", PYTHONPATH=str(Path(console.__file__).parents[2]))  # with no pip on it
    assert (bare.site / "app-1.dist-info/INSTALLER").read_text().strip() == "uv"
    assert bare.versions() == venv.versions() and [bare.versions()[name] for name in ("numpy", "wheel")] == [
        "1.26.4",
        "0.5",
    ]


def test_a_plan_leaves_nothing_behind(index, app, venv):
    before = venv.bytes()
    assert "speed" in venv.jaxfix("plan", "--installer", "uv", "app").out
    assert venv.bytes() == before


@pytest.mark.parametrize("has_own_folder", [True, False])
def test_the_folder_for_uvs_links_goes_with_the_rest(tmp_path, monkeypatch, has_own_folder):
    monkeypatch.setattr(scratch, "_IN_MEMORY", str(tmp_path))
    monkeypatch.setattr(scratch, "_AMPLE_MEMORY", 0)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "own"))
    if not has_own_folder:
        monkeypatch.delenv("TMPDIR")
    with scratch.Scratch() as temporary:
        folder = Path(temporary.new_folder_for_links())
        assert folder.is_dir() and (folder.parent != tmp_path) == has_own_folder
    assert not folder.exists()


def test_with_uv_too_a_cap_on_python_and_the_systems_packages_count(index, tmp_path):
    bare = Venv(tmp_path / "bare", pip=False)
    wheels.build(index.folder, "capped", "1")
    wheels.build(index.folder, "capped", "2", python="<3.7")
    assert bare.install("capped").json["others"] == {"capped": "1"}
    wheels.build(index.folder, "shared", "2")
    with zipfile.ZipFile(wheels.build(tmp_path, "shared", "1")) as wheel:
        wheel.extractall(tmp_path / "system")
    (bare.site / "system.pth").write_text(str(tmp_path / "system"))
    assert bare.install("shared").json["others"] == {}


def test_a_request_that_cannot_be_met_is_refused_and_changes_nothing(index, app, tmp_path):
    bare = Venv(tmp_path / "bare", pip=False)
    assert "absent" in bare.install("jax", "absent", code=3).err and bare.versions() == {}


def test_the_newest_pip_is_lent_but_the_targets_own_comes_first(tmp_path):
    bundled = tmp_path / "ensurepip" / "_bundled"
    for version in ("9.0", "99.0", "21.1"):
        wheels.build(bundled, "pip", version)
    target = Environment(Platform((3, 13, 0)), {}, stdlib=str(tmp_path))
    versions = [program.version for program in programs.at_hand(target)]
    assert versions[0] == (99, 0) and versions == sorted(versions, reverse=True)
    own = target._replace(dists={"pip": Dist("pip", "22.3", info=str(tmp_path / "pip-22.3.dist-info"))})
    assert next(programs.at_hand(own)).version == (22, 3)


def test_a_slow_resolution_shows_what_it_is_at(monkeypatch, capfd):
    clock = iter(range(0, 100, 2))
    monkeypatch.setattr(console.time, "monotonic", lambda: next(clock))
    shown = console.Console()
    shown.step("Asking pip")
    for name in "abcdef":
        shown.working(f"pip is looking at {name}")
    lines = capfd.readouterr().out.splitlines()
    assert lines == ["Asking pip ...", "  pip is looking at c (6 s)", "  pip is looking at f (12 s)"]


@pytest.mark.parametrize(
    "options, compiled",
    [
        ([], {"a", "b"}),
        (["--no-compile"], set()),
        pytest.param(["--compile"], {"a", "b", "test_a"}, marks=pytest.mark.thorough),
    ],
)
def test_a_large_install_gets_its_bytecode_and_pip_can_remove_it(index, venv, options, compiled):
    if calls.cores() < 2:
        pytest.skip("with one core, pip does it all")
    files = {"big/a.py": "", "big/python2.py": "print 1", "big/tests/test_a.py": "", "big/data": bytes(51 * 10**6)}
    wheels.build(index.folder, "big", "1", files=files)
    wheels.build(index.folder, "small", "1", files={"small/b.py": ""})
    venv.unpack(*(next(index.folder.glob(f"{name}*")) for name in ("jax-0.8", "jaxlib-0.8", "numpy-2", "opt_einsum")))
    before = set(venv.site.iterdir())
    venv.install("jax", "big", "small", *options)
    found = [path for name in ("big", "small") for path in (venv.site / name).rglob("*.pyc")]
    assert {path.name.partition(".")[0] for path in found} == compiled
    venv.pip("uninstall", "-y", "big", "small")
    assert set(venv.site.iterdir()) == {*before, *(venv.site / name for name in RECORDS)}


def test_a_wheel_in_a_folder_is_copied_without_pip(index, tmp_path):
    wheel = wheels.build(tmp_path / "links", "local", "1", ["jax"])
    result = jaxfix("download", "-v", "-d", tmp_path / "out", "-f", wheel.parent, "local")
    copy = tmp_path / "out" / wheel.name
    assert copy.read_bytes() == wheel.read_bytes() and not copy.is_symlink() and "Saved" not in result.text
