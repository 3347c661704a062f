"""The rules for choosing, on the bundled index."""

import planning
import pytest
from planning import SNAPSHOT, after, box, kit, plan, said

from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.errors import BadInput
from jaxfix.model.machine import Driver, Gpu, GpuState, Library
from jaxfix.wording.sentences import say

NEWEST = SNAPSHOT.releases("jax")[0].version
# A plugin may reach the index later than its jax.
ON_12, ON_13 = (SNAPSHOT.releases(f"jax-cuda{major}-plugin")[0].version for major in (12, 13))
TORCH_25 = Dist("torch", "2.5.1", ("nvidia-cudnn-cu12==9.1.0.70", "nvidia-cusparse-cu12==12.3.1.170", "numpy"))


def refusal(*arguments, **options):
    error = planning.refusal(*arguments, **options)
    assert say(error.remedy)
    return error


@pytest.mark.parametrize(
    "machine, python, backend, pins",
    [
        (box("590.44", "8.9"), 13, "cuda13", {"jax": f"=={ON_13}"}),
        (box("580.65.06", "8.9", "6.1"), 12, "cuda12", {"nvidia-cudnn-cu12": "<9.11"}),
        (box("580.65.06", "5.2", "5.2"), 12, "cuda12", {"nvidia-nccl-cu12": "<2.28"}),
        (box("575.57", "12.0"), 10, "cuda12", {"jax": "==0.6.2", "nvidia-nvjitlink-cu12": ">=12.8"}),
        (box("530.30", "8.6"), 12, "cuda12", {"jax": "==0.4.33", "nvidia-cudnn-cu12": "<9.4"}),
        (box("515.65", "8.0"), 11, "cuda11", {"jaxlib": "==0.4.25+cuda11.cudnn86", "numpy": "<2"}),
        (box("550.54", "8.0", glibc="2.17"), 11, "cuda12", {"jax": "==0.5.3"}),
        (box("550.54", "9.0", arch="aarch64"), 12, "cuda12", {"jax": f"=={ON_12}"}),
        (box("418.87", "6.0", toolkits=(kit("10.1", "7.6.5"),)), 7, "cuda10", {"jaxlib": "==0.1.70+cuda101"}),
        (box(None, "8.0")._replace(driver=Driver(None, "11.8")), 10, "cuda11", {"jax": "==0.4.25"}),
        (box(None, "8.0")._replace(driver=Driver("470.82", "12.4", True)), 12, "cuda12", {"jax": f"=={ON_12}"}),
        (box(base_image_cuda="12.4.1"), 12, "cuda12", {"nvidia-cudnn-cu12": "<9.11"}),
        (box(toolkits=(kit("12.9", "9.10.2"),)), 12, "cpu", {}),
        (box(os="windows", glibc=None), 12, "cpu", {"jax": f"=={NEWEST}"}),
        (box(), 8, "cpu", {"jax": "==0.4.13"}),
    ],
)
def test_what_each_machine_gets(machine, python, backend, pins):
    chosen = plan(machine, python=python)
    assert chosen.backend.name == backend
    assert {name: spec for name, spec in pins.items() if not names.admits(spec, chosen.pins[name])} == {}


@pytest.mark.parametrize(
    "machine, requirements, options, cause, hint",
    [
        (box("470.82", "7.0"), (), {"python": 13}, "driver-too-old", "Python 3.12 would allow jax 0.4.25"),
        (box("550.54", "8.0"), ("jax[cuda13]",), {}, "driver-too-old", "--cuda 12"),
        (box("580.65", "7.0"), (), {"cuda": 13}, "gpu-too-old", "--cuda 12"),
        (box("575.57", "12.0"), ("jax<0.5",), {}, "gpu-too-new", "jax <0.5 -> 0.6.0"),
        (box("550.54", "8.0", glibc="2.17"), ("jax>=0.8",), {}, "glibc-too-old", "glibc 2.28"),
        (box("550.54", "8.0"), (), {"libs": "local"}, "cuda-library-mismatch", "--libs pip"),
        (box("550.54", "8.0"), ("jax==0.4.25", "numpy>=2"), {}, "python-dep-drift", "--relax"),
        (box("550.54", "8.0"), ("jax==0.0.404",), {}, "wheel-not-resolvable", "--relax"),
        (box("575.57", "12.0"), (), {"python": 9}, "gpu-too-new", "Python 3.10"),
        (box("470.82", "3.7"), (), {"python": 9}, "gpu-too-old", "CUDA 11.4 with cuDNN 8.2"),
        (box(), ("jax==0.4.30", "jaxlib==0.4.23"), {}, "version-skew", "--relax"),
        (box("550.54", "8.0"), ("jax==0.4.20",), {"legacy": False}, "wheel-not-resolvable", "--legacy-index"),
        (
            box("550.54", "8.0"),
            (),
            {"installed": [Dist("torch", "2.16", ("nvidia-cudnn-cu13",))]},
            "framework-pins-nvidia-wheels",
            "torch 2.16",
        ),
        (box(login_node=True), (), {}, "gpu-not-exposed", "--machine"),
        (box(gpu_state=GpuState.MISMATCH), (), {}, "driver-library-mismatch", "Reboot"),
        (box(gpu_state=GpuState.NO_DRIVER), (), {}, "driver-not-ready", "--cuda"),
        (box(avx=False), (), {}, "cpu-no-avx", "source"),
        (box(os="macos", arch="arm64"), ("jax[cuda12]",), {}, "macos", "--cpu"),
        ((box("550.54", "8.0"), box("550.54", "9.0", arch="aarch64")), (), {}, "wheel-not-resolvable", "each kind"),
        ((box("470.82", "7.0"), box("575.57", "12.0")), (), {}, "gpu-too-new", "Driver 535"),
    ],
)
def test_a_refusal_names_the_limit_and_the_way_out(machine, requirements, options, cause, hint):
    error = refusal(machine, *requirements, **options)
    assert error.cause == cause and hint in say(error.remedy)


@pytest.mark.parametrize(
    "extra, backend, libs",
    [("cuda", "cuda12", "local"), ("cuda12_pip", "cuda12", "pip"), ("CUDA11-cudnn82", "cuda11", "pip"), ("cuda111", "cuda11", "pip"),
     ("cuda12-local", "cuda12", "local"), ("gpu", "cuda12", "local"), ("cpu", "cpu", None), ("tpu", "tpu", None)],
)  # fmt: skip
def test_extras_are_read_as_meant(extra, backend, libs):
    chosen = plan(box(toolkits=(kit("12.9", "9.10.2"),)), f"jax[{extra}]")
    assert (chosen.backend.name, chosen.libs, bool(chosen.warnings)) == (backend, libs, extra == "gpu")


def test_cpu_beside_a_tagged_jaxlib_means_the_gpu():
    assert plan(box(), "jax[cpu]", "jaxlib==0.4.20+cuda11.cudnn86", python=11).pins["jax"] == "0.4.20"


def test_two_majors_in_one_request_are_bad_input():
    with pytest.raises(BadInput):
        plan(box(), "jax[cuda12]", "jax-cuda13-plugin")


def test_several_machines_get_one_set():
    chosen = plan((box("580.65", "9.0"), box("535.54", "7.0", glibc="2.17"), box()))
    assert (chosen.backend.name, chosen.pins["jax"]) == ("cuda12", "0.5.3")


def test_only_the_gpus_in_use_count():
    machine = box("580.65")._replace(gpus=(Gpu(None, "6.1", in_use=False), Gpu(None, "8.9")))
    assert plan(machine).backend.name == "cuda13"
    assert plan(machine, gpus=("6.1",)).backend.name == "cuda12"


@pytest.mark.parametrize(
    "facts", [{"on_loader_path": False}, {"ptxas": "12.3"}, {"missing": ("cupti",)}, {"cudnn": "9.1.0"}]
)
def test_auto_takes_only_an_effortless_toolkit(facts):
    assert plan(box("575.57", "8.0", toolkits=(kit("12.9", "9.10.2"),))).libs == "local"
    assert plan(box("575.57", "8.0", toolkits=(kit("12.9", "9.10.2")._replace(**facts),))).libs == "pip"


def test_auto_mentions_the_older_jax_that_the_toolkit_would_serve():
    chosen = plan(box("575.57", "8.0", toolkits=(kit("12.6", "9.3.0"),)))
    assert "--libs local would use /usr/local/cuda-12.6 with jax 0.5.3" in said(chosen.reasons)


def test_an_installed_jax_stays_until_upgraded_and_gains_the_gpu():
    installed = after(plan(box(), "jax==0.4.38"))
    chosen = plan(box("580.65", "9.0"), installed=installed)
    assert (chosen.pins["jax"], chosen.backend.name) == ("0.4.38", "cuda12")
    assert "numpy" not in [pin.name for pin in chosen.changes]
    assert plan(box("580.65", "9.0"), installed=installed, upgrade=True).pins["jax"] == ON_13


def test_known_bad_releases_are_skipped_unless_asked_for():
    assert plan(box("550.54", "8.0"), "jax<=0.4.36").pins["jax"] == "0.4.34"
    asked = plan(box("550.54", "8.0"), "jax==0.6.1")
    assert asked.warnings and names.admits("<11.7.4", asked.pins["nvidia-cusolver-cu12"])


def test_a_jax_takes_an_older_jaxlib_when_its_own_is_gone():
    chosen = plan(box(), "jax==0.4.14", python=11)
    assert chosen.pins["jaxlib"] == "0.4.13" and chosen.warnings


def test_a_neighbours_pins_and_major_hold():
    torch = [
        TORCH_25,
        Dist("nvidia-curand-cu12", "10.3"),
        Dist("nvidia-cublas-cu11", "11.11"),
        Dist("nvidia-ml-py", "12.0"),
    ]
    chosen = plan(box("580.65", "9.0"), installed=torch)
    assert (chosen.pins["jax"], chosen.backend.name, chosen.remove) == ("0.5.3", "cuda12", ("nvidia-cublas-cu11",))
    assert "torch 2.5.1" in say(refusal(box("580.65", "9.0"), "jax>=0.6", installed=torch).message)
    assert plan(box("580.65", "9.0"), installed=[Dist("torch", "2.0.1+cu118")]).backend.name == "cuda11"


def test_pins_that_come_through_an_extra_hold():
    toolkit = Dist("cuda-toolkit", "13.0", ('nvidia-cublas==13.0.0.19; extra == "cublas"',))
    chosen = plan(box("580.65", "9.0"), installed=[Dist("torch", "2.14", ("cuda-toolkit[cublas]",)), toolkit])
    assert chosen.pins["nvidia-cublas"] == "13.0.0.19" and names.admits("<12.1", chosen.pins["nvidia-cusolver"])
    tensorflow = Dist("tensorflow", "2.17", ('nvidia-cudnn-cu12==8.9.7.29; extra == "and-cuda"',))
    assert plan(box("580.65", "9.0"), installed=[tensorflow]).pins["jax"] == ON_13
    assert (
        plan(box("580.65", "9.0"), installed=[tensorflow, Dist("nvidia-cudnn-cu12", "8.9.7.29")]).pins["jax"]
        == "0.4.28"
    )


def test_allow_turns_a_limit_into_a_warning():
    chosen = plan(box("550.54", "8.0"), "jax[cuda13]", allow=frozenset({"driver-too-old"}))
    assert chosen.backend.name == "cuda13" and "--allow driver-too-old" in say(chosen.warnings[0])


def test_a_plan_that_rests_on_a_report_says_so():
    assert "reported" in said(plan(box("525.85", "8.0")).reasons)


@pytest.mark.parametrize("requirement, copy", [("jax==0.4.38", Library("ptxas", "/opt/bin/ptxas", "13.0.88", "PATH")),
                                               ("jax", Library("nvjitlink", "/opt/libnvJitLink.so.12", "12.1", "LD_LIBRARY_PATH"))])  # fmt: skip
def test_a_harmful_shadow_is_warned_of(requirement, copy):
    assert "jaxfix run" in say(plan(box("550.54", "7.0", shadowing=(copy,)), requirement).warnings[0])
    assert not plan(box("550.54", "7.0", shadowing=(copy._replace(version="12.9"),)), requirement).warnings


def test_a_version_that_is_installed_but_not_on_offer_stays_unless_it_must_be_fetched():
    installed = [Dist("ml-dtypes", "0.99")]
    assert plan(box(), installed=installed, force=True).pins["ml-dtypes"] != "0.99"
    assert plan(box(), installed=installed).pins["ml-dtypes"] == "0.99"
