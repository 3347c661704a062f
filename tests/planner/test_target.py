"""What the planner builds for: the platform, the CPU or a GPU, and the CUDA major."""

import pytest
from planning import box, kit
from tiny_index import DRIVER_580, NO_GPU, as_installed, dist, inputs, jax, plan, refusal, topics

from jaxfix.model.accelerators import Amd, AmdGpu
from jaxfix.model.errors import BadInput
from jaxfix.model.machine import GpuState
from jaxfix.model.platforms import Platform
from jaxfix.model.remarks import Topic
from jaxfix.model.stack import Libs
from jaxfix.rules.causes import Cause

JAX = jax("0.10.2", 12, 13)
WINDOWS = box(os="windows", glibc=None)
WINDOWS_WITH_GPU = box("580.65", "8.9", os="windows", glibc=None)
MAC = box(os="macos", arch="arm64", glibc=None)
WANTS_CUDA = [dist("trainer 1.0", "jax[cuda12]")]


@pytest.mark.parametrize(
    "machines, glibc",
    [([box(), box(glibc="2.17")], (2, 17)), ([box(glibc=None)], (2, 28)), ([box(), box(musl=True)], ())],
)
def test_wheels_must_suit_the_oldest_c_library(machines, glibc):
    assert inputs([], on=machines).platform.glibc == glibc


@pytest.mark.parametrize(
    "machine, executable, expected",
    [
        (box(arch="aarch64"), "/env/bin/python", ("linux", "x86_64", (2, 28))),
        (box(glibc="2.17"), "/env/bin/python", ("linux", "x86_64", (2, 17))),
        (box(arch="aarch64"), "", ("linux", "aarch64", (2, 35))),
        (MAC, "/env/bin/python", ("macos", "arm64", (2, 28))),
    ],
)
def test_wheels_must_also_suit_a_real_interpreter_of_the_same_system(machine, executable, expected):
    platform = inputs([], on=machine, executable=executable).platform
    assert (platform.os, platform.arch, platform.glibc) == expected


@pytest.mark.parametrize("stated, expected", [("12.6.1", (12, 6)), (None, (15, 1))])
def test_the_machines_macos_counts_and_failing_that_the_interpreters(stated, expected):
    own = Platform((3, 12, 0), "macos", "arm64", macos=(15, 1))
    assert inputs([], on=MAC._replace(macos=stated), platform=own).platform.macos == expected


@pytest.mark.parametrize(
    "requirement, settings, cause, topic",
    [
        ("jax", {"on": [NO_GPU, box(arch="aarch64")]}, Cause.WHEEL_NOT_RESOLVABLE, Topic.MIXED_MACHINES),
        ("jax", {"on": [NO_GPU, box(avx=False)]}, Cause.CPU_NO_AVX, Topic.NO_AVX),
        ("jax", {"on": WINDOWS_WITH_GPU}, Cause.NATIVE_WINDOWS, Topic.NATIVE_WINDOWS),
        ("jax[cuda]", {"on": WINDOWS}, Cause.NATIVE_WINDOWS, Topic.NATIVE_WINDOWS),
        ("jax[cuda]", {"on": MAC}, Cause.MACOS, Topic.MACOS),
        ("jax", {"on": box(login_node=True)}, Cause.GPU_NOT_EXPOSED, Topic.LOGIN_NODE),
        ("jax", {"on": box(gpu_state=GpuState.NO_DRIVER)}, Cause.DRIVER_NOT_READY, Topic.SENTENCES),
        ("jax", {"on": box(arch="aarch64", tegra="36.4")}, Cause.AARCH64_WHEEL_GAP, Topic.JETSON),
    ],
)
def test_a_machine_that_cannot_be_served_is_refused(requirement, settings, cause, topic):
    error = refusal(JAX, requirement, **settings)
    assert (error.cause, error.message.topic) == (cause, topic)


@pytest.mark.parametrize(
    "machine, cause, backend",
    [
        (box(avx=False), Cause.CPU_NO_AVX, "cpu"),
        (box(login_node=True), Cause.GPU_NOT_EXPOSED, "cpu"),
        (box(gpu_state=GpuState.NO_DRIVER), Cause.DRIVER_NOT_READY, "cuda12"),
    ],
)
def test_allow_turns_the_refusal_of_a_machine_into_a_warning(machine, cause, backend):
    chosen = plan(JAX, on=machine, allow=frozenset({cause}))
    assert (chosen.backend.name, topics(chosen.warnings)) == (backend, [Topic.GOING_AHEAD])


def test_avx_is_not_asked_of_an_arm_processor():
    assert plan(JAX, on=box(arch="aarch64", avx=False)).backend.name == "cpu"


@pytest.mark.parametrize(
    "requirement, settings, reason, warnings",
    [
        ("jax", {"cpu": True}, Topic.CPU_ASKED_FOR, []),
        ("jax[cpu]", {}, Topic.CPU_ASKED_FOR, []),
        ("jax[cuda12]", {"cpu": True}, Topic.CPU_ASKED_FOR, [Topic.CPU_OVERRIDES]),
        ("jax[cpu]", {"installed": WANTS_CUDA}, Topic.CPU_ASKED_FOR, [Topic.CPU_OVERRIDES]),
    ],
)
def test_a_gpu_machine_gets_no_cuda_build_if_the_user_says_so(requirement, settings, reason, warnings):
    chosen = plan(JAX, requirement, on=DRIVER_580, **settings)
    assert (chosen.backend.name, chosen.reasons[0].topic, topics(chosen.warnings)) == ("cpu", reason, warnings)


@pytest.mark.parametrize(
    "requirement, settings, backend, warnings",
    [
        ("jax", {"cuda": 13}, "cuda13", []),
        ("jax", {"gpus": ("8.0",)}, "cuda12", []),
        ("jax", {"driver": "580", "gpus": ("8.0",)}, "cuda13", []),
        ("jax[cuda]", {}, "cuda12", []),
        ("jax[cuda13]", {}, "cuda13", []),
        ("jax[cuda13]", {"cuda": 13}, "cuda13", []),
        ("jax[cuda13]", {"cuda": 12}, "cuda12", [Topic.CUDA_OVERRIDES]),
        ("jax[cpu]", {"cuda": 12}, "cuda12", []),
        ("jax[cpu,cuda12]", {}, "cuda12", []),
        ("jax", {"installed": WANTS_CUDA}, "cuda12", []),
        ("jax", {"installed": [dist("trainer 1.0", "jax[cuda13]")], "on": DRIVER_580}, "cuda13", []),
        ("jax", {"installed": [dist("trainer 1.0", "jax[cpu]")], "on": DRIVER_580}, "cuda13", []),
    ],
)
def test_a_declared_target_decides(requirement, settings, backend, warnings):
    chosen = plan(JAX, requirement, **settings)
    assert (chosen.backend.name, topics(chosen.warnings), chosen.target.notice) == (backend, warnings, None)


def test_two_cuda_majors_in_the_requirements_are_bad_input():
    with pytest.raises(BadInput) as raised:
        plan(JAX, "jax[cuda12,cuda13]")
    assert raised.value.cause is Cause.DUAL_CUDA_PLUGINS


@pytest.mark.parametrize(
    "option, own_extra, neighbours_extra, libs",
    [
        (Libs.PIP, "cuda12-local", "cuda12-local", Libs.PIP),
        (None, "cuda12-pip", "cuda12-local", Libs.PIP),
        (None, "cuda12", "cuda12-pip", Libs.PIP),
        (None, "cuda12", "cuda12", Libs.LOCAL),
    ],
)
def test_the_source_of_libraries_comes_from_the_option_then_the_user_then_a_neighbour(
    option, own_extra, neighbours_extra, libs
):
    machine = box("575.57", "8.0", toolkits=(kit("12.9", "9.10.2"),))
    neighbour = dist("trainer 1.0", f"jax[{neighbours_extra}]")
    assert plan(JAX, f"jax[{own_extra}]", on=machine, libs=option, installed=[neighbour]).libs is libs


@pytest.mark.parametrize(
    "machine, notice, warnings",
    [
        (NO_GPU, Topic.NO_GPU_FOUND, []),
        (box(toolkits=(kit("12.9", "9.10.2"),)), Topic.NO_GPU_FOUND, []),
        (box(amd=Amd((AmdGpu(),))), Topic.CPU_IN_ITS_PLACE, []),
        (WINDOWS, Topic.CUDA_IS_FOR_LINUX, []),
        (MAC, Topic.CUDA_IS_FOR_LINUX, []),
    ],
)
def test_with_no_sign_of_a_gpu_the_cpu_build_comes_with_a_notice(machine, notice, warnings):
    chosen = plan(JAX, on=machine)
    assert (chosen.backend.name, chosen.target.notice.topic, topics(chosen.warnings)) == ("cpu", notice, warnings)


@pytest.mark.parametrize(
    "installed, machine, backend, reason",
    [
        (jax("0.10.2", 13), NO_GPU, "cuda13", Topic.KEEPS_ITS_KIND),
        (jax("0.10.2", 12), box(base_image_cuda="13.0.1"), "cuda12", Topic.KEEPS_ITS_KIND),
        ([], box(base_image_cuda="13.0.1"), "cuda13", Topic.BASE_IMAGE),
    ],
)
def test_with_no_gpu_in_sight_the_installed_build_decides_and_then_the_base_image(installed, machine, backend, reason):
    chosen = plan(JAX, on=machine, installed=as_installed(installed), upgrade=True)
    assert (chosen.backend.name, chosen.reasons[0].topic) == (backend, reason)


def test_two_installed_plugins_settle_no_major():
    assert plan(JAX, installed=as_installed(JAX), upgrade=True).backend.name == "cuda12"


def test_a_jetson_that_the_wheels_serve_gets_a_gpu_build():
    assert plan(JAX, on=box(arch="aarch64", tegra="38.2")).backend.major


def test_a_machine_without_a_gpu_does_not_hold_back_the_one_with():
    assert plan(JAX, on=[NO_GPU, DRIVER_580]).backend.name == "cuda13"


@pytest.mark.parametrize(
    "machine, warnings",
    [
        (DRIVER_580, []),
        (DRIVER_580._replace(gpu_state=GpuState.HIDDEN), [Topic.GPUS_HIDDEN]),
        (box("580.65", "15.0"), [Topic.GPU_UNAUDITED]),
    ],
)
def test_a_hidden_or_unheard_of_gpu_is_planned_for_with_a_warning(machine, warnings):
    target = plan(jax("0.12.1", 12, 13), on=machine).target
    assert (target.is_accelerated, topics(target.warnings)) == (True, warnings)
