"""An environment that looks like JAX on CUDA 12 with pip's libraries, and passes `verify` until a test breaks it.

No GPU is involved. The driver, jax, the libraries and ptxas are tiny stand-ins; only NumPy is real, so a test that
takes the `rig` fixture needs the `registry` marker. The machine starts with no GPU.

    rig.verify("--cuda", "12")               # level load
    rig.verify("--gpu", "a100")              # level compile
    rig.plug_in("8.0", "8.0"); rig.verify()  # level gpu

    rig.set_library("cublas", code=fatbin(machine_code=[70]))
    assert failures(rig.verify("--gpu", "a100", code=4)).keys() == {"load cublas"}

Other keywords of `verify` and `install` become variables: see stand_in_jax.py and fake_driver.py.
"""

import os
import struct
import zipfile
from pathlib import Path
from typing import NamedTuple

import fake_driver
import wheels

JAX = "0.8.0"
PTXAS = "12.9.86"
_PTX, _MACHINE_CODE = 1, 2


class Library(NamedTuple):
    wheel: str  # between "nvidia-" and "-cu12"
    release: str
    soname: str
    number: int  # the version as the library itself reports it


LIBRARIES = {
    "cudart": Library("cuda-runtime", "12.9.79", "libcudart.so.12", 12090),
    "cudnn": Library("cudnn", "9.10.2.21", "libcudnn.so.9", 91002),
    "cufft": Library("cufft", "11.4.1.4", "libcufft.so.11", 11401),
    "cupti": Library("cuda-cupti", "12.9.79", "libcupti.so.12", 28),
    "cublas": Library("cublas", "12.9.1.4", "libcublas.so.12", 120901),
    "cusparse": Library("cusparse", "12.5.10.65", "libcusparse.so.12", 12510),
    "cusolver": Library("cusolver", "11.7.5.82", "libcusolver.so.11", 11705),
    "nccl": Library("nccl", "2.27.7", "libnccl.so.2", 22707),
    "nvjitlink": Library("nvjitlink", "12.9.86", "libnvJitLink.so.12", 12090),
}
CUDNN_PARTS = ("graph", "ops", "cnn")
KERNELS = "jax_cuda12_plugin/_prng.so"
_PTXAS_PATH = "nvidia/cuda_nvcc/bin/ptxas"

# As the plugin's own module does, this loads a library when it is asked for its version.
_VERSIONS_MODULE = """\
import ctypes, os
_SITE = os.path.dirname(os.path.dirname(__file__))
def _add(name, path, built):
    globals()[name + "_get_version"] = lambda: ctypes.CDLL(os.path.join(_SITE, path)).version()
    globals()[name + "_build_version"] = lambda: built
"""


def fatbin(machine_code=(), ptx=()):
    """The contents of a .nv_fatbin section with code for these targets, such as 86 for capability 8.6."""
    entries = [(_MACHINE_CODE, target) for target in machine_code] + [(_PTX, target) for target in ptx]
    body = b"".join(struct.pack("<HHIQ12xI32x", kind, 257, 64, 16, target) + bytes(16) for kind, target in entries)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


EVERY_GPU = fatbin(machine_code=[50, 60, 70, 80, 90, 100, 120])


def failures(verification):
    """The details of the checks that failed, by name."""
    return {check["name"]: check["detail"] for check in verification["checks"] if not check["passed"]}


def shared_library(number, code):
    source = f"""
        long version(void) {{ return {number}; }}
        long cudnnGetVersion(void) {{ return {number}; }}
        long cudnnGetCudartVersion(void) {{ return 12090; }}
    """
    if code:
        source += f'__attribute__((section(".nv_fatbin"))) const unsigned char code[] = {{{str(list(code))[1:-1]}}};'
    return fake_driver.compiled(source, "-shared", "-fPIC")


def ptxas(version):
    """A program that only tells its version."""
    release = version.rpartition(".")[0]
    line = f"Cuda compilation tools, release {release}, V{version}"
    return fake_driver.compiled(f'int puts(const char *); int main(void) {{ puts("{line}"); return 0; }}')


def path_of(name):
    """Where a library lies in site-packages."""
    library = LIBRARIES[name]
    return f"nvidia/{library.wheel.replace('-', '_')}/lib/{library.soname}"


def _nvidia_wheels(folder):
    for name, library in LIBRARIES.items():
        files = {path_of(name): shared_library(library.number, EVERY_GPU)}
        if name == "cudnn":
            files.update({f"nvidia/cudnn/lib/libcudnn_{part}.so.9": files[path_of(name)] for part in CUDNN_PARTS})
        yield wheels.build(folder, f"nvidia-{library.wheel}-cu12", library.release, files=files)
    files = {_PTXAS_PATH: ptxas(PTXAS), "nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc": "stand-in"}
    yield wheels.build(folder, "nvidia-cuda-nvcc-cu12", PTXAS, files=files)


def _jax_wheels(folder, version):
    source = Path(__file__).with_name("stand_in_jax.py").read_text()
    extra = f'jax-cuda12-plugin[with-cuda]=={version}; extra == "cuda12"'
    yield wheels.build(folder, "jax", version, [f"jaxlib=={version}", "numpy", extra], {"jax/__init__.py": source})
    yield wheels.build(folder, "jaxlib", version, ["numpy"])
    yield wheels.build(folder, "jax-cuda12-pjrt", version, files={"jax_plugins/xla_cuda12/__init__.py": "#\n"})
    versions = _VERSIONS_MODULE
    for name, library in LIBRARIES.items():
        if name not in ("nccl", "nvjitlink"):  # the real module does not know these either
            versions += f"_add({name.replace('cudart', 'cuda_runtime')!r}, {path_of(name)!r}, {library.number})\n"
    files = {"jax_cuda12_plugin/_versions.py": versions, KERNELS: shared_library(0, EVERY_GPU)}
    needs = [f"jax-cuda12-pjrt=={version}"]
    for wheel in ["cuda-nvcc", *(library.wheel for library in LIBRARIES.values())]:
        needs.append(f'nvidia-{wheel}-cu12; extra == "with-cuda"')
    yield wheels.build(folder, "jax-cuda12-plugin", version, needs, files)


class Rig:
    def __init__(self, venv, folder, numpy):
        """`numpy` is the folder of a real NumPy for this Python. `folder` takes the driver and the wheels."""
        self.venv, self.site = venv, venv.site
        self.wheels = folder / "wheels"
        self.variables = {
            "LD_LIBRARY_PATH": str(fake_driver.build(folder / "driver", nvml=True)),
            "PATH": str(venv.root / "bin"),  # away from this machine's ptxas and nvidia-smi
            "OPENBLAS_NUM_THREADS": "1",
        }
        self.unplug()
        record_of_numpy = wheels.build(self.wheels, "numpy", "2.2.0", files={})
        for wheel in [record_of_numpy, *_nvidia_wheels(self.wheels), *_jax_wheels(self.wheels, JAX)]:
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(self.site)
        (self.site / "numpy").symlink_to(numpy)
        (self.site / _PTXAS_PATH).chmod(0o755)

    def plug_in(self, *capabilities, driver="575.57.08", cuda=12090):
        """Make the stand-in driver list a GPU for each capability, such as "8.6"."""
        listed = ",".join(capabilities).replace(".", "")
        self.variables.update(FAKE_GPUS=listed, FAKE_DRIVER=driver, FAKE_CUDA=str(cuda))
        self.variables.update(FAKE_INIT="0", FAKE_NVML_INIT="0")

    def unplug(self):
        """No device, and no kernel module. The stand-in stays, to hide any real driver."""
        self.variables.update(FAKE_GPUS="", FAKE_INIT="100", FAKE_NVML_INIT="9")

    def set_file(self, path, contents):
        """Replace a file in site-packages as if its wheel had come that way, so that it does not count as damage."""
        (self.site / path).write_bytes(contents)
        for record in self.site.glob("*.dist-info/RECORD"):
            lines = record.read_text().splitlines(keepends=True)
            for number, line in enumerate(lines):
                if line.startswith(f"{path},"):
                    lines[number] = wheels.record_line(path, contents)
                    record.write_text("".join(lines))

    def set_library(self, name, code=EVERY_GPU, number=None):
        """`code` is the .nv_fatbin section, which may be any bytes; with none, there is no section."""
        self.set_file(path_of(name), shared_library(number or LIBRARIES[name].number, code))

    def set_ptxas(self, version):
        """The program changes, and the version of its wheel does not."""
        self.set_file(_PTXAS_PATH, ptxas(version))

    def publish(self, version):
        """Offer another release of jax, jaxlib and the plugin to `install`."""
        return list(_jax_wheels(self.wheels, version))

    def jaxfix(self, command, *arguments, **options):
        return self.venv.jaxfix(command, *arguments, **{**self.variables, **options})

    def verify(self, *arguments, **options):
        return self.jaxfix("verify", "--json", *arguments, **options).json

    def install(self, *arguments, **options):
        """With the smoke test, and from the rig's own wheels alone."""
        own = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(self.wheels)}
        return self.jaxfix("install", "--json", *arguments, **{**own, **options}).json
