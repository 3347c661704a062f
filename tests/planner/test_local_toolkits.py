"""Plans for ordinary machines that need more than the newest wheels, and plans that rest on --persist."""

import pytest
from planning import box, inputs, kit, plan, said

from jaxfix.backends.cuda import lookup, toolkits
from jaxfix.model.errors import Change, Refusal
from jaxfix.model.machine import FoundBy, GpuState, Library
from jaxfix.planner import planning as planner
from jaxfix.rules import builds

CUDART, NCCL = Library("cudart", "/kit/libcudart.so.12"), Library("nccl", "/kit/libnccl.so.2")
DEFAULT = kit("12.8", "9.10.2", libraries=(CUDART,), found_by=("/usr/local/cuda",))
BESIDE = DEFAULT._replace(found_by=("/usr/local/cuda*",))
CUDA_13 = kit("13.0", None, found_by=("/usr/local/cuda",))


def on_path(version):
    return (Library("ptxas", "/somewhere/bin/ptxas", version, FoundBy.PATH),)


def node(*gpus, toolkits=(DEFAULT,), **facts):
    return box("570.133", *gpus, toolkits=toolkits, **facts)


@pytest.mark.parametrize(
    ("machine", "jax", "libs", "warning"),
    [
        (node("8.9"), "0.6.2", "local", ""),
        (node("8.9", toolkits=(DEFAULT._replace(root="/opt/cuda", found_by=("PATH",)),)), "0.6.2", "local", ""),
        (node("8.9", "8.9"), "0.6.2", "pip", "has no NCCL"),
        (node("8.9", "8.9", toolkits=(DEFAULT._replace(libraries=(CUDART, NCCL)),)), "0.6.2", "local", ""),
        (node("8.9", "8.9", toolkits=(kit("12.8", "9.10.2"),)), "0.6.2", "local", ""),
        (node("8.9", toolkits=(BESIDE,)), "0.6.2", "pip", "for its ptxas"),
        (node("8.9", toolkits=(BESIDE,), shadowing=on_path("12.8")), "0.6.2", "pip", "for its libdevice"),
        (node("8.9", toolkits=(BESIDE,), shadowing=on_path("12.8")), "0.4.30", "local", ""),
        (node("7.0", toolkits=(BESIDE, CUDA_13)), "0.6.2", "pip", "too new to compile"),
        (node("7.0", shadowing=on_path("13.0")), "0.6.2", "pip", "too new to compile"),
        (node("7.0", shadowing=on_path("12.9")), "0.6.2", "local", ""),
        (node("7.0", shadowing=on_path("13.0")), "0.12.1", "local", ""),
    ],
)
def test_a_toolkit_is_taken_only_if_xla_finds_all_of_it(machine, jax, libs, warning):
    assert plan(machine, f"jax=={jax}").libs == libs
    forced = plan(machine, f"jax=={jax}", libs="local")
    assert warning in said(forced.warnings) and bool(warning) == bool(forced.warnings)


def test_an_old_jaxlib_has_its_own_nccl():
    old = kit("11.8", "8.9.7", libraries=(CUDART,), found_by=("/usr/local/cuda",))
    assert plan(node("8.0", "8.0", toolkits=(old,)), "jax==0.4.14", python=10).libs == "local"


def test_without_nvml_the_last_jax_that_does_not_need_it_is_taken():
    machine = box("580.95", "9.0", nvml=False)
    assert plan(machine).pins["jax"] == "0.8.0" and "libnvidia-ml" in said(plan(machine).reasons)
    assert "compute,utility" in said(plan(machine, "jax==0.12.1").warnings)


@pytest.mark.parametrize(("state", "is_said"), [(GpuState.STUB, True), (GpuState.NOT_EXPOSED, False)])
def test_a_declared_gpu_does_not_hide_a_broken_driver(state, is_said):
    assert ("stubs folder" in said(plan(box(gpu_state=state), "jax[cuda12]").warnings)) == is_said
    assert len(plan(box(gpu_state=state), cuda=12).warnings) == is_said


@pytest.mark.parametrize(
    ("gpu", "jax", "warnings"),
    [
        ("8.9", "0.3.25", ["built before there was an Ada GPU"]),
        ("9.0", "0.3.25", ["built before there was a Hopper GPU", "can take minutes"]),
        ("9.0", "0.4.1", ["can take minutes"]),
        ("9.0", "0.4.12", []),
        ("8.6", "0.3.25", []),
    ],
)
def test_ada_and_hopper_need_cuda_11_8_and_no_certain_jax(gpu, jax, warnings):
    chosen = plan(box("535.183", gpu, toolkits=(kit("11.8", "8.6.0"),)), f"jax=={jax}", python=10)
    assert len(chosen.warnings) == len(warnings) and all(text in said(chosen.warnings) for text in warnings)


def test_ada_is_still_refused_an_older_toolkit():
    with pytest.raises(Refusal):
        plan(box("535.183", "8.9", toolkits=(kit("11.4", "8.2.4"),)), "jax==0.3.25", python=10)


def test_jax_0_3_25_needs_no_toolkit_with_persist():
    machine = box("535.183", "8.0")
    with pytest.raises(Refusal) as refused:
        plan(machine, "jax==0.3.25", python=10)
    assert refused.value.suggestions[0].change is Change.PERSIST
    asked = inputs(machine, "jax==0.3.25", python=10)
    earlier = asked._replace(environment=asked.environment._replace(persisted=True))
    for chosen in (plan(machine, "jax==0.3.25", python=10, persist=True), planner.plan(earlier)):
        assert chosen.libs == "pip" and "unproved on a GPU" in said(chosen.warnings)
        assert chosen.pins["nvidia-cudnn-cu11"].startswith("8.") and "nvidia-cuda-nvcc-cu11" in chosen.pins
    with_toolkit = machine._replace(toolkits=(kit("11.8", "8.6.0"),))
    assert plan(with_toolkit, "jax==0.3.25", python=10, persist=True).libs == "local"


@pytest.mark.parametrize(("driver", "wanted"), [("470.82", "jax==0.3.25"), ("535.183", "jaxlib==0.1.65+cuda110")])
def test_persist_cannot_serve_an_old_driver_or_a_build_for_one_toolkit(driver, wanted):
    with pytest.raises(Refusal) as refused:
        plan(box(driver, "7.0"), "jax", wanted, python=8, persist=True)
    assert Change.PERSIST not in [each.change for each in refused.value.suggestions]


@pytest.mark.parametrize(
    "facts",
    [{"driver_folder": "/run/opengl-driver/lib"}, {"shadowing": on_path("13.0")}],
    ids=["driver", "ptxas"],
)
def test_persist_spares_the_advice_to_use_run(facts):
    machine = box("570.133", "7.0", **facts)
    assert "jaxfix run" in said(plan(machine, "jax==0.4.38").warnings)
    assert not plan(machine, "jax==0.4.38", persist=True).warnings


@pytest.mark.parametrize("found_by, is_named", [(FoundBy.LD_PRELOAD, True), (FoundBy.LD_LIBRARY_PATH, False)])
def test_persist_does_not_spare_it_for_a_preloaded_library(found_by, is_named):
    machine = box("570.133", "7.0", shadowing=(Library("cublas", "/old/libcublas.so.12", "12.0.1", found_by),))
    assert ("--persist cannot undo" in said(plan(machine, "jax==0.6.2", persist=True).warnings)) == is_named


def test_persist_is_not_advised_for_a_preloaded_library():
    machine = box("570.133", "7.0", shadowing=(Library("cublas", "/old/libcublas.so.12", "12.0.1", "LD_PRELOAD"),))
    warnings = said(plan(machine, "jax==0.6.2").warnings)
    assert "--persist cannot undo" in warnings and "add --persist" not in warnings


def test_what_xla_will_find_on_a_described_machine():
    def found(*toolkits, own=None):
        return lookup.forecast(node("8.0", toolkits=toolkits), (0, 6, 2), with_wheels=False, toolkit=own)

    brief = kit("12.8", "9.10.2")
    assert found(brief, own=brief) == (Library("ptxas", "/usr/local/cuda-12.8/bin/ptxas", "12.8"), False)
    assert found(brief) == found(DEFAULT._replace(ptxas=None, missing=("ptxas", "libdevice"))) == (None, True)


def test_a_fault_of_the_toolkits_own_ptxas_is_said_once_and_one_of_unknown_age_never():
    old, build = kit("12.3", "9.10.2"), builds.build_for("0.6.2", 12)
    for machine in (node("8.0", toolkits=(old,)), node("8.0", toolkits=(old,), shadowing=on_path(None))):
        assert not list(toolkits.tools_out_of_reach(old, build, (0, 6, 2), machine))
    assert [toolkits.lacks_nccl(DEFAULT, (0, 4, patch), node("8.0", "8.0")) for patch in (17, 18)] == [False, True]
    assert lookup.ptxas_on_path(node(shadowing=(CUDART, *on_path("12.1")))).version == "12.1"
