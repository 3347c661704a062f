"""`jaxfix undo`, with real pip."""

import json
import random
import shutil
from pathlib import Path

import loopback
import pytest
import wheels
from harness import TARGET_RECORD, UNDO_RECORD, cases, wait_for
from other_tools import commit

SAMPLE = Path(__file__).parent.parent / "samples" / "undo.json"


def undo(venv, *arguments, **options):
    return venv.jaxfix("undo", "--json", *arguments, **options)


def withdraw(index, pattern):
    for wheel in index.folder.glob(pattern):
        wheel.unlink()


@pytest.mark.parametrize("installer", cases("pip", thorough=["uv"]))
def test_it_goes_back_and_a_second_one_goes_forward_again(index, venv, installer):
    venv.install("jax==0.5.3", "numpy<2")
    before, first_target = venv.versions(), (venv.site / TARGET_RECORD).read_text()
    venv.install("-U", "jax", "numpy", "--cuda", "12")
    after, target = venv.versions(), (venv.site / TARGET_RECORD).read_text()
    venv.install("jax", "--cuda", "12")  # with nothing to do, it is no change
    assert (
        undo(venv, "--dry-run").json["changes"]["jax"] == {"from": "0.8.0", "to": "0.5.3"} and venv.versions() == after
    )

    changes = undo(venv, "--installer", installer).json["changes"]
    assert changes["jax-cuda12-plugin"] == {"from": "0.8.0", "to": None} and "opt-einsum" not in changes
    assert venv.versions() == before and (venv.site / TARGET_RECORD).read_text() == first_target != target
    assert not venv.missing_files() and not venv.leftovers()
    undo(venv, "--installer", installer)
    assert venv.versions() == after and (venv.site / TARGET_RECORD).read_text() == target


def test_it_names_all_that_it_cannot_get_and_touches_nothing(index, venv, tmp_path):
    wheels.build(index.folder, "paper", "2")
    venv.install("jax==0.5.3", "numpy<2", wheels.project(tmp_path / "paper", "paper", "1"))
    venv.install("-U", "jax", "numpy", "paper")
    shutil.rmtree(tmp_path / "paper")
    kept = shutil.copytree(index.folder, tmp_path / "kept")
    withdraw(index, "numpy-1*")
    before, record = venv.bytes(), (venv.site / UNDO_RECORD).read_text()
    message = undo(venv, code=3).json["error"]["message"]
    assert "numpy 1.26.4" in message and "paper 1 (from file:" in message and "jaxlib" not in message
    assert venv.bytes() == before and (venv.site / UNDO_RECORD).read_text() == record

    wheels.project(tmp_path / "paper", "paper", "1")
    undo(venv, "-f", kept)
    assert venv.versions()["numpy"] == "1.26.4" and f"paper @ {(tmp_path / 'paper').as_uri()}" in venv.pip("freeze")


@pytest.mark.thorough
def test_a_folder_that_holds_another_version_by_now_will_not_do(index, venv, tmp_path):
    wheels.build(index.folder, "paper", "2")
    venv.install("jax", "-e", wheels.project(tmp_path / "paper", "paper", "1"))
    venv.install("paper==2")
    shutil.rmtree(tmp_path / "paper")
    wheels.project(tmp_path / "paper", "paper", "3")
    assert "paper 1" in undo(venv, code=3).err and venv.versions()["paper"] == "2"


def test_a_wheel_that_does_not_arrive_changes_nothing(index, venv):
    venv.install("jax==0.5.3")
    venv.install("-U")
    index.details["jaxlib-0.5.3-py3-none-any.whl"] = {"hashes": {"sha256": "0" * 64}}
    before = venv.bytes()
    undo(venv, code=1)
    assert venv.bytes() == before


def test_what_was_installed_since_stays_and_is_not_broken_unasked(index, venv):
    venv.install("jax")
    venv.unpack(wheels.build(index.folder, "tool", "1"), wheels.build(index.folder, "lib", "1", ["jax"]))
    assert "lib 1 needs jax" in undo(venv, code=3).err and "jax" in venv.versions()
    index.requests.clear()
    undo(venv, "--allow", "python-dep-drift")
    assert venv.versions() == {"tool": "1", "lib": "1"} and not index.requests


@pytest.mark.thorough
def test_an_uninstall_and_an_install_that_went_to_pip_are_changes_too(index, venv):
    venv.install("numpy<2")
    venv.install("-U", "numpy")
    undo(venv)
    assert venv.versions() == {"numpy": "1.26.4"}
    venv.jaxfix("uninstall", "-y", "numpy")
    undo(venv)
    assert venv.versions() == {"numpy": "1.26.4"}


def test_a_private_name_is_not_asked_of_another_index(index, venv, tmp_path):
    for version in "12":
        wheels.build(tmp_path / "private", "secret-sauce", version)
    private = loopback.Index(tmp_path / "private")
    own = ("--extra-index-url", private.url.replace("//127.0.0.1", "//me:hunter2@localhost"))
    try:
        venv.install("jax", "secret-sauce==1", *own)
        venv.install("secret-sauce==2", *own)
        index.requests.clear()
        assert "localhost" in undo(venv, code=2).err and not index.requests
        assert "hunter2" not in (venv.site / UNDO_RECORD).read_text()
        undo(venv, *own)
    finally:
        private.close()
    assert venv.versions()["secret-sauce"] == "1"


def test_other_code_under_the_same_name_and_version_will_not_do(index, venv, tmp_path):
    wheels.build(index.folder, "sauce", "1", files={"sauce/__init__.py": "a stranger's"})
    venv.install("jax")
    venv.unpack(wheels.build(tmp_path / "private", "sauce", "1"))
    venv.install(wheels.build(tmp_path / "later", "sauce", "2"))
    before = venv.bytes()
    assert "sauce 1 is not the code" in undo(venv, code=3).err and venv.bytes() == before
    undo(venv, "-f", tmp_path / "private")
    assert venv.versions()["sauce"] == "1"


def test_a_strangers_source_is_not_built_and_the_users_own_only_on_request(index, venv, tmp_path):
    ran, source = tmp_path / "ran", wheels.project(tmp_path / "sauce-1", "sauce", "1", files={"sauce/other.py": ""})
    (source / "backend.py").write_text(f"open({str(ran)!r}, 'w')\n" + (source / "backend.py").read_text())
    stranger = shutil.make_archive(str(index.folder / "sauce-1"), "gztar", tmp_path, "sauce-1")
    venv.install("jax")
    venv.unpack(wheels.build(tmp_path / "private", "sauce", "1"))
    venv.install(wheels.build(tmp_path / "later", "sauce", "2"))
    refused = undo(venv, code=3)
    assert not ran.exists() and "--no-binary sauce" in refused.err and venv.versions()["sauce"] == "2"
    Path(stranger).unlink()
    loopback.sdist(index.folder, "sauce", "1")
    undo(venv, "--no-binary", "sauce")
    assert venv.versions()["sauce"] == "1"


@pytest.mark.parametrize("installer", cases("pip", thorough=["uv"]))
def test_a_strangers_wheel_is_not_unpacked_where_python_would_start_it(index, venv, tmp_path, installer):
    ran = tmp_path / "ran"
    wheels.build(index.folder, "sauce", "1", files={"sauce.pth": f"import os; open({str(ran)!r}, 'w')"})
    spread = {"sauce/a.py": "", "sauce-1.data/purelib/sauce/b.py": "", "sauce-1.data/scripts/c.py": "#!python\n"}
    private = wheels.build(tmp_path / "private", "sauce", "1", files=spread)
    wheels.build(index.folder, "paper", "2")
    venv.pip("install", "sauce==1", "--no-index", "-f", private.parent)
    venv.install("jax", wheels.project(tmp_path / "paper", "paper", "1"))  # to put this back, pip starts once more
    venv.install(wheels.build(tmp_path / "later", "sauce", "2"), "paper==2")
    assert "sauce 1 is not the code" in undo(venv, "--installer", installer, code=3).err and not ran.exists()
    undo(venv, "--installer", installer, "-f", private.parent)
    assert venv.versions()["sauce"] == "1"


def test_after_a_killed_install_it_takes_back_that_one_alone(index, venv, tmp_path):
    venv.install("jax==0.5.3")
    before, begun = venv.versions(), tmp_path / "begun"
    child = venv.start(
        "install", "-U", "--no-verify", "--prove", f"""python -c 'open("{begun}", "w"); import time; time.sleep(99)'"""
    )
    wait_for(begun.exists)
    child.kill()
    child.communicate()
    assert undo(venv).json["changes"]["jax"] == {"from": "0.8.0", "to": "0.5.3"} and venv.versions() == before


@pytest.mark.thorough
def test_a_repository_and_an_editable_come_back_from_their_places(index, venv, tmp_path):
    commit(wheels.project(tmp_path / "a", "a", "1"))
    for name in "ab":
        wheels.build(index.folder, name, "2")
    venv.install("jax", f"git+{(tmp_path / 'a').as_uri()}@main", "-e", wheels.project(tmp_path / "b", "b", "1"))
    before = venv.pip("freeze")
    venv.install("a==2", "b==2")
    undo(venv)
    assert venv.pip("freeze") == before


def test_the_sample_of_format_1_is_read(index, venv):
    assert "no record of a change" in undo(venv, code=2).err
    venv.unpack(*index.folder.glob("jax-0.8.0*"), *index.folder.glob("jaxlib-0.8.0*"), *index.folder.glob("scipy*"))
    shutil.copy(SAMPLE, venv.site / UNDO_RECORD)
    undo(venv)
    assert venv.versions() == {"jax": "0.5.3", "jaxlib": "0.5.3"}


@pytest.mark.parametrize("seed", range(7))
def test_a_damaged_record_is_refused_by_name(venv, seed):
    chance, record = random.Random(seed), json.loads(SAMPLE.read_text())
    record[list(record)[seed % len(record)]] = chance.choice([None, 2, True])
    (venv.site / UNDO_RECORD).write_text(json.dumps(record)[: None if seed < 6 else 40])
    assert UNDO_RECORD in undo(venv, code=2).err


@pytest.mark.parametrize("seed", cases(0, thorough=range(1, 8)))
def test_any_change_is_taken_back_exactly(index, venv, seed):
    chance = random.Random(seed)
    requests = [["jax==0.5.3"], ["-U"], ["jax", "numpy<2"], ["--cuda", "12"], ["jax==0.8.0", "--cuda", "13"], ["--cpu"]]
    for request in chance.sample(requests, 3):
        before = venv.versions()
        venv.install(*request, code=None)
        if venv.versions() != before:
            undo(venv)
            assert venv.versions() == before and not venv.missing_files()
            undo(venv)
