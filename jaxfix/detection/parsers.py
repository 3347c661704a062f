"""Read what NVIDIA's tools and files say. Each parser takes any text, and gives None for what is not in it."""

from __future__ import annotations

import re
from typing import NamedTuple, Sequence

from jaxfix.base.enums import StrEnum
from jaxfix.base.text import dotted
from jaxfix.rules.cuda import decode_version

_VERSION = r"[0-9]{1,9}(?:\.[0-9]{1,9}){1,3}"
_DRIVER = rf"(?i)\b(?:Driver|KMD) Version *: *({_VERSION})"
_CUDA = rf"(?i)\bCUDA (?:UMD )?Version *: *({_VERSION}|N/A)"
_TABLE_ROW = r"(?m)^\| +[0-9]+  (\S[^|\n]{0,80}?) +(?:On|Off|N/A|TCC|WDDM|MCDM) *\|[^|\n]*\|"


class SmiError(StrEnum):
    """What nvidia-smi complained of."""

    VERSION_MISMATCH = "version-mismatch"  # between the kernel module and NVML
    UNKNOWN_FIELD = "unknown-field"  # it is too old for a column of the query
    OTHER = "other"


# The first phrase that is found counts.
_SMI_ERRORS = {
    "version mismatch": SmiError.VERSION_MISMATCH,
    "couldn't communicate with the NVIDIA driver": SmiError.OTHER,
    "Driver Not Loaded": SmiError.OTHER,
    "is not a valid field to query": SmiError.UNKNOWN_FIELD,
    "Failed to initialize NVML": SmiError.OTHER,
}


class Device(NamedTuple):
    """A GPU as one source lists it. The UUID serves to match lists, and never leaves this package."""

    name: str | None = None
    capability: str | None = None
    total_mib: int | None = None
    free_mib: int | None = None
    uuid: str | None = None


class Smi(NamedTuple):
    """What nvidia-smi said."""

    driver: str | None = None
    cuda: str | None = None
    devices: tuple[Device, ...] = ()
    error: SmiError | None = None
    nvml_library: str | None = None  # named after a mismatch; not the loaded driver
    lacks_libcuda: bool = False
    failure: str | None = None  # how the run went wrong, for a note


def _capture(pattern: str, text: str) -> str | None:
    """The first group of the first match."""
    match = re.search(pattern, text)
    if not match:
        return None
    return match[1]


def version(text: str) -> str | None:
    """The text, if it is a dotted version."""
    if not re.fullmatch(_VERSION, text):
        return None
    return text


def integer(text: str) -> int | None:
    """A whole number, with or without nvidia-smi's unit."""
    digits = _capture(r"^(-?[0-9]{1,18})(?: MiB)?$", text)
    if not digits:
        return None
    return int(digits)


def cuda_release(code: int | None) -> str | None:
    """12040 is CUDA 12.4. A stub, or a library with no driver behind it, reports 0."""
    if code is None:
        return None
    release = decode_version("cuda", code)
    if release[0] < 1:
        return None
    return dotted(release)


def uuid(text: str) -> str | None:
    """The hexadecimal digits of a GPU's UUID, or of the start of one."""
    digits = _capture(r"^(?:GPU-)?([0-9a-fA-F][0-9a-fA-F-]*)$", text)
    if not digits:
        return None
    return digits.replace("-", "").lower()


def smi(text: str) -> Smi:
    """nvidia-smi's table, or its complaint."""
    cuda = _capture(_CUDA, text)
    names = re.findall(_TABLE_ROW, text)
    return Smi(
        driver=_capture(_DRIVER, text),
        cuda=version(cuda or ""),
        devices=tuple(Device(name) for name in names),
        error=_smi_error(text),
        nvml_library=_capture(rf"NVML library version: ({_VERSION})", text),
        lacks_libcuda=cuda == "N/A",
    )


def _smi_error(text: str) -> SmiError | None:
    for phrase, error in _SMI_ERRORS.items():
        if phrase in text:
            return error
    return None


def smi_query(text: str, columns: Sequence[str] = ()) -> Smi:
    """The CSV of `nvidia-smi --query-gpu`. A header line overrides `columns`."""
    driver = None
    devices = []
    for line in text.splitlines():
        cells = [cell.strip() for cell in line.split(",")]
        if "name" in cells:
            columns = [cell.partition(" ")[0] for cell in cells]
        elif len(cells) > 1 and len(cells) == len(columns):
            # "[N/A]", "[Insufficient Permissions]" and so on.
            row = {column: cell for column, cell in zip(columns, cells) if not cell.startswith("[")}
            driver = driver or version(row.get("driver_version", ""))
            device = Device(
                name=row.get("name") or None,
                capability=version(row.get("compute_cap", "")),
                total_mib=integer(row.get("memory.total", "")),
                free_mib=integer(row.get("memory.free", "")),
                uuid=uuid(row.get("uuid", "")),
            )
            devices.append(device)
    return Smi(driver=driver, devices=tuple(devices), error=_smi_error(text))


def kernel_module(text: str) -> str | None:
    """The version in /proc/driver/nvidia/version."""
    return _capture(rf"NVRM version:[^\n]{{0,100}}? ({_VERSION})(?:\s|$)", text)


def gpu_model(text: str) -> str | None:
    """The name in /proc/driver/nvidia/gpus/*/information."""
    name = _capture(r"(?m)^Model:[ \t]*(\S.*)", text)
    if not name or name.startswith("Unknown"):
        return None
    return name.strip()


def tegra_release(text: str) -> str | None:
    """The release of a Jetson's system in /etc/nv_tegra_release."""
    match = re.search(rf"R([0-9]{{1,3}}) \(release\), REVISION: ({_VERSION})", text)
    if not match:
        return None
    return f"{match[1]}.{match[2]}"


def compiler_version(text: str) -> str | None:
    """The full version that `ptxas --version` or `nvcc --version` prints."""
    return _capture(rf"release {_VERSION}, V({_VERSION})", text) or _capture(rf"tools, release ({_VERSION})", text)


def toolkit_version(text: str, component: str = "cuda") -> str | None:
    """A version in a toolkit's version.json or version.txt."""
    in_json = _capture(rf'"{component}"\s*:\s*\{{[^{{}}]{{0,400}}?"version"\s*:\s*"({_VERSION})', text)
    if in_json or component != "cuda":  # version.txt lists no components
        return in_json
    return _capture(rf"^CUDA Version ({_VERSION})", text)


def defines(text: str, names: Sequence[str]) -> tuple[int, ...] | None:
    """The numbers that a C header gives to all of these macros."""
    values = []
    for name in names:
        digits = _capture(rf"define[ \t]+{name}[ \t]+([0-9]{{1,9}})\b", text)
        if not digits:
            return None
        values.append(int(digits))
    return tuple(values)


def visible_devices(value: str, devices: Sequence[Device]) -> set[int]:
    """The positions that a CUDA_VISIBLE_DEVICES value selects. As in the driver, an invalid entry ends the list."""
    chosen: set[int] = set()
    for typed in value.split(","):
        entry = typed.strip()
        if entry.startswith("MIG-GPU-"):  # "MIG-GPU-<uuid>/1/0" is a slice of that GPU
            entry = entry[len("MIG-") :].partition("/")[0]
        if _may_be_any_gpu(entry, devices):
            return set(range(len(devices)))
        position = _position_of(entry, devices)
        if position is None:
            break
        if position in chosen:  # the driver rejects the whole list
            return set()
        chosen.add(position)
    return chosen


def _may_be_any_gpu(entry: str, devices: Sequence[Device]) -> bool:
    if entry.startswith("MIG-"):  # "MIG-<uuid>" does not name its GPU
        return True
    return entry.startswith("GPU-") and not all(device.uuid for device in devices)


def _position_of(entry: str, devices: Sequence[Device]) -> int | None:
    """The one GPU that an index or the start of a UUID names."""
    if entry.startswith("GPU-"):
        prefix = uuid(entry)
        if not prefix:
            return None
        matches = [position for position, device in enumerate(devices) if (device.uuid or "").startswith(prefix)]
        if len(matches) != 1:
            return None
        return matches[0]
    digits = _capture(r"^\+?([0-9]{1,9})", entry)
    if not digits or int(digits) >= len(devices):
        return None
    return int(digits)
