"""The say that a package which comes with the request has in the kind of build."""

import pytest
from planning import box, kit
from tiny_index import (
    DRIVER_470,
    DRIVER_575,
    DRIVER_580,
    NO_GPU,
    as_installed,
    jax,
    plan,
    refusal,
    release,
    releases,
    topics,
    versions,
)

from jaxfix.model.remarks import Topic
from jaxfix.model.stack import Libs
from jaxfix.rules.causes import Cause
from jaxfix.wording.sentences import say

JAXES = [*jax("0.4.25", 11), *jax("0.10.2", 12, 13)]
TORCH = {
    11: release("torch 2.0", "nvidia-cublas-cu11==11.11"),
    12: release("torch 2.8", "nvidia-cublas-cu12==12.9"),
    13: release("torch 2.11", "nvidia-cublas==13.1"),
}
WITH_TOOLKIT = box("575.57", "8.0", toolkits=(kit("12.9", "9.10.2"),))


@pytest.mark.parametrize("machine, major", [(DRIVER_470, 11), (DRIVER_575, 12), (DRIVER_580, 13)])
def test_an_unpinned_framework_comes_in_the_release_for_the_cuda_that_the_driver_allows(machine, major):
    chosen = plan([*JAXES, *TORCH.values()], "jax", "torch", on=machine)
    assert (chosen.backend.major, chosen.versions["torch"], chosen.warnings) == (major, TORCH[major].version, ())


@pytest.mark.parametrize("requirement", ["torch==2.8", "torch<2.11"])
def test_a_framework_that_is_held_to_one_cuda_takes_jax_there(requirement):
    chosen = plan([*JAXES, *TORCH.values()], "jax", requirement, on=DRIVER_580)
    assert (chosen.backend.name, chosen.versions["torch"]) == ("cuda12", "2.8")


@pytest.mark.parametrize("tie", ["nvidia-cublas-cu12==12.9", "jax[cuda12]", "jax-cuda12-plugin"])
def test_a_package_does_not_go_back_for_the_sake_of_a_newer_cuda(tie):
    chosen = plan([*JAXES, release("lib 2", tie), release("lib 1")], "jax", "lib", on=DRIVER_580)
    assert (chosen.backend.name, chosen.versions["lib"]) == ("cuda12", "2")


@pytest.mark.parametrize("build, expected", [((), ("cuda12", "2")), ((13,), ("cuda13", "1"))])
def test_it_does_for_the_sake_of_the_cuda_that_is_installed(build, expected):
    offered = [*JAXES, release("lib 2", "nvidia-cublas-cu12"), release("lib 1")]
    chosen = plan(offered, "jax", "lib", on=DRIVER_580, installed=as_installed(jax("0.10.2", *build)))
    assert (chosen.backend.name, chosen.versions["lib"]) == expected


def test_a_framework_whose_cuda_the_driver_cannot_run_is_named_and_may_be_allowed():
    request = ([*JAXES, TORCH[13], release("app 1", "torch")], "jax", "app")
    error = refusal(*request, on=DRIVER_575)
    assert error.cause is Cause.FRAMEWORK_PINS_NVIDIA_WHEELS and "torch 2.11" in say(error.message)
    chosen = plan(*request, on=DRIVER_575, allow=frozenset({error.cause}))
    assert (chosen.backend.name, set(topics(chosen.warnings))) == ("cuda12", {Topic.GOING_AHEAD})


def test_the_cpu_build_ties_no_framework():
    assert plan([*JAXES, *TORCH.values()], "jax", "torch").versions["torch"] == "2.11"


@pytest.mark.parametrize("requirement, libs", [("torch", Libs.PIP), ("app", Libs.PIP), ("rich", Libs.LOCAL)])
def test_nvidias_wheels_that_arrive_rule_the_toolkit_out(requirement, libs):
    offered = [*JAXES, *TORCH.values(), release("app 1", "torch"), release("rich 1", "nvidia-ml-py")]
    chosen = plan([*offered, release("nvidia-ml-py 12.0")], "jax", requirement, on=WITH_TOOLKIT)
    assert (chosen.libs, "nvidia-cudnn-cu12" in chosen.pins) == (libs, libs is Libs.PIP)


def test_the_toolkit_serves_beside_them_on_request():
    chosen = plan([*JAXES, *TORCH.values()], "jax", "torch", on=WITH_TOOLKIT, libs=Libs.LOCAL)
    assert (chosen.libs, chosen.versions["nvidia-cublas-cu12"], chosen.remove) == (Libs.LOCAL, "12.9", ())


def test_ruling_the_toolkit_out_does_not_fix_the_frameworks_release():
    torches = [release("torch 2.8", "nvidia-cudnn-cu12==9.20.0"), release("torch 2.7", "nvidia-cudnn-cu12==9.10.2")]
    volta = box("575.57", "7.0", toolkits=WITH_TOOLKIT.toolkits)  # which cuDNN 9.11 dropped
    assert versions(plan([*JAXES, *torches], "jax", "torch", on=volta), "torch", "nvidia-cudnn-cu12") == (
        "2.7",
        "9.10.2",
    )


@pytest.mark.parametrize("machine", [NO_GPU, box(login_node=True), DRIVER_580], ids=["no GPU", "login node", "CUDA 13"])
@pytest.mark.parametrize("line", ["jax[cuda12]", "jax-cuda12-plugin"])
def test_a_dependency_that_asks_for_a_gpu_build_gets_it(machine, line):
    chosen = plan([*JAXES, release("app 1", "trainer"), release("trainer 1", "jax", line)], "app", on=machine)
    assert (chosen.backend.name, chosen.pins["jax-cuda12-plugin"], chosen.target.notice) == ("cuda12", "0.10.2", None)


def test_a_login_node_is_still_refused_where_no_package_asks():
    offered = [*JAXES, release("trainer 1", "jax", 'jax[cuda12]; extra == "gpu"')]
    assert refusal(offered, "trainer", on=box(login_node=True)).cause is Cause.GPU_NOT_EXPOSED
    assert plan(offered, "trainer[gpu]", on=box(login_node=True)).backend.name == "cuda12"


def test_the_users_word_outranks_a_dependencys():
    chosen = plan([*JAXES, release("trainer 1", "jax[cuda12]")], "trainer", cpu=True)
    assert (chosen.backend.name, topics(chosen.warnings)) == ("cpu", [Topic.CPU_OVERRIDES])


def test_a_dependency_may_say_where_the_libraries_come_from():
    assert plan([*JAXES, release("trainer 1", "jax[cuda12-pip]")], "trainer", on=WITH_TOOLKIT).libs is Libs.PIP


def test_a_release_that_asks_for_a_cuda_which_the_driver_cannot_run_gives_way_to_one_that_does_not():
    offered = [*JAXES, release("trainer 2", "jax[cuda13]"), release("trainer 1", "jax[cuda12]")]
    chosen = plan(offered, "trainer", on=DRIVER_575)
    assert (chosen.backend.name, chosen.versions["trainer"]) == ("cuda12", "1")


def test_an_installed_cpu_build_gains_the_gpu_that_a_new_package_asks_for():
    chosen = plan(
        [*JAXES, release("trainer 1", "jax[cuda12]")],
        "trainer",
        installed=as_installed(jax("0.10.2")),
        always_jax=False,
    )
    assert chosen.backend.name == "cuda12"


def test_jax_metal_caps_jax_even_as_a_dependency():
    offered = [*jax("0.5.0"), *jax("0.6.2"), *releases("jax-metal", "0.1.1"), release("app 1", "jax-metal")]
    assert plan(offered, "app", on=box(os="macos", arch="arm64", macos="15.3")).pins["jax"] == "0.5.0"
