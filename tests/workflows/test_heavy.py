"""Real CUDA wheels, by the gigabyte, on a machine with no GPU. Run by `nox -s heavy`."""

import os
import shutil
import subprocess
import sys

import fake_driver
import pytest
import wheels
from harness import Venv, jaxfix
from notebook import notebook_fixture  # noqa: F401
from test_as_typed import words_in_a_shell

from jaxfix.pip.programs import find_uv
from tools import pythons

pytestmark = pytest.mark.heavy
V100 = ("--cuda", "12", "--gpu", "v100")


def uv(*arguments):
    subprocess.run([find_uv(), "--quiet", "--no-python-downloads", *map(str, arguments)], check=True)


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Environments for a Python. What is not under test is installed by uv, which links from its cache."""
    monkeypatch.setenv("JAXFIX_INSTALLER", "uv")
    # No ptxas but the one a test puts there, and a test's own view of the wheels.
    monkeypatch.setenv("PATH", os.pathsep.join(f for f in os.get_exec_path() if not os.path.exists(f"{f}/ptxas")))

    def make(minor, *requirements):
        if not pythons.find(minor):
            pytest.skip(f"needs Python 3.{minor}")
        venv = Venv(tmp_path / f"env{len(list(tmp_path.glob('env*')))}", pythons.find(minor))
        venv.add = lambda *more: uv("pip", "install", "--python", venv.python, *more)
        if requirements:
            venv.add(*requirements)
        return venv

    yield make
    shutil.rmtree(tmp_path)


@pytest.fixture
def unpacked(tmp_path):
    def unpack(requirement, inside):
        uv("pip", "install", "--no-deps", "--target", tmp_path / requirement, requirement)
        return str(tmp_path / requirement / "nvidia" / inside)

    return unpack


def diagnose_and_mend(venv, cause, *target, **variables):
    """Doctor names the cause first, and the first command of its remedy mends it."""
    finding = venv.jaxfix("doctor", "--json", *target, code=4, **variables).json["findings"][0]
    assert finding["cause"] == cause, finding
    words = words_in_a_shell(finding["remedy"].split("`")[1])[1:]
    if words[0] == "install":
        jaxfix(*words, "--no-verify", **variables)
    doctor = ["doctor", "--python", venv.python, *target]
    if words[0] == "run" or "ptxas" in finding["remedy"]:
        doctor = ["run", "--python", venv.python, "--", sys.executable, "-m", "jaxfix", *doctor]
    jaxfix(*doctor, **variables)


def test_a_v100_from_a_machine_without_one(fresh):
    venv = fresh(12)
    assert venv.jaxfix("install", *V100, "--json", "--installer", "pip").json["verification"]["level"] == "compile"
    (venv.site / "nvidia/cudnn/lib/libcudnn.so.9").unlink()
    assert venv.jaxfix("verify", "--json", code=4).cause == "cudnn-mismatch"
    venv.jaxfix("install", *V100, "--installer", "pip")
    venv.add("--no-deps", "nvidia-cudnn-cu12==9.29.*")
    assert venv.jaxfix("verify", "--gpu", "v100", "--json", code=4).cause == "gpu-too-old"
    assert venv.jaxfix("install", *V100, "--json", "--installer", "pip").json["verification"]["passed"]


@pytest.mark.parametrize("requirement", ["jax", "jax==0.6.2"])
def test_a_driver_that_computes_nothing_fails_the_smoke_test(fresh, tmp_path, requirement):
    driver = {"LD_LIBRARY_PATH": str(fake_driver.build(tmp_path / "driver")), "FAKE_CUDA": "12040", "FAKE_GPUS": "70"}
    result = fresh(12).jaxfix("install", requirement, "--json", code=4, **driver).json
    checks = {check["name"]: check["passed"] for check in result["verification"]["checks"]}
    assert (
        result["verification"]["level"] == "gpu"
        and result["pins"]["nvidia-cudnn-cu12"] == "9.10.2.21"
        and checks["load cudnn"]
    )


def test_beside_torch(fresh, on):
    on("580.95", "9.0")
    venv = fresh(11, "torch==2.5.1")
    before = venv.versions()
    plan = venv.jaxfix("install", "--json", "--installer", "pip").json
    assert (plan["pins"]["jax"], plan["backend"]) == ("0.5.3", "cuda12")
    assert before.items() <= venv.versions().items() and "No broken" in venv.pip("check")
    assert venv.run("-c", "import torch, jax; print(torch.ones(2).sum().item())") == "2.0\n"
    assert "torch 2.5.1" in venv.install("jax>=0.6", code=3).json["error"]["message"]


def test_both_plugins_and_both_nccls(fresh):
    venv = fresh(12, "jax[cuda12]")
    venv.add("jax[cuda13]")
    assert venv.jaxfix("doctor", "--json", code=4).cause == "dual-cuda-plugins"
    venv.jaxfix("install", "--installer", "pip")
    assert len([name for name in venv.versions() if "plugin" in name or "nccl" in name]) == 2
    assert not venv.missing_files()
    venv.jaxfix("doctor")


def test_flax_and_optax_for_cuda_11(fresh, on):
    on("470.82", "7.0")
    venv = fresh(11)
    assert venv.jaxfix("install", "flax", "optax", "--no-verify", "--json").json["pins"]["jax"] == "0.4.25"
    assert "No broken" in venv.pip("check")
    assert (
        venv.run("-c", "import flax.linen, flax.training.checkpoints, optax, jax; print(jax.__version__)") == "0.4.25\n"
    )


def test_a_cuda_13_ptxas_on_path(fresh, unpacked):
    path = {"PATH": unpacked("nvidia-cuda-nvcc", "cu13/bin") + os.pathsep + os.environ["PATH"]}
    venv = fresh(11)
    result = venv.jaxfix("install", "jax==0.4.38", *V100, "--json", code=4, **path).json
    assert result["error"]["cause"] == "ptxas-old-or-missing" and "jaxfix run" in result["warnings"][0]
    venv.jaxfix("verify", "--gpu", "v100", code=4, **path)
    assert (
        "level compile"
        in venv.jaxfix(
            "run", "--", sys.executable, "-m", "jaxfix", "verify", "--python", venv.python, "--gpu", "v100", **path
        ).out
    )
    diagnose_and_mend(venv, "ptxas-old-or-missing", "--gpu", "v100", **path)


def test_doctor_on_a_stack_broken_in_four_ways(fresh, unpacked):
    venv = fresh(11, "jax[cuda12]==0.6.2")
    venv.add("--no-deps", "jaxlib==0.5.3")
    diagnose_and_mend(venv, "version-skew")
    venv.add("--no-deps", "jax-cuda12-plugin==0.6.0", "jax-cuda12-pjrt==0.6.0")
    diagnose_and_mend(venv, "version-skew")
    (venv.site / "nvidia/nccl/lib/libnccl.so.2").unlink()
    diagnose_and_mend(venv, "nvidia-wheel-file-collision")
    diagnose_and_mend(
        venv, "system-libs-shadow-pip", LD_LIBRARY_PATH=unpacked("nvidia-nvjitlink-cu12==12.1.105", "nvjitlink/lib")
    )


def test_doctor_on_old_releases_with_new_dependencies(fresh):
    diagnose_and_mend(fresh(11, "jax==0.4.23", "jaxlib==0.4.23"), "python-dep-drift")
    diagnose_and_mend(fresh(11, "jax[cuda12]==0.4.25", "numpy<2"), "cudnn-mismatch")


@pytest.mark.parametrize(
    "target, glibc", [(("--cuda", "13"), "2.36"), (("--cuda", "12"), "2.17"), (("--cpu",), "2.36")]
)
def test_generated_files_need_nothing_added(fresh, on, tmp_path, target, glibc):
    on(glibc=glibc)
    file = tmp_path / "requirements.txt"
    plan = jaxfix("requirements", *target, "--python-version", "3.12", "--generate-hashes", "-o", file, "--json").json
    by_pip, by_uv = fresh(12), fresh(12, "-r", file)
    by_pip.pip("install", "--no-cache-dir", "--no-compile", "--require-hashes", "-r", file)
    assert by_pip.versions() == by_uv.versions() == {**plan["pins"], **plan["others"]}
    by_pip.jaxfix("verify")


def test_a_download_folder_needs_no_index(fresh, tmp_path):
    venv = fresh(12)
    jaxfix("download", "-d", tmp_path / "wheels", *V100, "--python-version", "3.12", "--no-cache-dir")
    nowhere = {"PIP_INDEX_URL": (tmp_path / "none").as_uri(), "PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": ""}
    result = venv.jaxfix(
        "install", "--offline", "-f", tmp_path / "wheels", *V100, "--json", "--installer", "pip", **nowhere
    )
    assert result.json["verification"]["level"] == "compile"


def test_with_persist_an_old_jaxlib_finds_pips_cuda_11_libraries_by_name(fresh, tmp_path):
    """The libraries are real. jax and jaxlib are not, since no such build can be had here."""
    page = tmp_path / "page"
    wheels.build(
        page, "jaxlib", "0.3.25+cuda11.cudnn82", ["numpy"], {"jaxlib/__init__.py": "", "jaxlib/version.py": ""}
    )
    wheels.build(tmp_path / "links", "jax", "0.3.25", ["numpy"], {"jax/__init__.py": "import jaxlib.version"})
    venv = fresh(10)
    wanted = ("jax==0.3.25", "--gpu", "a100", "--driver", "535", "--legacy-index", page, "-f", tmp_path / "links")
    assert "--persist" in venv.install(*wanted, code=3).json["error"]["remedy"]
    assert venv.install(*wanted, "--persist").json["libs"] == "pip"
    names = "cudart.so.11.0 cublas.so.11 cublasLt.so.11 cufft.so.10 cusolver.so.11 cusparse.so.11 cudnn.so.8 cudnn_cnn_infer.so.8"
    look = "import ctypes, jax, shutil, sys; [ctypes.CDLL('lib' + name) for name in sys.argv[1:]]; print(shutil.which('ptxas'))"
    assert venv.run("-c", look, *names.split()).strip() == str(venv.site / "nvidia/cuda_nvcc/bin/ptxas")
    venv.jaxfix("run", "--forget")
    assert subprocess.run([venv.python, "-c", look, *names.split()], capture_output=True).returncode


HOSTED = (
    *(
        "ipykernel",
        "jupyter",
        "pandas",
        "matplotlib",
        "seaborn",
        "plotly",
        "scikit-learn",
        "scikit-image",
        "statsmodels",
    ),
    *("xarray", "dask[complete]", "transformers", "datasets", "wandb", "mlflow", "tensorboard", "optuna", "gymnasium"),
    *("numba", "spacy", "boto3", "google-cloud-storage", "sphinx", "pytest", "streamlit", "nltk"),
)


def test_a_hosted_image_takes_flax_in_a_running_kernel_and_nothing_that_it_had_changes(fresh, notebook, request):
    """Like Colab's, it has torch and a JAX for CUDA 12, and later installs have broken the pins of earlier ones."""
    venv = fresh(12, *HOSTED, "torch==2.6.0", "jax[cuda12]==0.5.3", request.config.rootpath)
    venv.add(
        "--no-deps", "nvidia-cublas-cu12==12.5.3.2", "nvidia-cudnn-cu12==9.3.0.75", "fsspec==2024.2.0", "sympy==1.14.0"
    )
    venv.add("--no-deps", "dopamine-rl==4.1.2", "thinc==8.2.5", "tf-keras==2.18.0")
    clashes = subprocess.run([venv.python, "-m", "pip", "check"], capture_output=True, text=True).stdout
    before = venv.versions()
    assert (
        len(before) > 300 and "torch 2.6.0 has requirement nvidia-cudnn" in clashes and "requirement numpy" in clashes
    )

    variables = {name: value for name, value in os.environ.items() if name != "JAXFIX_INSTALLER"}
    kernel = notebook.start(venv, variables)
    kernel.run("%load_ext jaxfix\nimport jax, pandas, torch")
    cell = kernel.run("%jaxfix install flax")
    assert before.items() <= venv.versions().items() and "Restart" not in cell.text
    kernel.run("import flax.linen as nn\nnn.Dense(2).init(jax.random.key(0), jax.numpy.ones(3))")
    kernel.run("%jaxfix undo")
    assert venv.versions() == before
