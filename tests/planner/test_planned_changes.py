"""What a plan keeps, installs again and removes."""

import pytest
from planning import box, kit
from tiny_index import DRIVER_530, DRIVER_575, as_installed, dist, facts, jax, plan, refusal, release

from jaxfix.model.needs import Origin
from jaxfix.model.plan import Action
from jaxfix.model.remarks import Topic
from jaxfix.model.stack import Libs
from jaxfix.rules.causes import Cause

JAX = jax("0.6.2", 12)
WITH_TOOLKIT = box("575.57", "8.0", toolkits=(kit("12.9", "9.10.2"),))
CUDNN_11, CUDNN_12 = "nvidia-cudnn-cu11", "nvidia-cudnn-cu12"
KEEP, INSTALL, REINSTALL = Action.KEEP, Action.INSTALL, Action.REINSTALL


def pins_of(chosen):
    return {pin.name: pin for pin in chosen.packages}


@pytest.mark.parametrize(
    "installed, settings, action, previous",
    [
        ([], {}, INSTALL, None),
        ([dist("numpy 1.26.4")], {"upgrade": True, "eager": True}, INSTALL, "1.26.4"),
        ([dist("numpy 2.3.0")], {}, KEEP, "2.3.0"),
        ([dist("numpy 2.3.0")], {"force": True}, REINSTALL, "2.3.0"),
        ([dist("numpy 2.3.0", conda=True)], {"force": True}, KEEP, "2.3.0"),
        ([dist("numpy 2.3.0", damage=("numpy/core.py",))], {}, REINSTALL, "2.3.0"),
        ([dist("numpy 2.3.0", damage=("numpy/core.py",), inherited=True)], {}, KEEP, "2.3.0"),
        ([dist("numpy 2.3.0")], {"duplicates": (dist("numpy 1.26.4"),)}, REINSTALL, "2.3.0"),
    ],
)
def test_what_is_done_to_one_package(installed, settings, action, previous):
    pin = pins_of(plan(JAX, installed=installed, **settings))["numpy"]
    assert (pin.version, pin.action, pin.previous) == ("2.3.0", action, previous)


@pytest.mark.parametrize(
    "settings, removed",
    [
        ({"installed": [dist("jax-cuda13-plugin 0.9.0")], "on": DRIVER_575}, True),
        ({"installed": [dist("jax-cuda12-pjrt 0.6.2")], "cpu": True}, True),
        ({"installed": [dist("jax-cuda12-pjrt 0.6.2")], "on": DRIVER_575}, False),
        ({"installed": [dist("jax-cuda13-plugin 0.9.0", inherited=True)], "on": DRIVER_575}, False),
        ({"installed": [dist(f"{CUDNN_11} 8.6.0")], "on": DRIVER_575}, True),
        ({"installed": [dist(f"{CUDNN_11} 8.6.0")], "cpu": True}, False),
        ({"installed": [dist(f"{CUDNN_11} 8.6.0", conda=True)], "on": DRIVER_575}, False),
        ({"installed": [dist("nvidia-ml-py 12.0")], "on": DRIVER_575}, False),
        ({"installed": [dist("nvidia-nccl-cu12 2.27.7")], "on": DRIVER_575}, False),
        ({"installed": [dist("nvidia-nccl-cu12 2.27.7")], "on": WITH_TOOLKIT}, True),
        ({"installed": [dist("nvidia-curand-cu12 10.3")], "on": WITH_TOOLKIT}, False),
        (
            {"installed": [dist("nvidia-nccl-cu12 2.27.7"), dist("torch 2.8", "nvidia-nccl-cu12")],
             "on": WITH_TOOLKIT, "libs": Libs.LOCAL},
            False,
        ),
    ],
)  # fmt: skip
def test_a_package_is_removed_only_if_it_would_get_in_the_way_and_is_ours_to_remove(settings, removed):
    assert plan(JAX, **settings).remove == ((settings["installed"][0].name,) if removed else ())


def test_removing_a_wheel_means_installing_its_twin_again():
    twins = [dist(f"{CUDNN_11} 8.6.0"), dist(f"{CUDNN_12} 9.20.0", shares_files_with=(CUDNN_11,))]
    chosen = plan(JAX, on=DRIVER_575, installed=twins)
    assert (chosen.remove, pins_of(chosen)[CUDNN_12].action) == ((CUDNN_11,), REINSTALL)
    assert facts(chosen.reasons, Topic.REINSTALLED_FOR_TWIN) == [{"name": CUDNN_12}]


@pytest.mark.parametrize("numpy, action", [("2.3.0", KEEP), ("1.0", REINSTALL)])
def test_replacing_a_wheel_means_installing_its_twin_again(numpy, action):
    offered = [*jax("0.6.2", needs=("numpy>=2", "scipy")), release("scipy 1.16")]
    installed = [dist(f"numpy {numpy}"), dist("scipy 1.16", shares_files_with=("numpy",))]
    assert pins_of(plan(offered, installed=installed))["scipy"].action is action


@pytest.mark.parametrize(
    "wanted, damage, mended", [(True, ("nccl.so",), [REINSTALL]), (True, (), []), (False, ("nccl.so",), [])]
)
def test_a_neighbours_nvidia_wheel_joins_the_plan_only_to_be_made_whole(wanted, damage, mended):
    installed = [dist("nvidia-nccl-cu12 2.27.7", damage=damage)]
    if wanted:
        installed.append(dist("torch 2.8", "nvidia-nccl-cu12"))
    assert [pin.action for pin in plan(JAX, installed=installed).packages if "nccl" in pin.name] == mended


def test_a_damaged_dependency_of_a_neighbours_wheel_is_left_alone_unless_it_is_nvidias():
    installed = [dist("torch 2.8", "nvidia-nccl-cu12"), dist("nvidia-nccl-cu12 2.27.7", "zipp")]
    assert "zipp" not in pins_of(plan(JAX, installed=[*installed, dist("zipp 3.0", damage=("zipp.py",))]))


def test_what_both_jax_and_another_package_need_is_planned_once():
    offered = [*jax("0.6.2", needs=("numpy", "opt-einsum>=3")), release("lib 1", "numpy<2", "opt-einsum<3.4")]
    chosen = plan([*offered, release("opt-einsum 3.3"), release("opt-einsum 3.4")], "jax", "lib")
    assert list(map(str, chosen.changes)) == ["jax 0.6.2", "jaxlib 0.6.2", "lib 1", "numpy 1.26.4", "opt-einsum 3.3"]
    assert [pin.name for pin in chosen.packages if pin.requested] == ["jax", "lib"]


@pytest.mark.parametrize(
    "offered, requirement, installed, held_by",
    [
        (jax("0.4.25"), "jax", [], (Origin.RULE, "numpy<2")),
        (JAX, "jax", [dist("numba 0.59", "numpy<2")], (Origin.NEIGHBOUR, "numpy<2")),
        (JAX, "numpy<2", [], None),
        (jax("0.6.2", needs=("numpy<2",)), "jax", [], None),
        (JAX, "jax", [], None),
        ([*JAX, release("numpy 1.26.4"), release("numpy 3.0", requires_python=">=3.14")], "jax", [], None),
        (jax("0.6.2", needs=("numpy<2",)), "jax", [dist("other 1.0", "scipy<2")], None),
    ],
)
def test_a_pin_says_what_holds_it_back_where_that_would_surprise(offered, requirement, installed, held_by):
    need = pins_of(plan(offered, requirement, installed=installed))["numpy"].held_by
    assert (need and (need.origin, need.requirement)) == held_by


def test_a_limit_that_was_waived_does_not_hold_a_pin():
    offered = [*jax("0.4.25", needs=("numpy<2.4",)), release("numpy 2.3.0"), release("numpy 2.4.0")]
    assert pins_of(plan(offered, allow=frozenset({Cause.PYTHON_DEP_DRIFT})))["numpy"].held_by is None


def test_a_preference_that_has_yielded_does_not_hold_a_pin():
    damaged = dist(f"{CUDNN_12} 9.10.2", damage=("libcudnn.so.9",))  # this driver would prefer one before 9.4
    pin = pins_of(plan(jax("0.4.33", 12), on=DRIVER_530, installed=[damaged]))[CUDNN_12]
    assert (pin.version, pin.held_by) == ("9.10.2", None)


@pytest.mark.parametrize(
    "condas, settings, named",
    [
        (jax("0.6.2"), {"on": DRIVER_575}, ("jax", "jaxlib")),
        (jax("0.6.2")[:1], {}, ("jax",)),
        (JAX, {"on": DRIVER_575, "libs": Libs.PIP}, ("jax", "jaxlib")),
        (JAX, {"cpu": True}, ("jax", "jaxlib")),
        (JAX[2:], {"cpu": True}, ("jaxlib",)),
    ],
)
def test_pip_is_not_let_loose_on_condas_jax(condas, settings, named):
    error = refusal(JAX, installed=as_installed(condas, conda=True), **settings)
    assert (error.cause, dict(error.remedy.facts)) == (Cause.CONDA_BUILD_OR_MIX, {"packages": named})


def test_numpy_may_be_added_beside_condas_jax():
    chosen = plan(JAX, installed=as_installed(jax("0.6.2"), conda=True))
    assert [pin.name for pin in chosen.changes] == ["numpy"]
