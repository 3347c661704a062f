"""The smoke test and doctor for ROCm and TPU builds. The child's answers are scripted."""

import pytest
from machines import ROCM_6_4, ROCM_7_2, node
from planning import box
from verifier_bench import bench_fixture  # noqa: F401

from jaxfix import backends
from jaxfix.doctor import diagnose
from jaxfix.model.accelerators import Amd, AmdGpu, AmdState, Rocm, Tpu
from jaxfix.model.backend import Accelerator
from jaxfix.model.findings import Severity
from jaxfix.model.request import Request
from jaxfix.verifier import memory
from jaxfix.workflows import examine

MI300, TPU_VM = node("gfx942", ROCM_7_2), box(tpu=Tpu("v5e", 4))
IMAGE = box(amd=Amd(rocm=(ROCM_7_2,)))
ROCM, TPU = Accelerator.ROCM, Accelerator.TPU
NO_DEVICE = RuntimeError("Unknown backend: 'gpu' requested")


def with_rocm(bench, version="0.11.1", **facts):
    for name in ("jax", "jax-rocm7-plugin", "jax-rocm7-pjrt"):
        bench.add(name, version)
    return bench.installation(version, plugin=None, **facts)


def with_libtpu(bench, libtpu="0.0.42", **facts):
    bench.add("jax", "0.10.2")
    bench.add("libtpu", libtpu)
    return bench.installation("0.10.2", plugin=None, **facts)


def failed(result):
    return [check.name for check in result.failures]


def examined(installation):
    return diagnose.findings(installation, backends.prove(installation), backends.look(installation))


def test_with_an_amd_gpu_only_the_gpu_is_a_pass(bench):
    installation = with_rocm(bench, host=MI300)
    result = backends.prove(installation, require_gpu=True)
    assert (result.level, result.passed, result.unproven) == ("gpu", True, None)
    assert [(start.job["platform"], start.env.get("JAX_PLATFORMS")) for start in bench.starts] == [("gpu", None)]
    bench.answers["devices"] = NO_DEVICE
    assert (backends.prove(installation).level, failed(backends.prove(installation))) == ("gpu", ["devices"])


def test_a_plugin_that_does_not_load_is_the_cause_of_a_failure_on_the_gpu(bench):
    bench.answers.update({"devices": NO_DEVICE, "load rocm": OSError("libamdhip64.so.7: cannot open")})
    root = examined(with_rocm(bench, host=node("gfx942", ROCM_6_4)))[0]
    assert root.cause == "non-nvidia-accelerator" and "libamdhip64.so.7" in root.evidence and "ROCm 7.2" in root.remedy
    assert any("ROCm 6.4.1 at /opt/rocm-6.4.1 lacks" in symptom for symptom in root.symptoms)


@pytest.mark.parametrize(
    "version, target, level, last",
    [
        ("0.10.2", MI300, "compile", ["load rocm", "compile gfx942", "kernels"]),
        ("0.10.1", MI300, "load", ["load rocm", "kernels"]),
        ("0.11.1", IMAGE, "load", ["collective", "load rocm"]),
    ],
)
def test_with_no_gpu_the_plugin_is_loaded_and_compiles_where_it_can(bench, version, target, level, last):
    installation = with_rocm(bench, version, host=IMAGE, target=target)
    result = backends.prove(installation)
    assert (result.level, result.passed) == (level, True) and "nothing has run on a GPU" in result.unproven
    assert [check.name for check in result.checks][-len(last) :] == last
    assert bench.starts[0].job["rocm_plugin"] == "jax_rocm7_plugin" and bench.starts[0].env["JAX_PLATFORMS"] == "cpu"
    assert failed(backends.prove(installation, require_gpu=True)) == ["gpu"]


def test_a_gpu_that_xla_would_compile_for_and_refuse_fails_where_it_is_absent(bench):
    for host in (IMAGE, MI300):
        assert failed(backends.prove(with_rocm(bench, host=host, target=node("gfx1031", ROCM_7_2)))) == ["kernels"]
    assert "Nothing has run on gfx90a" in backends.prove(with_rocm(bench, host=MI300, target=node("gfx90a"))).unproven


def test_the_table_fails_no_plugin_that_it_lacks_and_no_gpu_that_is_allowed(bench):
    facts = {"host": IMAGE, "target": node("gfx1031", ROCM_7_2)}
    assert backends.prove(with_rocm(bench, "0.13.0", **facts)).passed
    assert backends.prove(with_rocm(bench, allow=frozenset(["non-nvidia-accelerator"]), **facts)).passed


def test_only_a_failure_to_load_is_blamed_on_rocm(bench):
    bench.answers["jit"] = RuntimeError("out of order")
    assert [check.detail for check in backends.prove(with_rocm(bench, host=IMAGE)).failures] == ["out of order"]


@pytest.mark.parametrize("hidden, answer", [(True, "jit"), (False, "import")])
def test_no_other_choice_of_gpus_is_tried_where_it_cannot_help(bench, hidden, answer):
    gpus = (AmdGpu("gfx1036", in_use=False, visible=not hidden, indices=(0,)), AmdGpu("gfx1100", indices=(1,)))
    bench.answers[answer] = RuntimeError("out of order")
    assert not backends.prove(with_rocm(bench, host=box(amd=Amd(gpus, (ROCM_7_2,))))).passed
    assert not any("ROCR_VISIBLE_DEVICES" in start.env for start in bench.starts)


def test_gpus_of_two_kinds_are_tried_one_kind_alone_and_only_the_failures_get_that_remedy(bench):
    bench.answers["jit"] = lambda env: {} if env.get("ROCR_VISIBLE_DEVICES") == "0,2" else RuntimeError("invalid")
    result = backends.prove(with_rocm(bench, host=node("gfx942 gfx90a gfx942", ROCM_7_2)))
    assert [check.name for check in result.checks if "=0,2" in (check.remedy or "")] == ["jit"]


def test_a_gpu_of_unknown_kind_does_not_speak_for_the_declared_ones(bench):
    host = box(amd=Amd((AmdGpu(),), (ROCM_7_2,)))
    assert failed(backends.prove(with_rocm(bench, host=host, target=node("gfx942 gfx1031")))) == ["kernels"]
    result = backends.prove(with_rocm(bench, host=host, target=MI300))
    assert (result.level, result.passed) == ("gpu", True) and "may not hold for gfx942" in result.unproven
    assert backends.prove(with_rocm(bench, host=host)).unproven is None


def test_a_missing_rocm_fails_a_build_that_was_asked_for_unless_the_target_is_said_to_have_one(bench):
    bench.answers["load rocm"] = OSError("libamdhip64.so.7: cannot open")
    assert failed(backends.prove(with_rocm(bench, wanted=ROCM))) == ["load rocm"]
    for facts in ({"wanted": ROCM, "target": box(amd=Amd(rocm=(Rocm(version="7.2"),)))}, {}):
        result = backends.prove(with_rocm(bench, **facts))
        assert (result.level, result.passed) == ("cpu", True) and "was not loaded" in result.unproven


def test_a_failure_that_goes_away_without_the_integrated_gpu_names_the_variable(bench):
    amd = node("gfx1036 gfx1100", ROCM_7_2).amd
    host = box(amd=amd._replace(gpus=(amd.gpus[0]._replace(integrated=True, in_use=False), amd.gpus[1])))
    bench.answers["jit"] = lambda env: (
        {} if env.get("ROCR_VISIBLE_DEVICES") == "1" else RuntimeError("invalid function")
    )
    root = examined(with_rocm(bench, host=host))[0]
    assert root.is_fault and "export ROCR_VISIBLE_DEVICES=1" in root.remedy
    bench.answers["jit"] = RuntimeError("out of order")
    assert "all passes" not in examined(with_rocm(bench, host=host))[0].remedy


def test_gpus_that_jax_left_out_are_counted(bench):
    bench.answers["devices"] = {"devices": ["AMD Instinct MI300X"]}
    assert "1 of the 2" in backends.prove(with_rocm(bench, host=node("gfx942 gfx942", ROCM_7_2))).unproven
    assert backends.prove(with_rocm(bench, host=MI300)).unproven is None


@pytest.mark.parametrize(
    "state, cause, remedy",
    [(AmdState.NO_ACCESS, "gpu-not-exposed", "render and video"), (AmdState.HIDDEN, "env-hides-gpu", "Unset")],
)
def test_a_gpu_that_cannot_be_used_is_the_cause_unless_the_target_is_elsewhere(bench, state, cause, remedy):
    host = node("gfx942", ROCM_7_2, state=state, problem="So it is.")
    assert backends.prove(with_rocm(bench, host=host, gpu_declared=True)).level == "compile"
    bench.answers["devices"] = NO_DEVICE
    root = examined(with_rocm(bench, host=host))[0]
    assert (root.cause, root.evidence) == (cause, "So it is.") and remedy in root.remedy and root.lies_outside_packages


def looked(installation):
    return [(found.cause, found.severity, found.evidence) for found in backends.look(installation)]


def test_a_rocm_build_with_no_gpu_gets_a_warning_unless_the_target_is_elsewhere(bench):
    assert looked(with_rocm(bench, host=IMAGE)) == [
        ("gpu-not-exposed", Severity.WARNING, "A ROCm build is installed, and no AMD GPU is visible")
    ]
    closed = node("gfx942", ROCM_7_2, state=AmdState.NOT_EXPOSED, problem="So it is.")
    assert looked(with_rocm(bench, host=closed)) == [("gpu-not-exposed", Severity.WARNING, "So it is.")]
    assert looked(with_rocm(bench, host=closed, gpu_declared=True)) == []


def test_a_gpu_that_is_here_is_tested_though_it_was_declared_too(bench):
    assert backends.prove(with_rocm(bench, host=MI300, gpu_declared=True)).level == "gpu"
    hidden = node("gfx942", ROCM_7_2, state=AmdState.HIDDEN, problem="So it is.")
    assert "kernels" in [
        check.name for check in backends.prove(with_rocm(bench, host=hidden, gpu_declared=True)).checks
    ]


def test_doctor_warns_of_an_integrated_gpu_and_not_of_an_override(bench):
    gpus = (AmdGpu("gfx1036", integrated=True, in_use=False, indices=(0,)), AmdGpu("gfx1031", indices=(1,)))
    (found,) = backends.look(with_rocm(bench, host=box(amd=Amd(gpus, (ROCM_7_2,), gfx_override="gfx1030"))))
    assert found.severity is Severity.WARNING and "ROCR_VISIBLE_DEVICES=1" in found.remedy


def test_a_rocm_that_pip_installed_is_loaded_and_the_machines_is_not_missed(bench):
    bench.add("rocm-sdk-core", "7.11.0")
    assert backends.prove(with_rocm(bench)).level == "load" and looked(with_rocm(bench, host=node("gfx942"))) == []


def test_a_rocm_that_is_only_unknown_is_no_suspect(bench):
    assert looked(with_rocm(bench, "0.12.0", target=box(amd=Amd((AmdGpu("gfx942"),))), gpu_declared=True)) == []


def test_a_jaxlib_with_rocm_inside_is_tested_on_the_gpu_or_else_on_the_cpu(bench):
    bench.add("jax", "0.4.30")
    for host, level in ((MI300, "gpu"), (IMAGE, "cpu")):
        installation = bench.installation("0.4.30+rocm621", host=host, gpu_declared=True)
        assert (backends.prove(installation).level, looked(installation)) == (level, [])
    bench.answers["devices"] = NO_DEVICE
    assert failed(backends.prove(bench.installation("0.4.30+rocm621", host=MI300))) == ["devices"]


@pytest.mark.parametrize("name", ["jax-rocm7-plugin", "libtpu"])
def test_an_environment_that_has_lost_its_jax_is_still_looked_at(bench, name):
    bench.add(name, "0.11.1")
    installation = bench.installation("0.11.1", plugin=None, host=MI300._replace(tpu=TPU_VM.tpu))
    bench.answers["import"] = ImportError("No module named 'jax'")
    assert failed(backends.prove(installation)) == ["import"]
    assert "non-nvidia-accelerator" not in [found.cause for found in backends.look(installation)]


def test_a_fix_of_the_plugin_is_no_skew_and_a_missing_half_is(bench):
    with_rocm(bench, "0.9.1")
    bench.add("jax-rocm7-plugin", "0.9.1.post6")
    assert examined(bench.installation("0.9.1", plugin=None, host=MI300)) == ()
    del bench.dists["jax-rocm7-pjrt"]
    assert [found.cause for found in examined(bench.installation("0.9.1", plugin=None, host=MI300))] == ["version-skew"]


def test_of_two_vendors_plugins_the_one_with_its_hardware_is_tested_and_a_pass_stands(bench):
    with_rocm(bench)
    bench.add("jax-cuda12-pjrt", "0.11.1")
    installation = bench.installation("0.11.1", plugin=12, host=MI300)
    assert installation.backend.name == "rocm7" and not any(found.is_fault for found in examined(installation))
    assert installation._replace(host=box()).backend.name == "cuda12"
    assert installation._replace(wanted=Accelerator.CUDA).backend.name == "cuda12"


@pytest.mark.parametrize("host, extra", [(MI300, "jax[rocm]"), (TPU_VM, "jax[tpu]")])
def test_hardware_that_a_cpu_build_leaves_idle_is_a_warning_and_fails_a_strict_run(bench, host, extra):
    bench.add("jax", "0.4.25")
    installation = bench.installation("0.4.25", plugin=None, host=host)
    (found,) = examined(installation)
    assert found.severity is Severity.WARNING and extra in found.remedy
    (check,) = backends.prove(installation, require_gpu=True).failures
    assert extra in check.remedy and examined(installation._replace(cpu_wanted=True)) == ()


def test_a_build_of_another_kind_than_is_wanted_fails(bench):
    assert failed(backends.prove(with_rocm(bench, host=IMAGE, wanted=TPU))) == ["build"]


def test_a_strict_run_names_the_build_for_the_hardware_that_is_there(bench):
    (check,) = backends.prove(with_libtpu(bench, host=MI300), require_gpu=True).failures
    assert check.name == "build" and "jax[rocm]" in check.remedy


@pytest.mark.parametrize("on_file, failures", [(MI300, []), (TPU_VM, ["build"]), (box("580.65", "8.0"), ["build"])])
def test_a_build_must_be_for_the_machine_on_file(bench, on_file, failures):
    installation = examine.installation_of(with_rocm(bench).environment, IMAGE, [on_file], Request(()))
    assert failed(backends.prove(installation)) == failures


@pytest.mark.parametrize("build", [with_rocm, with_libtpu])
@pytest.mark.parametrize("on_file, cpu", [(box(amd=Amd((AmdGpu(),))), False), (TPU_VM, True), (MI300, True)])
def test_a_machine_on_file_that_may_get_the_cpu_build_demands_no_other(bench, build, on_file, cpu):
    bench.answers["load rocm"] = OSError("libamdhip64.so.7: cannot open")
    installation = examine.installation_of(build(bench).environment, box(), [on_file], Request(cpu=cpu))
    assert backends.prove(installation).passed


def test_a_plugin_for_another_rocm_is_a_fault_of_the_packages_and_a_rocm_off_the_path_is_not(bench):
    bench.answers["load rocm"] = OSError("libamdhip64.so.7: cannot open")
    for other in (ROCM_6_4, ROCM_6_4._replace(folder="/sw/rocm/lib")):
        assert not examined(with_rocm(bench, host=box(amd=Amd(rocm=(other,))), wanted=ROCM))[0].lies_outside_packages
    off_path = box(amd=Amd(rocm=(ROCM_7_2._replace(folder="/sw/rocm/lib"),)))
    root = examined(with_rocm(bench, host=off_path, wanted=ROCM))[0]
    assert root.lies_outside_packages and "/sw/rocm/lib on LD_LIBRARY_PATH" in root.remedy


def test_under_wsl_the_one_device_file_is_reason_to_try_the_gpu(bench, monkeypatch, tmp_path):
    monkeypatch.setattr("jaxfix.backends.rocm.smoke._WSL_DEVICE", str(tmp_path / "dxg"))
    installation = with_rocm(bench, host=IMAGE._replace(wsl=True), target=MI300)
    assert backends.prove(installation).level == "compile"
    (tmp_path / "dxg").touch()
    assert backends.prove(installation).level == "gpu"
    for of_another in (box(wsl=True), box("580.65", "8.0", wsl=True, amd=IMAGE.amd)):
        assert backends.prove(installation._replace(host=of_another)).level != "gpu"


@pytest.mark.parametrize("host", [node("gfx1100"), node("gfx803", ROCM_7_2)])
def test_a_radeon_that_jax_could_not_use_is_not_held_against_the_cpu_build(bench, host):
    bench.add("jax", "0.4.25")
    assert examined(bench.installation("0.4.25", plugin=None, host=host)) == ()


def test_on_the_chips_the_level_is_tpu(bench):
    result = backends.prove(with_libtpu(bench, host=TPU_VM), require_gpu=True)
    assert (result.level, result.passed, bench.starts[0].job["platform"]) == ("tpu", True, "tpu")


@pytest.mark.parametrize("host", [box(), box(tpu=Tpu(exposed=False))])
def test_with_no_chip_only_the_cpu_is_tried_whatever_the_image_says(bench, monkeypatch, host):
    monkeypatch.setenv("JAX_PLATFORMS", "tpu,cpu")
    installation = with_libtpu(bench, host=host, wanted=TPU)
    result = backends.prove(installation)
    assert (result.level, result.passed) == ("cpu", True) and "libtpu was not started" in result.unproven
    assert [(start.job["platform"], start.env["JAX_PLATFORMS"]) for start in bench.starts] == [("cpu", "cpu")]
    assert failed(backends.prove(installation, require_gpu=True)) == ["gpu"]


def test_another_libtpu_than_the_pin_fails_an_image_and_only_explains_a_failure_on_the_chips(bench):
    assert failed(backends.prove(with_libtpu(bench, "0.0.17", wanted=TPU))) == ["build"]
    assert [found.severity for found in examined(with_libtpu(bench, "0.0.17"))] == [Severity.WARNING]
    on_chips = with_libtpu(bench, "0.0.17", host=TPU_VM)
    assert examined(on_chips) == ()
    bench.answers["devices"] = RuntimeError("it would not start")
    root = examined(on_chips)[0]
    assert root.cause == "version-skew" and "libtpu==0.0.42.*" in root.evidence and "jax[tpu]" in root.remedy


def test_a_later_libtpu_or_an_allowed_one_fails_no_image_and_is_not_called_the_pin(bench):
    for libtpu, allow in (("0.0.53", ()), ("0.0.17", ("version-skew",))):
        result = backends.prove(with_libtpu(bench, libtpu, wanted=TPU, allow=frozenset(allow)))
        assert result.passed and "build" not in [check.name for check in result.checks]
    assert backends.prove(with_libtpu(bench, wanted=TPU)).checks[-1].name == "build"
    assert backends.prove(with_libtpu(bench, "0.0.17", wanted=TPU, host=TPU_VM)).passed


def test_a_nightly_in_place_of_libtpu_fails_an_image(bench):
    bench.add("jax", "0.10.2")
    bench.add("libtpu-nightly", "0.1.dev20241002")
    (check,) = backends.prove(bench.installation("0.10.2", plugin=None, wanted=TPU)).failures
    assert check.detail == "jax 0.10.2 asks for libtpu==0.0.42.*, and libtpu-nightly 0.1.dev20241002 is installed"


def test_a_container_without_its_hosts_tpu_gets_a_warning_unless_it_is_an_image_build(bench):
    host = box(tpu=Tpu(exposed=False))
    assert [cause for cause, _, _ in looked(with_libtpu(bench, host=host))] == ["gpu-not-exposed"]
    assert looked(with_libtpu(bench, host=host, gpu_declared=True)) == looked(with_libtpu(bench, host=TPU_VM)) == []


@pytest.mark.parametrize("jax, faults", [("0.5.0", []), ("0.5.1", ["macos"])])
def test_jax_metal_is_not_tried_and_is_a_fault_beside_a_later_jax(bench, jax, faults):
    bench.add("jax", jax)
    bench.add("jax-metal", "0.1.1")
    installation = bench.installation(jax, plugin=None)
    installation.environment.dists["jax"] = bench.dists["jax"]._replace(requires=("jaxlib",))
    assert "not jax-metal 0.1.1" in backends.prove(installation).unproven
    assert [found.cause for found in examined(installation) if found.is_fault] == faults


def test_a_cpu_build_names_each_plugin_that_it_did_not_try_and_no_other(bench):
    bench.add("jax-metal", "0.1.1")
    assert looked(bench.installation("0.5.0", plugin=None)) == []  # there is no jax to hold it against
    del bench.dists["jax-metal"]
    bench.add("jax", "0.10.2")
    assert backends.prove(bench.installation("0.10.2", plugin=None)).unproven is None
    assert "not libtpu 0.0.42" in backends.prove(with_libtpu(bench, host=TPU_VM, cpu_wanted=True)).unproven


def test_a_pass_is_not_remembered_past_a_change_of_gpu_rocm_or_variables(bench, monkeypatch):
    installation = with_rocm(bench, host=MI300)
    memory.remember(installation, backends.prove(installation))
    assert memory.recall(installation).level == "gpu"
    for host in (node("gfx90a", ROCM_7_2), node("gfx942", ROCM_6_4)):
        assert memory.recall(installation._replace(host=host)) is None
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "10.3.0")
    assert memory.recall(installation) is None


def test_a_pass_ends_when_rocms_libraries_change_and_outlasts_other_variables(bench, tmp_path, monkeypatch):
    root = tmp_path / "rocm"
    installation = with_rocm(bench, host=node("gfx942", ROCM_7_2._replace(root=str(root))))
    memory.remember(installation, backends.prove(installation))
    monkeypatch.setenv("COLUMNS", "33")
    assert memory.recall(installation)
    (root / "lib").mkdir(parents=True)
    assert memory.recall(installation) is None


def test_a_pass_on_a_tpu_is_remembered(bench):
    installation = with_libtpu(bench, host=TPU_VM)
    memory.remember(installation, backends.prove(installation))
    assert memory.recall(installation).level == "tpu"


def test_other_vendors_variables_do_not_end_a_pass_on_the_cpu(bench, monkeypatch):
    installation = bench.installation("0.4.25", plugin=None, host=box())
    memory.remember(installation, backends.prove(installation))
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "10.3.0")
    assert memory.recall(installation)


@pytest.mark.parametrize("build, device", [(with_rocm, "GPU"), (with_libtpu, "TPU")])
def test_a_strict_run_names_the_hardware_that_is_absent(bench, build, device):
    (check,) = backends.prove(build(bench, host=IMAGE), require_gpu=True).failures
    assert f"no {device} is visible" in check.detail


def test_a_strict_run_of_a_cpu_build_with_no_gpu_fails_for_both(bench):
    installation = bench.installation("0.4.25", plugin=None, host=box())
    build, gpu = backends.prove(installation, require_gpu=True).failures
    assert (build.cause, gpu.cause) == ("cpu-only-jaxlib", "gpu-not-exposed") and "none is installed" in build.detail


def test_a_strict_run_passes_on_the_builds_own_gpu_beside_another_makers(bench):
    both = box("580.65", "8.0", amd=MI300.amd)
    assert backends.prove(with_rocm(bench, host=both), require_gpu=True).passed


def test_a_rocm_build_where_cudas_is_wanted_is_named(bench):
    installation = with_rocm(bench, host=MI300)._replace(wanted=Accelerator.CUDA)
    build = backends.prove(installation).failures[0]
    assert build.cause == "cpu-only-jaxlib" and "is for ROCm 7" in build.detail
