"""`run --persist` and `install --persist`, on stand-ins for JAX and its libraries. test_on_the_rig.py has real ones."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import cuda_rig
import fake_driver
import pytest
import wheels
from sample_scenes import SAMPLES

from jaxfix.environment import persisted
from jaxfix.model.machine import Library, Toolkit
from jaxfix.probes import at_import

pytestmark = pytest.mark.registry
# The loader's answer for a library's bare name, the first ptxas and XLA's flags, once a part of jax is imported.
LOOK = """
import ctypes, json, os, shutil, sys
%s
print(json.dumps([ctypes.CDLL("libnvJitLink.so.12").version(), shutil.which("ptxas"), os.environ.get("XLA_FLAGS")]))
"""


@pytest.fixture
def shadowed(rig, tmp_path):
    old = tmp_path / "old cuda"
    source = "long version(void) { return %d; }"
    fake_driver.compile_library(old / "libnvJitLink.so.12", source % 12010, "-Wl,-soname,libnvJitLink.so.12")
    named = fake_driver.compiled(source % 12090, "-shared", "-fPIC", "-Wl,-soname,libnvJitLink.so.12")
    rig.set_file(cuda_rig.path_of("nvjitlink"), named)
    (old / "ptxas").write_bytes(cuda_rig.ptxas("11.2.152"))
    (old / "ptxas").chmod(0o755)
    (rig.site / "jaxlib/part.py").touch()
    rig.variables["LD_LIBRARY_PATH"] += f":{old}"
    rig.variables["PATH"] += f":{old}"
    return rig


def look(rig, code="import jaxlib.part", **variables):
    env = {**os.environ, **rig.variables, **variables}
    done = subprocess.run([rig.venv.python, "-c", LOOK % code], env=env, capture_output=True, text=True)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return json.loads(done.stdout)


def test_it_corrects_what_run_does_and_leaves_no_trace_when_forgotten(shadowed):
    rig = shadowed
    before, frozen, uncorrected = rig.venv.bytes(), rig.venv.pip("freeze"), look(rig)
    assert uncorrected[0] == 12010
    variables = rig.jaxfix("run", "--print", "--json").json["variables"]
    files = rig.jaxfix("run", "--persist", "--json").json["files"]
    assert len(files) == 2 and rig.venv.pip("freeze") == frozen
    assert look(rig, PYTHONDONTWRITEBYTECODE="") == [
        12090,
        f"{rig.site}/nvidia/cuda_nvcc/bin/ptxas",
        variables["XLA_FLAGS"],
    ]
    rig.jaxfix("run", "--forget")
    assert look(rig) == uncorrected
    assert {
        path for path in set(rig.venv.bytes()) - set(before) if "jaxfix" in str(path).rpartition("site-packages")[2]
    } == set()
    assert "Nothing was persisted" in rig.jaxfix("run", "--forget").text


def test_a_program_that_does_not_import_jax_is_left_alone(shadowed):
    uncorrected = look(shadowed)
    shadowed.jaxfix("run", "--persist")
    asks = "import importlib.util; assert importlib.util.find_spec('jax'); assert '_jaxfix_persist' not in sys.modules"
    assert look(shadowed, asks) == uncorrected


def test_it_costs_other_programs_under_a_millisecond(rig):
    rig.jaxfix("run", "--persist")
    timed = (
        "import site, sys, timeit; print(min(timeit.repeat(lambda: site.addpackage(*sys.argv[1:], set()), number=1)))"
    )
    assert float(rig.venv.run("-c", timed, rig.site, "jaxfix-persist.pth")) < 0.001


def test_it_follows_what_plain_pip_does_later(shadowed):
    rig = shadowed
    rig.jaxfix("run", "--persist")
    rig.venv.pip("uninstall", "-y", "nvidia-cuda-nvcc-cu12")
    assert look(rig)[::2] == [12090, None]
    rig.venv.pip("uninstall", "-y", "jax-cuda12-plugin")
    assert look(rig)[0] == 12010


def test_a_fault_in_it_does_not_stop_the_import(shadowed):
    shadowed.jaxfix("run", "--persist")
    module = Path(persisted.paths(str(shadowed.site))[0])
    module.write_text(module.read_text().replace("'toolkit'", "'damaged'"))
    done = subprocess.run([shadowed.venv.python, "-c", "import jaxlib.part"], capture_output=True, text=True)
    assert done.returncode == 0 and "jaxfix run --forget" in done.stderr


def test_an_install_does_it_only_when_asked(rig):
    rig.install("--cuda", "12")
    assert not persisted.is_in(str(rig.site))
    rig.install("--cuda", "12", "--persist", "--dry-run")
    assert not persisted.is_in(str(rig.site))
    assert not rig.install("--cuda", "12", "--persist")["verification"]["remembered"]
    assert persisted.is_in(str(rig.site))
    assert rig.jaxfix("run", "--", rig.venv.python, "-c", "print(1)", JAXFIX_PERSIST="1").out == "1\n"


@pytest.mark.parametrize("was_there", [False, True])
def test_an_install_that_is_undone_leaves_the_pair_as_it_was(rig, was_there):
    rig.plug_in("8.0")
    rig.publish("0.8.1")
    if was_there:
        persisted.write(str(rig.site), Toolkit("/earlier", "11.8"))
    before = rig.venv.bytes()
    result = rig.install("jax==0.8.1", "--persist", code=4, FAKE_RUN_ERROR="something new", PYTHONDONTWRITEBYTECODE="1")
    assert result["restored"] and rig.venv.bytes() == before


def test_a_toolkits_paths_stay_text(shadowed, tmp_path):
    rig, root = shadowed, tmp_path / 'it\'s "a" kit\n\\é'
    (root / "bin").mkdir(parents=True)
    shutil.copy(rig.site / "nvidia/cuda_nvcc/bin/ptxas", root / "bin")
    rig.venv.pip("uninstall", "-y", "nvidia-cuda-nvcc-cu12", "nvidia-cublas-cu12", "nvidia-cudnn-cu12")
    for cuda, is_used in (("11.8", False), ("12.9", True)):
        kit = Toolkit(str(root), cuda, "9.10.2", "12.9.86", libraries=(Library("ptxas", f"{root}/bin/ptxas"),))
        persisted.write(str(rig.site), kit)
        assert (look(rig)[1] == f"{root}/bin/ptxas") == is_used

    # The toolkit is remembered with no variable to show where it is, for as long as its files are there.
    assert "No CUDA 12" not in rig.jaxfix("run", "--persist").text and look(rig)[1] == f"{root}/bin/ptxas"
    assert rig.install("--cuda", "12", "--dry-run")["libs"] == "local"
    shutil.rmtree(root)
    assert "No CUDA 12 was found" in rig.jaxfix("run", "--persist").text


def test_a_program_that_is_running_survives_forget(shadowed):
    shadowed.jaxfix("run", "--persist")
    removes = f"[os.unlink(path) for path in {persisted.paths(str(shadowed.site))!r}]; import jaxlib.part"
    assert look(shadowed, removes)[0] == 12010


@pytest.mark.parametrize(
    ("variables", "version"),
    [
        ({"JAX_PLATFORMS": "cpu"}, 12010),
        ({"JAXFIX_CORRECTIONS": "off"}, 12010),
        ({"JAX_PLATFORMS": "cpu", "JAXFIX_CORRECTIONS": "on"}, 12090),
    ],
)
def test_one_program_can_do_without_it(shadowed, variables, version):
    shadowed.jaxfix("run", "--persist")
    assert look(shadowed, **variables)[0] == version


def test_it_loads_only_what_has_a_rival_and_leaves_a_file_of_flags_alone(shadowed):
    shadowed.jaxfix("run", "--persist")
    code = (
        "import jaxlib.part; maps = open('/proc/self/maps').read(); assert 'nvJitLink' in maps and 'nccl' not in maps"
    )
    assert look(shadowed, code, XLA_FLAGS="/etc/flags.txt")[2] == "/etc/flags.txt"


def test_the_stored_pair_of_format_1_works_and_is_forgotten(shadowed):
    for path in persisted.paths(str(shadowed.site)):
        shutil.copy(SAMPLES / "persisted" / f"{os.path.basename(path)}.txt", path)
    assert look(shadowed)[0] == 12090
    assert "no longer" in shadowed.jaxfix("run", "--forget").text and look(shadowed)[0] == 12010


@pytest.mark.parametrize(
    "words",
    [("--persist", "--forget"), ("--persist", "--", "true"), ("--forget", "--print"), (), ("--persist", "--dry-run")],
)
def test_run_takes_one_job(venv, words):
    venv.jaxfix("run", *words, code=2)
    assert not persisted.is_in(str(venv.site))


def test_each_library_loads_after_those_that_it_links(tmp_path):
    names = ["libcudnn.so.8", "libcusolver.so.11", "libcusparse.so.11", "libcublas.so.11", "libcublasLt.so.11"]
    for name in (*names, "libcudnn_ops_infer.so.8", "libcudnn_cnn_infer.so.8", "libcurand.so.10"):
        (tmp_path / name).touch()
    found = at_import.in_load_order([str(tmp_path / name) for name in (*names, "libcurand.so.10")])
    assert [os.path.basename(path)[3:].partition(".")[0] for path in found] == [
        "cublasLt", "cublas", "cusparse", "cusolver", "cudnn", "cudnn_ops_infer", "cudnn_cnn_infer",
    ]  # fmt: skip


def test_the_major_and_its_wheels_are_read_from_the_records(tmp_path):
    assert at_import.cuda_major(["jax_cuda12_plugin-1.dist-info", "jax_cuda13_plugin-1.dist-info"]) == 13
    assert at_import.cuda_major(["jax_cuda12_plugin-1.dist-info", "jaxlib-0.3.25+cuda11.cudnn82.dist-info"]) == 11
    listed = {"nvidia_cublas-13.1": "cu13/lib/a", "nvidia_cudnn_cu13-9": "cudnn/lib/b", "nvidia_nccl_cu12-2": "nccl/c"}
    for name, path in listed.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "RECORD").write_text(f"nvidia/{path},,\n")
    assert [path[-1] for path in at_import.wheel_files(str(tmp_path), list(listed), 13)] == ["a", "b"]


@pytest.mark.parametrize(("jaxlib", "own", "links"), [((0, 4, 23), False, False), ((0, 4, 23), True, True), ((0, 4, 25), False, True)])  # fmt: skip
def test_an_old_xla_is_kept_from_another_toolkits_nvlink(tmp_path, jaxlib, own, links):
    for path in ("own/nvvm/libdevice/libdevice.10.bc", "own/bin/nvlink" if own else "own/bin/ptxas", "other/nvlink"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    changed = at_import.ptxas_variables(f"{tmp_path}/own/bin/ptxas", jaxlib, {"PATH": f"{tmp_path}/other"})
    assert ("parallelism=1" not in changed["XLA_FLAGS"]) == links
    assert at_import.ptxas_variables(f"{tmp_path}/own/bin/ptxas", jaxlib, changed) == changed


def test_local_libraries_that_fail_the_test_give_way_to_pips(rig, on):
    """The machine file promises a toolkit, and nothing loads."""
    rig.venv.pip("uninstall", "-y", *(name for name in rig.venv.versions() if name.startswith(("nvidia", "jax"))))
    wheels.build(rig.wheels, "scipy", "1.14.1", files={})
    on("575.57", "8.0", toolkits=[{"root": "/nowhere/cuda", "cuda": "12.9", "cudnn": "9.10.2"}])
    assert rig.install("--libs", "local", code=4)["libs"] == "local"
    result = rig.install()
    assert (result["libs"], result["verification"]["level"]) == ("pip", "compile")
    assert "Trying again with pip's libraries" in " ".join(result["warnings"])
