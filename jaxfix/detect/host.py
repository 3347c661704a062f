"""The operating system, the processor and the kind of place this is."""

from __future__ import annotations

import os
import re
import sys
from typing import NamedTuple

from jaxfix.base.text import dotted, numbers
from jaxfix.detect import children, parsers
from jaxfix.detect.search import programs
from jaxfix.model.machine import Machine
from jaxfix.system.files import list_folder, read_or_empty

NVIDIA = "0x10de"
_GOOGLE = "0x1ae0"
_TPU_DEVICES = ("0x0027", "0x0056", "0x005e", "0x0062", "0x0063", "0x006f", "0x0076")
_GPU_CLASSES = ("0x0300", "0x0302")  # VGA and 3D: NVIDIA also makes bridges, sound and network chips
_SYSTEMS = {"darwin": "macos", "win32": "windows", "cygwin": "windows"}
_SUBMIT_COMMANDS = ("sbatch", "qsub", "bsub")
_JOB_VARIABLES = ("SLURM_JOB_ID", "SLURM_JOBID", "PBS_JOBID", "LSB_JOBID", "SGE_TASK_ID")
_CONTAINER_FILES = ("/.dockerenv", "/run/.containerenv", "/.singularity.d", "/run/systemd/container")
_CONTAINER_VARIABLES = ("container", "KUBERNETES_SERVICE_HOST", "APPTAINER_CONTAINER", "SINGULARITY_CONTAINER")


class PciDevice(NamedTuple):
    vendor: str
    kind: str
    model: str
    driver: str | None

    @property
    def is_nvidia_gpu(self) -> bool:
        return self.vendor == NVIDIA and self.kind.startswith(_GPU_CLASSES)


def head(path: str) -> str:
    """The start of a kernel file. All of /proc/cpuinfo takes long to produce on a large machine."""
    try:
        with open(path, "rb") as file:
            return file.read(8192).decode("utf-8", "replace").strip()
    except OSError:
        return ""


def pci_devices(root: str) -> list[PciDevice]:
    """NVIDIA's and Google's."""
    found = []
    for address in list_folder(f"{root}/sys/bus/pci/devices"):
        folder = f"{root}/sys/bus/pci/devices/{address}"
        vendor = head(f"{folder}/vendor")
        if vendor in (NVIDIA, _GOOGLE):
            link = f"{folder}/driver"
            driver = os.path.basename(os.readlink(link)) if os.path.islink(link) else None
            found.append(PciDevice(vendor, head(f"{folder}/class"), head(f"{folder}/device"), driver))
    return found


def normal_arch(system: str, reported: str) -> str:
    arch = reported.lower()
    if arch in ("arm64", "aarch64"):
        return "aarch64" if system == "linux" else "arm64"
    return "x86_64" if arch in ("amd64", "x64") else arch


def platform() -> tuple[str, str]:
    """The operating system and the architecture."""
    if sys.platform == "win32":
        reported = os.environ.get("PROCESSOR_ARCHITEW6432") or os.environ.get("PROCESSOR_ARCHITECTURE", "AMD64")
    else:
        reported = os.uname().machine
    system = _SYSTEMS.get(sys.platform, "linux")
    return system, normal_arch(system, reported)


def in_job() -> bool:
    return any(map(os.environ.get, _JOB_VARIABLES))


def describe(root: str, system: str, arch: str, pci: list[PciDevice]) -> Machine:
    """Everything but the GPUs and the toolkits."""
    base_image = numbers(os.environ.get("CUDA_VERSION", "")) if os.environ.get("NVIDIA_REQUIRE_CUDA") else ()
    machine = Machine(
        os=system,
        arch=arch,
        base_image_cuda=dotted(base_image[:3]) or None,
        login_node=not in_job() and any(map(programs, _SUBMIT_COMMANDS)),
    )
    if system == "macos":
        return _describe_mac(root, machine)
    if system != "linux":
        return machine
    glibc = _glibc()
    flags = re.search(r"^flags\s*:(.*)", head(f"{root}/proc/cpuinfo"), re.M) if arch == "x86_64" else None
    tegra = _tegra(root)
    sources = {"glibc": glibc and "confstr", "avx": flags and "/proc/cpuinfo", "tegra": tegra and tegra[1]}
    return machine._replace(
        glibc=glibc,
        musl=not glibc and any(name.startswith("ld-musl-") for name in list_folder(f"{root}/lib")),
        avx="avx" in flags[1].split() if flags else None,
        tegra=tegra[0] if tegra else None,
        wsl=os.path.exists(f"{root}/dev/dxg") or "microsoft" in head(f"{root}/proc/sys/kernel/osrelease").lower(),
        container=_in_container(root),
        other_accelerator=_other_accelerator(root, pci),
        sources={fact: source for fact, source in sources.items() if source},
    )


def _describe_mac(root: str, machine: Machine) -> Machine:
    path = "/System/Library/CoreServices/SystemVersion.plist"
    match = re.search(r"<key>ProductVersion</key>\s*<string>([0-9.]+)<", read_or_empty(root + path))
    version = match[1] if match else None
    if version == "10.16":  # what macOS 11 and later tell a Python built with an older SDK
        version = parsers.version(children.run("sw_vers", "-productVersion", SYSTEM_VERSION_COMPAT="0").out.strip())
    avx = None
    if machine.arch == "x86_64":  # under Rosetta there may be none
        avx = {"0": False, "1": True}.get(children.run("/usr/sbin/sysctl", "-n", "hw.optional.avx1_0").out.strip())
    return machine._replace(macos=version, avx=avx, sources={"macos": path} if version else {})


def _glibc() -> str | None:
    try:
        stated = os.confstr("CS_GNU_LIBC_VERSION") or ""
    except (AttributeError, OSError, ValueError):
        return None
    return dotted(numbers(stated.partition(" ")[2])[:2]) or None


def _tegra(root: str) -> tuple[str, str] | None:
    release = parsers.tegra_release(head(f"{root}/etc/nv_tegra_release"))
    if release:
        return release, "/etc/nv_tegra_release"
    if "nvidia,tegra" in head(f"{root}/proc/device-tree/compatible"):
        return "unknown", "/proc/device-tree/compatible"
    return None


def _in_container(root: str) -> bool:
    # systemd calls WSL itself a container.
    marks = (path for path in _CONTAINER_FILES if os.path.exists(root + path) and head(root + path) != "wsl")
    return (
        any(marks)
        or any(map(os.environ.get, _CONTAINER_VARIABLES))
        or any(word in head(f"{root}/proc/1/cgroup") for word in ("docker", "kubepods", "containerd", "lxc"))
        or bool(re.search(r" / / .* - overlay .*(docker|buildkit|container)", head(f"{root}/proc/self/mountinfo")))
    )


def _other_accelerator(root: str, pci: list[PciDevice]) -> str | None:
    if any(device.vendor == _GOOGLE and device.model in _TPU_DEVICES for device in pci):
        return "tpu"
    # Any recent Radeon has /dev/kfd, so ROCm must be installed too.
    installed = os.environ.get("ROCM_PATH") or os.path.isdir(f"{root}/opt/rocm") or programs("rocminfo")
    return "rocm" if installed and os.path.exists(f"{root}/dev/kfd") else None
