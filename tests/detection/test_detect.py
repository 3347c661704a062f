"""The driver, the GPUs and the host, on made-up machines."""

from __future__ import annotations

import json
import os
import shutil
import sys

import fake_driver
import launching_rig
import pytest

from jaxfix.detection import children, host, machine_file
from jaxfix.detection.look import detect
from jaxfix.doctor.log.explain import explain_text
from jaxfix.model.errors import BadInput
from jaxfix.model.machine import Driver, Gpu, GpuState
from jaxfix.model.progress import Progress
from jaxfix.rules import diagnoses
from jaxfix.rules.causes import Cause
from jaxfix.rules.cuda_errors import NO_DEVICE, STUB_LIBRARY, error_of
from jaxfix.workflows import inspection

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="lays out a Linux machine")

HEADING = "| NVIDIA-SMI 470.1  Driver Version: 470.82.01  CUDA Version: {} |"


class Box:
    """A file system to detect, in an environment with nothing of this machine's."""

    def __init__(self, root, monkeypatch):
        self.root = root.resolve()
        self.monkeypatch = monkeypatch
        for name in set(os.environ) - {"HOME", "PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(name)
        self.set(PATH=self.root / "usr/bin")

    def set(self, **variables):
        for name, value in variables.items():
            self.monkeypatch.setenv(name, str(value))

    def write(self, name, text=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def script(self, name, body):
        self.write(name, f"#!/bin/sh\n{body}\n").chmod(0o755)

    def card(self, kind="0x030200", vendor="0x10de", device="0x1db4"):
        for name, value in {"class": kind, "vendor": vendor, "device": device}.items():
            self.write(f"sys/bus/pci/devices/0000:01:00.0/{name}", value + "\n")

    def module(self, version):
        self.write("proc/driver/nvidia/version", f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {version}  Thu\n")

    def detect(self, **variables):
        self.set(**variables)
        return detect(str(self.root))


@pytest.fixture
def box(tmp_path, monkeypatch):
    return Box(tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    return fake_driver.build(tmp_path_factory.mktemp("driver"), nvml=True)


@pytest.fixture
def install(libraries, box):
    """Put the fake driver on LD_LIBRARY_PATH. A library that does not load hides any real one."""

    def install(folder="driver", cuda="libcuda.so.1", nvml=False):
        place = box.write(f"{folder}/libnvidia-ml.so.1").parent
        if nvml:
            shutil.copy(libraries / "libnvidia-ml.so.1", place)
        if cuda:
            shutil.copy(libraries / "libcuda.so.1", place / cuda)
        else:
            box.write(f"{folder}/libcuda.so.1")
        if cuda and cuda != "libcuda.so.1":
            (place / "libcuda.so.1").symlink_to(cuda)
        box.set(LD_LIBRARY_PATH=place)

    return install


def test_a_bare_machine(box):
    found = box.detect()
    assert (found.gpu_state, found.driver, found.gpus, found.toolkits, found.notes) == (
        GpuState.NO_GPU,
        None,
        (),
        (),
        (),
    )
    assert not (found.container or found.wsl or found.tegra or found.login_node or found.accelerators)


def test_libcuda_and_nvml_together(box, install):
    install(nvml=True)
    found = box.detect(FAKE_GPUS="70,120", CUDA_VISIBLE_DEVICES="GPU-a1a1")
    assert (found.gpu_state, found.driver) == (GpuState.READY, Driver("550.54.14", "12.4"))
    assert found.gpus == (Gpu("Fake GPU 0", "7.0", 8192, 1000, False), Gpu("Fake GPU 1", "12.0", 8192, 1001))
    assert (found.sources["driver.version"], found.sources["gpus"]) == ("NVML", "libcuda")


@pytest.mark.parametrize("value", ["", "-1", "2", "GPU-deadbeef"])
def test_hidden_gpus_are_listed(box, install, value):
    install()
    found = box.detect(FAKE_GPUS="70,89", CUDA_VISIBLE_DEVICES=value)
    assert (found.gpu_state, len(found.gpus_in_use)) == (GpuState.HIDDEN, 2)
    written = json.dumps(machine_file.to_json(found))
    assert "deadbeef" not in written and "a0a0a0" not in written


@pytest.mark.parametrize(
    ("init", "state", "evidence"),
    [
        ("35", GpuState.NOT_READY, "error 35"),
        ("100", GpuState.NOT_READY, "error 100"),
        ("802", GpuState.NOT_READY, "Fabric Manager"),
        ("803", GpuState.MISMATCH, "550.54.14"),
        ("804", GpuState.MISMATCH, "error 804"),
        ("crash", GpuState.NOT_READY, "cuInit crashed (SIGSEGV)"),
        ("hang", GpuState.NOT_READY, "cuInit did not answer in time"),
    ],
)
def test_a_failing_cuinit_keeps_earlier_facts(box, install, init, state, evidence):
    install()
    box.card()
    box.module("550.54.14")
    box.set(JAXFIX_PROBE_TIMEOUT=30)
    if init == "hang":
        box.set(JAXFIX_PROBE_TIMEOUT=1.5)
    found = box.detect(FAKE_INIT=init)
    assert (found.gpu_state, found.driver) == (state, Driver("550.54.14", "12.4"))
    assert evidence in found.gpu_problem


@pytest.mark.parametrize(("folder", "init"), [("lib", STUB_LIBRARY), ("stubs", -1)])
def test_a_stub_hides_the_driver(box, install, folder, init):
    install(folder)
    box.card()
    box.module("550.54.14")
    found = box.detect(FAKE_INIT=init)
    assert (found.gpu_state, found.driver, found.cuda_error) == (GpuState.STUB, Driver("550.54.14"), init)
    assert "link stub" in found.gpu_problem
    assert found.driver_fault == (Cause.SYSTEM_LIBS_SHADOW_PIP, error_of(STUB_LIBRARY).remedy)


@pytest.mark.parametrize("code", list(map(int, diagnoses.document()["cuda-error"])))
def test_an_error_means_the_same_live_and_in_a_log(box, install, code):
    install()
    box.card()
    box.module("550.54.14")
    found = box.detect(FAKE_INIT=code)
    (logged,) = explain_text(f"failed call to cuInit: UNKNOWN ERROR ({code})")
    assert (found.cuda_error, logged.cause) == (code, error_of(code).cause)
    if code == NO_DEVICE:  # only the live machine shows that the GPU is within reach
        assert found.driver_fault.cause is Cause.DRIVER_NOT_READY
    else:
        assert found.driver_fault == (logged.cause, logged.remedy)


@pytest.mark.parametrize("init", ["0", "crash"])
def test_no_error_code_unless_cuinit_returns_one(box, install, init):
    install()
    assert box.detect(FAKE_INIT=init).cuda_error is None


@pytest.mark.parametrize("container", [False, True])
def test_error_35_alone_is_an_old_driver(box, install, container):
    install()
    box.card()
    if container:
        box.write(".dockerenv")
    found = box.detect(FAKE_INIT=35)
    assert (found.gpu_state, found.driver_fault.cause) == (GpuState.NOT_READY, Cause.DRIVER_TOO_OLD)


@pytest.mark.parametrize(("libcuda", "nvml_init"), [("libcuda.so.550.90.07", 0), ("libcuda.so.1", 18)])
def test_error_35_with_other_evidence_is_a_mismatch(box, install, libcuda, nvml_init):
    install(cuda=libcuda, nvml=True)
    box.module("550.54.14")
    found = box.detect(FAKE_INIT=35, FAKE_NVML_INIT=nvml_init)
    assert (found.gpu_state, found.cuda_error) == (GpuState.MISMATCH, 35)
    assert found.driver_fault.cause is Cause.DRIVER_LIBRARY_MISMATCH


def test_a_driver_off_the_loaders_path_is_found_with_its_folder(box, install):
    install("run/opengl-driver/lib", nvml=True)
    on_the_path = box.detect()
    assert (on_the_path.driver_folder, on_the_path.nvml) == (None, True)
    install("elsewhere", cuda=None)
    found = box.detect()
    assert (found.gpu_state, found.driver_folder) == (GpuState.READY, f"{box.root}/run/opengl-driver/lib")


@pytest.mark.parametrize(("nvml", "init", "works"), [(False, "0", False), (True, "999", False), (True, "crash", None)])
def test_whether_nvml_starts(box, install, nvml, init, works):
    install(nvml=nvml)
    assert box.detect(FAKE_NVML_INIT=init).nvml is works
    assert box.detect(FAKE_INIT=100).nvml is None


@pytest.mark.parametrize("beside", [{"RIG_MIG": "0"}, {"RIG_DEAD": "0"}], ids=str)
def test_the_driver_has_the_last_word_on_what_the_variable_selects(box, beside):
    box.set(LD_LIBRARY_PATH=launching_rig.driver(box.root / "driver"), RIG_GPUS="80,90,90", **beside)
    found = box.detect(CUDA_VISIBLE_DEVICES="1,2")
    assert (found.gpu_state, found.capabilities) == (GpuState.READY, ("9.0", "9.0"))
    assert box.detect(CUDA_VISIBLE_DEVICES="7").gpu_state is not GpuState.READY


def test_the_driver_gets_longer_than_other_probes_and_the_wait_is_visible(box, monkeypatch):
    monkeypatch.setattr(children.run, "__kwdefaults__", {"usual": 0.1})
    monkeypatch.setattr(inspection, "_SECONDS_IN_SILENCE", 0.1)
    box.set(LD_LIBRARY_PATH=launching_rig.driver(box.root / "driver"), RIG_GPUS="80,80", RIG_SECONDS_PER_GPU=0.4)
    steps, progress = [], Progress()
    progress.step = steps.append
    assert inspection.Inspection(None).host(progress).gpu_state is GpuState.READY
    assert len(steps) == 1 and children.DRIVER_TIMEOUT >= 16 * 3


def test_a_crash_in_nvml_costs_only_a_note(box, install):
    install(nvml=True)
    found = box.detect(FAKE_NVML_INIT="crash")
    assert (found.gpu_state, found.notes) == (GpuState.READY, ("nvmlInit_v2 crashed (SIGSEGV).",))


@pytest.mark.parametrize(("folder", "init"), [("lib", 34), ("stubs", -1), ("lib", 100), ("compat", 803)])
def test_a_library_without_hardware_is_no_gpu(box, install, folder, init):
    install(folder)
    found = box.detect(FAKE_INIT=init)
    assert (found.gpu_state, found.driver, found.gpu_problem, len(found.notes)) == (GpuState.NO_GPU, None, None, 1)


def test_an_upgrade_without_a_reboot(box, install):
    install(cuda="libcuda.so.550.90.07")
    box.module("550.54.14")
    found = box.detect(FAKE_INIT=999)
    assert (found.gpu_state, found.driver.version) == (GpuState.MISMATCH, "550.54.14")
    assert "550.90.07" in found.gpu_problem


@pytest.mark.parametrize(("module", "forward"), [("470.82.01", True), ("550.54.14", False), (None, False)])
def test_forward_compatibility(box, install, module, forward):
    install(cuda="libcuda.so.550.54.14")
    if module:
        box.module(module)
    assert box.detect().driver == Driver(module or "550.54.14", "12.4", forward)


@pytest.mark.parametrize(
    ("kind", "container", "libcuda", "state"),
    [
        ("0x030000", False, False, GpuState.NO_DRIVER),
        ("0x030200", False, True, GpuState.NO_DRIVER),
        ("0x030200", True, False, GpuState.NOT_EXPOSED),
        ("0x030200", True, True, GpuState.NOT_EXPOSED),
        ("0x040300", False, False, GpuState.NO_GPU),
        ("0x068000", False, True, GpuState.NO_GPU),
    ],
)
def test_hardware_alone(box, install, kind, container, libcuda, state):
    if libcuda:
        install()
    else:
        install(cuda=None)
    box.card(kind)
    if container:
        box.write(".dockerenv")
    assert box.detect(FAKE_INIT=100).gpu_state == state


def test_a_job_that_asked_for_no_gpu(box, install):
    install()
    box.module("550.54.14")
    box.write("proc/driver/nvidia/gpus/0000:01:00.0/information", "Model: \t\t Tesla V100-SXM2-16GB\nGPU UUID: GPU-1\n")
    found = box.detect(FAKE_INIT=100, SLURM_JOB_ID=7)
    assert (found.gpu_state, found.gpus) == (GpuState.NOT_EXPOSED, (Gpu("Tesla V100-SXM2-16GB", "7.0"),))


@pytest.mark.parametrize(("cuda", "state"), [("11.4", GpuState.READY), ("N/A", GpuState.NOT_EXPOSED)])
def test_an_old_nvidia_smi_gives_the_capability_by_name(box, install, cuda, state):
    install(cuda=None)
    box.write(".dockerenv")
    box.script(
        "usr/bin/nvidia-smi",
        f"""case "$1" in
            *compute_cap*) echo 'Field "compute_cap" is not a valid field to query.'; exit 2;;
            --query*) echo 'Tesla K80, 470.82.01, 11441 MiB, 11000 MiB, GPU-12ab';;
            *) echo '{HEADING.format(cuda)}';;
        esac""",
    )
    found = box.detect()
    assert (found.gpu_state, found.driver.version) == (state, "470.82.01")
    assert found.gpus == (Gpu("Tesla K80", "3.7", 11441, 11000),)
    assert (found.sources["compute_capability"], found.toolkits) == ("the GPU's name", ())


def test_nvidia_smi_reports_a_mismatch(box):
    box.module("535.54.03")
    box.script("usr/bin/nvidia-smi", "echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18")
    found = box.detect()
    assert (found.gpu_state, found.driver) == (GpuState.MISMATCH, Driver("535.54.03"))


def test_wsl(box, install):
    install("usr/lib/wsl/lib", cuda="libcuda.so.1.1")
    box.write("dev/dxg")
    box.write("run/systemd/container", "wsl\n")
    box.script("usr/lib/wsl/lib/nvidia-smi", f"echo '{HEADING.format('12.4')}'")
    found = box.detect()
    assert (found.wsl, found.container, found.gpu_state) == (True, False, GpuState.READY)
    assert found.driver == Driver("470.82.01", "12.4")


def test_jetson(box, install):
    install(cuda="libcuda.so.1.1")
    box.write("etc/nv_tegra_release", "# R35 (release), REVISION: 4.1, GCID: 1\n")
    found = box.detect(FAKE_GPUS=87, FAKE_CUDA=11040)
    assert (found.tegra, found.driver, found.gpus[0].compute_capability) == ("35.4.1", Driver(None, "11.4"), "8.7")


def test_windows(box, monkeypatch):
    monkeypatch.setattr(host, "platform", lambda: ("windows", "x86_64"))
    box.script(
        "Windows/System32/nvidia-smi.exe", f"echo '{HEADING.format('11.4')}'; echo '|   0  Tesla T4   TCC | 0 | 0 |'"
    )
    found = box.detect(SYSTEMROOT=box.root / "Windows")
    assert (found.os, found.glibc, found.gpu_state) == ("windows", None, GpuState.READY)
    assert found.gpus == (Gpu("Tesla T4", "7.5"),)


def test_macos(box, monkeypatch):
    monkeypatch.setattr(host, "platform", lambda: ("macos", "arm64"))
    box.write("System/Library/CoreServices/SystemVersion.plist", "<key>ProductVersion</key>\n\t<string>14.5</string>")
    found = box.detect()
    assert (found.os, found.arch, found.macos, found.glibc, found.gpu_state) == (
        "macos",
        "arm64",
        "14.5",
        None,
        "no-gpu",
    )


@pytest.mark.parametrize(("flags", "avx"), [("sse2 avx avx2", True), ("sse2 avx_vnni", False)])
def test_processor_and_musl(box, monkeypatch, flags, avx):
    monkeypatch.setattr(host, "platform", lambda: ("linux", "x86_64"))
    monkeypatch.setattr(os, "confstr", lambda name: None)
    box.write("lib/ld-musl-x86_64.so.1")
    box.write("proc/cpuinfo", f"processor\t: 0\nflags\t\t: {flags}\n")
    found = box.detect()
    assert (found.avx, found.musl, found.glibc) == (avx, True, None)


def test_login_node(box):
    box.script("usr/bin/sbatch", "")
    assert box.detect().login_node
    assert not box.detect(SLURM_JOB_ID=1).login_node


def test_a_base_image_sets_two_variables(box):
    assert box.detect(CUDA_VERSION="12.4.1").base_image_cuda is None
    assert box.detect(NVIDIA_REQUIRE_CUDA="cuda>=12.4").base_image_cuda == "12.4.1"


@pytest.mark.parametrize("value", ["soon", "0", "-1", "nan"])
def test_a_bad_time_limit(box, value):
    with pytest.raises(BadInput, match="JAXFIX_PROBE_TIMEOUT"):
        box.detect(JAXFIX_PROBE_TIMEOUT=value)
