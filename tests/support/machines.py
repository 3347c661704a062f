"""Machines with NVIDIA's and AMD's GPUs, and what the planner installs on two of them."""

from planning import after, box, plan

from jaxfix.model.accelerators import Amd, AmdGpu, Rocm
from jaxfix.rules import rocm

V100, A100, RTX_5090 = box("580.65", "7.0"), box("580.65", "8.0"), box("580.65", "12.0")


def having(version, *plugins, without=(), **more):
    """A ROCm with the libraries that some releases of its plugin link."""
    major = int(version.split(".")[0])
    sonames = {soname for plugin in plugins for soname in rocm.build_for(major, plugin).sonames}
    return Rocm(f"/opt/rocm-{version}", version, tuple(sonames.difference(without)), **more)


ROCM_6_0, ROCM_6_4 = having("6.0.2", "0.4.35"), having("6.4.1", "0.4.35", "0.5.0")
ROCM_7_2 = having("7.2.1", "0.7.1", "0.9.1.post6", "0.9.2", "0.11.1")
ROCM_7_14 = having("7.14.0", "0.11.1", "0.12.0")


def node(gfx, *installations, **more):
    gpus = tuple(AmdGpu(each, indices=(index,)) for index, each in enumerate(gfx.split()))
    return box(amd=Amd(gpus, installations, **more))


CUDA_BUILD = after(plan(A100))
ROCM_BUILD = after(plan(node("gfx942", ROCM_7_2)))
