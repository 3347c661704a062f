"""Ask NVIDIA's libraries about themselves, in a process that may hang or crash.

    driver.py cuda|nvml LIBRARY...    the first LIBRARY that loads
    driver.py version LIBRARY NAME

Each fact is a line, "fact<TAB>key<TAB>value", written at once so that it outlives a crash.
A version that a library packs into one number is reported as that number; the parent decodes it.
"""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_ulonglong, c_void_p, create_string_buffer

NO_SUCH_FUNCTION = -1000
CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76
MAX_GPUS = 256


def tell(key: str, value: object) -> None:
    line = "fact\t{}\t{}".format(key, " ".join(str(value).splitlines()))
    os.write(1, f"\n{line}\n".encode("utf-8", "replace"))


def call(library: ctypes.CDLL, name: str, *arguments: object) -> int:
    function = getattr(library, name, None)
    if function is None:
        return NO_SUCH_FUNCTION
    tell("step", name)
    return int(function(*arguments))


def tell_text(key: str, library: ctypes.CDLL, name: str, *arguments: object) -> None:
    """For NVML's getters, whose last arguments are a buffer and its size."""
    text = create_string_buffer(256)
    if call(library, name, *arguments, text, len(text)) == 0:
        tell(key, text.value.decode("utf-8", "replace"))


def load(names: list[str]) -> ctypes.CDLL | None:
    for name in names:
        tell("step", f"loading {os.path.basename(name)}")
        try:
            library = ctypes.CDLL(name, mode=getattr(os, "RTLD_LAZY", 0))
        except OSError as error:
            if name == names[0]:
                tell("load_error", error)
        else:
            tell("loaded", name)
            return library
    return None


def file_of(library: ctypes.CDLL, symbol: str) -> str | None:
    """The real file behind a library: its name holds the version, and its folder marks a stub."""
    try:
        address = ctypes.cast(getattr(library, symbol), c_void_p).value or 0
        with open("/proc/self/maps", errors="replace") as maps:
            for fields in (line.split(None, 5) for line in maps):
                start, end = (int(bound, 16) for bound in fields[0].split("-"))
                if start <= address < end:
                    return fields[5].strip()
    except (AttributeError, IndexError, OSError, ValueError):
        pass
    return None


def ask_cuda(cuda: ctypes.CDLL) -> None:
    tell("path", file_of(cuda, "cuInit") or "")
    number = c_int()
    if call(cuda, "cuDriverGetVersion", byref(number)) == 0:
        tell("cuda", number.value)
    code = call(cuda, "cuInit", 0)
    tell("init", code)
    if code:
        name = c_char_p()
        if call(cuda, "cuGetErrorName", code, byref(name)) == 0 and name.value:
            tell("error", name.value.decode("utf-8", "replace"))
        return
    code = call(cuda, "cuDeviceGetCount", byref(number))
    if code:
        tell("count_error", code)
        return
    tell("count", number.value)
    for index in range(min(number.value, MAX_GPUS)):
        device = c_int()
        code = call(cuda, "cuDeviceGet", byref(device), index)
        tell(f"{index}.status", code)
        if code == 0:
            ask_cuda_device(cuda, index, device)


def ask_cuda_device(cuda: ctypes.CDLL, index: int, device: c_int) -> None:
    """Nothing here creates a context, which would take memory and fail on a GPU in exclusive use."""
    name, uuid = create_string_buffer(256), create_string_buffer(16)
    major, minor, size = c_int(), c_int(), c_size_t()
    if call(cuda, "cuDeviceGetName", name, len(name), device) == 0:
        tell(f"{index}.name", name.value.decode("utf-8", "replace"))
    if (
        call(cuda, "cuDeviceGetAttribute", byref(major), CAPABILITY_MAJOR, device) == 0
        and call(cuda, "cuDeviceGetAttribute", byref(minor), CAPABILITY_MINOR, device) == 0
    ):
        tell(f"{index}.capability", f"{major.value}.{minor.value}")
    if call(cuda, "cuDeviceTotalMem_v2", byref(size), device) == 0:
        tell(f"{index}.total", size.value >> 20)
    if call(cuda, "cuDeviceGetUuid", uuid, device) == 0:
        tell(f"{index}.uuid", uuid.raw.hex())


def ask_nvml(nvml: ctypes.CDLL) -> None:
    code = call(nvml, "nvmlInit_v2")
    tell("init", code)
    if code:
        return
    tell_text("version", nvml, "nvmlSystemGetDriverVersion")
    number = c_int()
    if call(nvml, "nvmlSystemGetCudaDriverVersion", byref(number)) == 0:
        tell("cuda", number.value)
    if call(nvml, "nvmlDeviceGetCount_v2", byref(number)):
        return
    tell("count", number.value)
    for index in range(min(number.value, MAX_GPUS)):
        device = c_void_p()
        code = call(nvml, "nvmlDeviceGetHandleByIndex_v2", index, byref(device))
        tell(f"{index}.status", code)
        if code == 0:
            ask_nvml_device(nvml, index, device)


def ask_nvml_device(nvml: ctypes.CDLL, index: int, device: c_void_p) -> None:
    tell_text(f"{index}.name", nvml, "nvmlDeviceGetName", device)
    tell_text(f"{index}.uuid", nvml, "nvmlDeviceGetUUID", device)
    major, minor = c_int(), c_int()
    if call(nvml, "nvmlDeviceGetCudaComputeCapability", device, byref(major), byref(minor)) == 0:
        tell(f"{index}.capability", f"{major.value}.{minor.value}")
    memory = (c_ulonglong * 3)()  # total, free and used
    if call(nvml, "nvmlDeviceGetMemoryInfo", device, memory) == 0:
        tell(f"{index}.total", memory[0] >> 20)
        tell(f"{index}.free", memory[1] >> 20)


def ask_version(library: ctypes.CDLL, name: str) -> None:
    if name == "cudart":
        ask_packed_version(library, "cudaRuntimeGetVersion")
    elif name == "nccl":
        ask_packed_version(library, "ncclGetVersion")
    elif name == "cudnn":
        ask_cudnn_version(library)
    else:
        ask_version_properties(library, f"{name}GetProperty")


def ask_packed_version(library: ctypes.CDLL, function: str) -> None:
    number = c_int()
    if call(library, function, byref(number)) == 0 and number.value > 0:
        tell("packed_version", number.value)


def ask_cudnn_version(cudnn: ctypes.CDLL) -> None:
    version = call(cudnn, "cudnnGetVersion")
    if version > 0:
        tell("packed_version", version)
    built_for = call(cudnn, "cudnnGetCudartVersion")
    if built_for > 0:
        tell("cuda", built_for)


def ask_version_properties(library: ctypes.CDLL, function: str) -> None:
    """The maths libraries give their major, minor and patch numbers as properties 0, 1 and 2."""
    parts = []
    for kind in range(3):
        number = c_int()
        if call(library, function, kind, byref(number)) != 0:
            return
        parts.append(str(number.value))
    tell("version", ".".join(parts))


def main(job: str, *arguments: str) -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash must not litter the user's folder
    files = list(arguments)
    if job == "version":
        files = files[:1]
    library = load(files)
    if library is None:
        return
    if job == "cuda":
        ask_cuda(library)
    elif job == "nvml":
        ask_nvml(library)
    else:
        ask_version(library, arguments[1])


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # the driver's exit handlers are slow, and can hang
