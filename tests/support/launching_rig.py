"""Real jax and real CUDA wheels on a stand-in driver, on which XLA starts, compiles, loads and launches kernels.

It tests how jaxfix handles devices and errors. It does no arithmetic, and is no GPU. Settings, as variables:

RIG_GPUS             one capability for each card, such as 80,75
RIG_MIG              the cards that are in MIG mode, each with one instance
RIG_DEAD             the cards that make cuInit fail while they are visible
RIG_SECONDS_PER_GPU  how long cuInit takes for each visible one
RIG_LINKS            no-p2p: a collective hangs unless NCCL_P2P_DISABLE is set; dead: it always does
RIG_NVML             what nvmlInit returns
RIG_DRIVER_FOLDER    a folder that jaxfix takes for one of those in which systems keep the driver
"""

from pathlib import Path

import fake_driver

from jaxfix.base.text import numbers

HERE = Path(__file__).with_name("launching")


def _build(path, kind, **macros):
    source = (HERE / "stand_in.c").read_text()
    options = [f"-D{kind}", *(f"-D{name}={value}" for name, value in macros.items()), f"-Wl,-soname,{path.name}"]
    return fake_driver.compile_library(path, source, *options)


def _runtime(folder, versions):
    """Stand-ins that give the versions of the wheels that are installed."""
    major = 13 if "jax-cuda13-plugin" in versions else 12
    runtime = numbers(versions.get(f"nvidia-cuda-runtime-cu{major}") or versions["nvidia-cuda-runtime"])
    cudnn, nccl = (numbers(versions[f"nvidia-{name}-cu{major}"]) for name in ("cudnn", "nccl"))
    cuda = runtime[0] * 1000 + runtime[1] * 10
    _build(folder / f"libcudart.so.{major}", "CUDART", VERSION=cuda)
    _build(folder / f"libcupti.so.{major}", "CUPTI", VERSION=130000 + runtime[1] * 100 if major == 13 else 28)
    packed = cudnn[0] * (10000 if cudnn[0] > 8 else 1000) + cudnn[1] * 100 + cudnn[2]
    _build(folder / f"libcudnn.so.{cudnn[0]}", "CUDNN", VERSION=packed, CUDA=cuda)
    _build(folder / "libnccl.so.2", "NCCL", VERSION=nccl[0] * 10000 + nccl[1] * 100 + nccl[2])


def driver(folder, nvml=True):
    _build(folder / "libcuda.so.1", "DRIVER")
    if nvml:
        _build(folder / "libnvidia-ml.so.1", "NVML")
    return folder


def variables(venv, folder, gpus="80", nvml=True):
    """Those that put an environment, which has JAX and pip's CUDA libraries already, on the rig."""
    _runtime(folder / "runtime", venv.versions())
    return {
        "LD_LIBRARY_PATH": str(driver(folder / "driver", nvml)),
        "PYTHONPATH": str(HERE),
        "RIG_RUNTIME": str(folder / "runtime"),
        "RIG_GPUS": gpus,
    }
