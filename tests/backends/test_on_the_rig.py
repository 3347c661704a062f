"""Real XLA on the launching stand-in: machines that are sound and must pass, and faults that lie outside the packages.

Run by `nox -s heavy`. launching_rig.py says what the stand-in can and cannot show.
"""

import os
import shutil
import subprocess

import launching_rig
import pytest
from cuda_rig import failures
from harness import Venv
from test_heavy import uv

from jaxfix.base.text import numbers
from tools import pythons

pytestmark = pytest.mark.heavy
# The newest, the last before NVML was needed, the first that compiles for an absent GPU, and the first CUDA 12 plugin.
RELEASES = {"jax": 13, "jax==0.8.0": 12, "jax==0.4.38": 11, "jax==0.4.23": 11}
KERNEL = "import jax; print(jax.jit(jax.numpy.exp)(jax.numpy.ones(8)).block_until_ready().devices().pop().platform)"


class Node:
    """One environment on the rig."""

    def __init__(self, venv, folder, wanted):
        self.venv, self.wanted, self.jax = venv, wanted, numbers(venv.versions()["jax"])
        self.variables = launching_rig.variables(venv, folder)
        self.variables["PATH"] = os.pathsep.join(f for f in os.get_exec_path() if not os.path.exists(f"{f}/ptxas"))
        self.driver = folder / "driver"

    def jaxfix(self, *arguments, **options):
        return self.venv.jaxfix(*arguments, **{**self.variables, **options})

    def verify(self, *arguments, **options):
        return self.jaxfix("verify", "--json", *arguments, **options).json

    def reinstall(self, *arguments, **options):
        """An install that changes something, so that there is something to undo."""
        uv("pip", "install", "--python", self.venv.python, "opt-einsum==3.3.0")
        flags = ("--installer", "uv", "--json")
        return self.jaxfix("install", self.wanted, "opt-einsum==3.4.0", *flags, *arguments, **options).json

    def launches(self, **variables):
        """Whether plain python compiles a kernel and launches it on the "GPU"."""
        env = {**os.environ, **self.variables, **variables}
        done = subprocess.run([self.venv.python, "-c", KERNEL], env=env, capture_output=True, text=True)
        return done.stdout == "gpu\n"


@pytest.fixture(scope="module", params=RELEASES)
def installed(request, tmp_path_factory):
    if not pythons.find(RELEASES[request.param]):
        pytest.skip(f"needs Python 3.{RELEASES[request.param]}")
    folder = tmp_path_factory.mktemp("rig")
    venv = Venv(folder / "env", pythons.find(RELEASES[request.param]))
    target = ("--driver", "580", "--gpu", "8.0", "--gpu", "7.5", "--libs", "pip", "--legacy-index", "none")
    major = () if request.param == "jax" else ("--gpu", "7.0")
    venv.install(request.param, *target, *major, "--installer", "uv", JAXFIX_CACHE_DIR=str(folder / "cache"))
    yield venv, request.param
    shutil.rmtree(folder)


@pytest.fixture
def node(installed, tmp_path):
    venv, wanted = installed
    yield Node(venv, tmp_path, wanted)
    venv.jaxfix("run", "--forget")


def test_gpus_of_two_capabilities_pass_and_the_user_is_told_how_to_pick(node):
    result = node.reinstall("--require-gpu", RIG_GPUS="80,75,80")["verification"]
    assert result["passed"] and "collective" in [check["name"] for check in result["checks"]]
    assert "CUDA_VISIBLE_DEVICES=0,2 for Stand-in sm_80 or CUDA_VISIBLE_DEVICES=1 for" in result["unproven"]


@pytest.mark.parametrize(
    ("links", "advice"), [("no-p2p", "It passes with `export NCCL_P2P"), ("dead", "does not help")]
)
def test_a_collective_that_hangs_is_no_reason_to_undo_an_install(node, links, advice):
    result = node.reinstall(RIG_GPUS="80,80", RIG_LINKS=links, JAXFIX_CHECK_TIMEOUT="9", code=4)
    assert failures(result["verification"]).keys() == {"collective"} and not result["restored"]
    assert result["error"]["cause"] == "nccl-failure" and advice in result["error"]["remedy"]


def test_mig_instances_get_no_collective_and_a_whole_gpu_beside_them_is_not_hidden(node):
    mixed = {"RIG_GPUS": "80,80,80", "RIG_MIG": "0,1", "RIG_LINKS": "dead"}
    assert "MIG" in node.verify("--require-gpu", **mixed)["unproven"]
    assert node.verify("--require-gpu", CUDA_VISIBLE_DEVICES="2", **mixed)["level"] == "gpu"


def test_a_driver_that_is_slow_to_start_is_waited_for(node):
    result = node.jaxfix("verify", RIG_GPUS=",".join(["80"] * 8), RIG_SECONDS_PER_GPU="1.5")
    assert "Still looking at this machine" in result.text and "Passed at level gpu" in result.text


def test_a_driver_off_the_loaders_path(node):
    gke = {"LD_LIBRARY_PATH": "", "RIG_DRIVER_FOLDER": str(node.driver)}
    result = node.reinstall(code=4, **gke)
    assert "--persist" in result["error"]["remedy"] and "docker" not in str(result) and not result["restored"]
    assert not node.launches(**gke)
    assert node.jaxfix("run", "--", node.venv.python, "-c", KERNEL, **gke).out == "gpu\n"
    assert node.reinstall("--persist", **gke)["verification"]["level"] == "gpu" and node.launches(**gke)


@pytest.mark.parametrize("fault", ["absent", "fails"])
def test_the_releases_that_need_nvml_say_so(node, fault):
    if fault == "absent":
        (node.driver / "libnvidia-ml.so.1").unlink()
    needs_it = node.jax >= (0, 8, 1)
    result = node.verify(RIG_NVML="999", code=4 * needs_it)
    assert ("NVIDIA_DRIVER_CAPABILITIES=compute,utility" in str(result.get("error"))) == needs_it


def test_an_image_may_name_the_gpu_that_it_will_have(node):
    assert node.venv.jaxfix("verify", "--gpu", "a100", "--json", JAX_PLATFORM_NAME="gpu").json["passed"]
    assert node.jaxfix("doctor", "--json", JAX_PLATFORM_NAME="gpu").json["findings"] == []


@pytest.fixture(scope="module")
def shadows(tmp_path_factory):
    """An old nvJitLink, and a ptxas and an nvlink that know no V100, as environment modules would add them."""
    folder = tmp_path_factory.mktemp("shadows")
    uv("pip", "install", "--no-deps", "--target", folder, "nvidia-nvjitlink-cu12==12.1.105", "nvidia-cuda-nvcc")
    return folder / "nvidia/nvjitlink/lib", folder / "nvidia/cu13/bin"


def test_plain_python_compiles_after_persist_and_fails_again_after_forget(node, shadows):
    if node.wanted == "jax":
        pytest.skip("the shadows are of CUDA 12")
    library, ptxas = shadows
    shadowed = {"LD_LIBRARY_PATH": f"{library}:{node.driver}", "PATH": f"{ptxas}:{node.variables['PATH']}"}
    shadowed["RIG_GPUS"] = "70"
    frozen = node.venv.pip("freeze")
    leaves_it_to_the_driver = node.jax < (0, 4, 25)  # a real one would compile the PTX, or refuse it
    assert node.launches(**shadowed) == leaves_it_to_the_driver
    node.jaxfix("run", "--persist", **shadowed)
    assert node.launches(**shadowed) and node.venv.pip("freeze") == frozen
    assert node.jaxfix("doctor", "--json", **shadowed).json["findings"] == []
    node.jaxfix("run", "--forget")
    assert node.launches(**shadowed) == leaves_it_to_the_driver


def test_persist_changes_nothing_on_a_sound_machine(node):
    node.jaxfix("run", "--persist")
    assert node.launches()
    assert node.verify(RIG_GPUS="80,80")["passed"]
