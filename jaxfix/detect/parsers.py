"""Read what NVIDIA's tools and files say. Each parser takes any text, and gives None for what is not in it."""

from __future__ import annotations

import re
from typing import NamedTuple, Sequence

_VERSION = r"[0-9]{1,9}(?:\.[0-9]{1,9}){1,3}"
_DRIVER = re.compile(rf"\b(?:Driver|KMD) Version *: *({_VERSION})", re.I)
_CUDA = re.compile(rf"\bCUDA (?:UMD )?Version *: *({_VERSION}|N/A)", re.I)
_TABLE_ROW = re.compile(r"^\| +[0-9]+  (\S[^|\n]{0,80}?) +(?:On|Off|N/A|TCC|WDDM|MCDM) *\|[^|\n]*\|", re.M)
_PRODUCT = re.compile(r"^ +Product Name +: (.*\S)", re.M)
_SMI_ERRORS = (
    ("version mismatch", "driver-library-mismatch"),
    ("couldn't communicate with the NVIDIA driver", "driver-not-loaded"),
    ("Driver Not Loaded", "driver-not-loaded"),
    ("is not a valid field to query", "unknown-field"),
    ("Failed to initialize NVML", "unknown"),
)


class Device(NamedTuple):
    """A GPU as one source lists it. The UUID serves to match lists, and never leaves this package."""

    name: str | None = None
    capability: str | None = None
    total_mib: int | None = None
    free_mib: int | None = None
    uuid: str | None = None


class Smi(NamedTuple):
    driver: str | None = None
    cuda: str | None = None
    devices: tuple[Device, ...] = ()
    error: str | None = None
    nvml_library: str | None = None  # named after a mismatch; not the loaded driver
    lacks_libcuda: bool = False


def _first(pattern: str | re.Pattern[str], text: str) -> str | None:
    match = re.search(pattern, text)
    return match[1] if match else None


def version(text: str) -> str | None:
    """The text, if it is a dotted version."""
    return text if re.fullmatch(_VERSION, text) else None


def integer(text: str) -> int | None:
    """A whole number, with or without nvidia-smi's unit."""
    found = _first(r"^(-?[0-9]{1,18})(?: MiB)?$", text)
    return int(found) if found else None


def cuda_release(code: int | None) -> str | None:
    """12040 is CUDA 12.4."""
    return f"{code // 1000}.{code % 1000 // 10}" if code and code >= 1000 else None


def uuid(text: str) -> str | None:
    """The hexadecimal digits of a GPU's UUID, or of the start of one."""
    found = _first(r"^(?:GPU-)?([0-9a-fA-F][0-9a-fA-F-]*)$", text)
    return found.replace("-", "").lower() if found else None


def smi(text: str) -> Smi:
    """nvidia-smi's table, `-q` or `--version`, or its complaint."""
    cuda = _first(_CUDA, text)
    return Smi(
        driver=_first(_DRIVER, text),
        cuda=version(cuda or ""),
        devices=tuple(Device(name) for name in _TABLE_ROW.findall(text) or _PRODUCT.findall(text)),
        error=next((error for phrase, error in _SMI_ERRORS if phrase in text), None),
        nvml_library=_first(rf"NVML library version: ({_VERSION})", text),
        lacks_libcuda=cuda == "N/A",
    )


def smi_query(text: str, columns: Sequence[str] = ()) -> Smi:
    """The CSV of `nvidia-smi --query-gpu`. A header line overrides `columns`."""
    driver = None
    devices = []
    for line in text.splitlines():
        cells = [cell.strip() for cell in line.split(",")]
        if "name" in cells:
            columns = [cell.partition(" ")[0] for cell in cells]
        elif len(cells) == len(columns) > 1:
            # "[N/A]", "[Insufficient Permissions]" and so on.
            row = {column: cell for column, cell in zip(columns, cells) if not cell.startswith("[")}
            driver = driver or version(row.get("driver_version", ""))
            devices.append(
                Device(
                    row.get("name") or None,
                    version(row.get("compute_cap", "")),
                    integer(row.get("memory.total", "")),
                    integer(row.get("memory.free", "")),
                    uuid(row.get("uuid", "")),
                )
            )
    return Smi(driver=driver, devices=tuple(devices), error=smi(text).error)


def kernel_module(text: str) -> str | None:
    """The version in /proc/driver/nvidia/version."""
    return _first(rf"NVRM version:[^\n]{{0,100}}? ({_VERSION})(?:\s|$)", text)


def gpu_model(text: str) -> str | None:
    """The name in /proc/driver/nvidia/gpus/*/information."""
    name = _first(r"(?m)^Model:[ \t]*(\S.*)", text)
    return name.strip() if name and not name.startswith("Unknown") else None


def tegra_release(text: str) -> str | None:
    match = re.search(rf"R([0-9]{{1,3}}) \(release\), REVISION: ({_VERSION})", text)
    return f"{match[1]}.{match[2]}" if match else None


def compiler_version(text: str) -> str | None:
    """The full version that `ptxas --version` or `nvcc --version` prints."""
    return _first(rf"release {_VERSION}, V({_VERSION})", text) or _first(rf"tools, release ({_VERSION})", text)


def toolkit_version(text: str, component: str = "cuda") -> str | None:
    """A version in a toolkit's version.json or version.txt."""
    listed = _first(rf'"{component}"\s*:\s*\{{[^{{}}]{{0,400}}?"version"\s*:\s*"({_VERSION})', text)
    return listed or (_first(rf"^CUDA Version ({_VERSION})", text) if component == "cuda" else None)


def defines(text: str, names: Sequence[str]) -> tuple[int, ...] | None:
    """The numbers that a C header gives to all of these macros."""
    found = [_first(rf"define[ \t]+{name}[ \t]+([0-9]{{1,9}})\b", text) for name in names]
    return tuple(int(number) for number in found if number) if all(found) else None


def visible_devices(value: str, devices: Sequence[Device]) -> set[int]:
    """The positions that a CUDA_VISIBLE_DEVICES value selects. As in the driver, an invalid entry ends the list."""
    chosen: set[int] = set()
    for entry in (entry.strip() for entry in value.split(",")):
        if entry.startswith(("GPU-", "MIG-")):
            # "MIG-GPU-<uuid>/1/0" names its GPU; "MIG-<uuid>" does not, so it may be any of them.
            parent = entry[4:].partition("/")[0] if entry.startswith("MIG-GPU-") else entry
            if parent.startswith("MIG-") or not all(device.uuid for device in devices):
                return set(range(len(devices)))
            prefix = uuid(parent)
            matches = [at for at, device in enumerate(devices) if prefix and (device.uuid or "").startswith(prefix)]
        else:
            digits = _first(r"^\+?([0-9]{1,9})", entry)
            matches = [int(digits)] if digits and int(digits) < len(devices) else []
        if len(matches) != 1:
            break
        if matches[0] in chosen:  # the driver rejects the whole list
            return set()
        chosen.add(matches[0])
    return chosen
