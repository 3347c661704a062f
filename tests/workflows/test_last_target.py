"""An environment keeps its target, for the commands that declare none and see no GPU. The driver is a stand-in."""

import json
import os
import platform
import shutil

import fake_driver
import pytest
import wheels
from cuda_rig import failures
from harness import TARGET_RECORD, machine
from sample_scenes import SAMPLES

LINE = "the environment's last target"


@pytest.fixture
def login_node(index, tmp_path, monkeypatch):
    """jax 0.8.0 needs glibc 2.28 here, and `newlib` needs that jax."""
    monkeypatch.delenv("JAXFIX_MACHINE")
    (index.folder / "jaxlib-0.8.0-py3-none-any.whl").unlink()
    wheels.build(index.folder, "jaxlib", "0.8.0", ["numpy"], tag=f"py3-none-manylinux_2_28_{platform.machine()}")
    wheels.build(index.folder, "newlib", "1", ["jax>=0.8"])
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "sbatch").touch(mode=0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(fake_driver.build(tmp_path / "driver", nvml=True)))
    for name, value in {"FAKE_GPUS": "", "FAKE_INIT": "100", "FAKE_NVML_INIT": "9"}.items():
        monkeypatch.setenv(name, value)
    return index


VOLTA_NODE = {"FAKE_GPUS": "70", "FAKE_DRIVER": "580.65", "FAKE_CUDA": "13000", "FAKE_INIT": "0", "FAKE_NVML_INIT": "0"}


def described(path, *facts, **more):
    path.write_text(json.dumps(machine(*facts, **more)))
    return path


def planned(venv, *arguments, **options):
    chosen = venv.jaxfix("plan", "--json", *arguments, **options).json
    return chosen["backend"], chosen["pins"]["jax"]


def test_a_machine_file_holds_for_later_commands_even_once_it_is_gone(login_node, venv, tmp_path):
    node = described(tmp_path / "node.json", "570.86", "8.0", glibc="2.17")
    assert LINE not in venv.install("--machine", node).text
    node.unlink()
    result = venv.install("-U")
    assert venv.versions()["jax"] == "0.5.3" and result.text.count("glibc 2.17.") == 2  # in words and in JSON
    assert len([line for line in result.err.splitlines() if LINE in line]) == 1
    assert "newlib 1 needs jax>=0.8" in venv.install("newlib", code=3).err
    assert "jax==0.5.3" in venv.jaxfix("requirements").out


def test_options_hold_until_a_new_declaration_replaces_them(login_node, venv):
    venv.install("--gpu", "v100", "--driver", "580")
    assert planned(venv, "-U", "jax", "nvidia-cudnn-cu12") == ("cuda12", "0.8.0")
    venv.install("-U", "--upgrade-strategy", "eager")
    assert venv.versions()["nvidia-cudnn-cu12"] == "9.10.2.21"  # the last for a Volta
    assert planned(venv, "--gpu", "a100", "--driver", "580", "jax[cuda13]") == ("cuda13", "0.8.0")
    assert "--gpu v100 --driver 580" in venv.jaxfix("plan").out  # a plan replaces nothing
    assert "takes the place of the environment's last one: --gpu v100" in venv.install("--cpu").err
    assert planned(venv, "-U") == ("cpu", "0.8.0") and "v100" not in (venv.site / TARGET_RECORD).read_text()


def test_an_install_that_is_refused_or_undone_keeps_the_earlier_target(login_node, venv):
    venv.install("--gpu", "a100", "--driver", "525")
    venv.install("--gpu", "a100", "--driver", "390", code=3)
    assert venv.jaxfix("install", "--json", "--cpu", code=4).json["restored"]  # tiny wheels cannot pass
    assert "--driver 525" in venv.jaxfix("plan").out
    assert "may fail on drivers 525" in venv.jaxfix("plan", "newlib").text


def test_a_requirement_replaces_only_what_it_contradicts(login_node, venv):
    venv.install("--cuda", "12", "--driver", "570")
    assert venv.install("jax[cuda13]", code=3).cause == "driver-too-old"
    venv.install("jax[cpu]")
    assert planned(venv) == ("cpu", "0.8.0")
    wheels.build(login_node.folder, "trainer", "1", ["jax[cuda12]"])
    assert planned(venv, "trainer")[0] == "cuda12"


def test_the_gpu_node_of_an_install_is_kept_too_and_a_gpu_in_sight_counts_first(login_node, venv):
    venv.install(**VOLTA_NODE)
    assert venv.install("jax[cuda13]", code=3).cause == "gpu-too-old"
    venv.install("--gpu", "a100", "--driver", "580")
    assert LINE not in venv.install(**VOLTA_NODE).text
    assert "--gpu a100" in venv.jaxfix("plan").out


def test_an_install_without_jax_is_for_the_target_too(login_node, venv, tmp_path):
    for version, glibc in (("1", 17), ("2", 28)):
        wheels.build(login_node.folder, "fast", version, tag=f"py3-none-manylinux_2_{glibc}_{platform.machine()}")
    venv.install("--machine", described(tmp_path / "node.json", glibc="2.17"), "fast")
    venv.install("-U", "fast")
    assert venv.versions() == {"fast": "1"}


@pytest.mark.parametrize(
    "text", ["", "[]", '{"format": 2, "machines": []}', '{"machines": [], "options": {"driver": ["new"]}}']
)
def test_a_damaged_record_is_an_error_with_a_way_forward(login_node, venv, text):
    (venv.site / TARGET_RECORD).write_text(text)
    assert TARGET_RECORD in venv.install(code=2).json["error"]["message"]
    assert planned(venv, "--cuda", "12") == ("cuda12", "0.8.0")


def test_format_1(login_node, venv):
    shutil.copy(SAMPLES / "target.json", venv.site / TARGET_RECORD)
    result = venv.jaxfix("plan", "--json")
    assert (result.json["backend"], result.json["pins"]["jax"]) == ("cuda12", "0.5.3")
    assert "capability 7.0, driver 580.65, glibc 2.17; --cuda 12" in result.err


@pytest.mark.registry
def test_verify_and_doctor_test_for_the_last_target(rig):
    assert rig.verify()["level"] == "load"
    rig.install("--gpu", "a100")
    assert rig.verify()["level"] == "compile" and LINE in rig.jaxfix("doctor").out
    rig.set_ptxas("10.2.89")
    assert "capability 8.0" in failures(rig.verify(code=4))["ptxas"]


@pytest.mark.registry
def test_the_last_target_does_not_hide_a_broken_driver(rig):
    rig.install("--gpu", "a100")
    rig.plug_in("8.0")
    assert rig.jaxfix("doctor", "--json", code=4, FAKE_INIT="803").cause == "driver-library-mismatch"
    assert rig.verify(code=4, FAKE_INIT="803")["level"] == "gpu"
    assert "cannot use this machine's GPU yet" in " ".join(rig.install(FAKE_INIT="803")["warnings"])
    rig.install("--cuda", "12")  # which keeps this machine
    assert "cannot use this machine's GPU yet" in " ".join(rig.install(FAKE_INIT="803")["warnings"])


@pytest.mark.registry
def test_allow_lifts_an_old_driver_and_the_check_of_ptxas_that_follows_from_it(rig):
    target = ("--gpu", "a100", "--driver", "470", "jax[cuda12]==0.8.0")
    assert rig.install(*target, code=3)["error"]["cause"] == "driver-too-old"
    assert rig.install(*target, "--allow", "driver-too-old")["verification"]["passed"]
    assert rig.install()["install"] == [] and rig.verify()["passed"]  # the waiver stays with the target


def test_another_vendors_build_that_an_extra_asked_for_does_not_give_way_later(login_node, venv):
    wheels.build(login_node.folder, "jax", "0.8.0", ["jaxlib==0.8.0", 'libtpu==0.0.24.*; extra == "tpu"'])
    wheels.build(login_node.folder, "libtpu", "0.0.24")
    wheels.build(login_node.folder, "requests", "2")
    assert venv.install("jax[tpu]").json["backend"] == "tpu"
    assert "jax[tpu]" in venv.install("jax==0.5.3", code=3).err
    venv.install("jax[cpu]==0.5.3")
    assert planned(venv) == ("cpu", "0.5.3")
