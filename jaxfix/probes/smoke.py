"""Run checks against the installed JAX, and print one JSON line before and after each.

The argument is JSON: "checks" (each a kind and its argument), "platform" ("cpu", "gpu" or "tpu") and "timeout" in
seconds. A CUDA build adds "major", "sonames" and "wheels" (whether it can use pip's libraries). To load a ROCm plugin
and compile with it where there is no GPU, "rocm_plugin" names its package.
It uses only what every jax since 0.2 has, or says where it asks for more.
"""

from __future__ import annotations

import ctypes
import faulthandler
import glob
import importlib
import json
import os
import sys
import traceback
import warnings
from typing import Any, Callable

# Typical limits; only the capability matters for a small kernel.
_GPU_CONFIG = """platform_name: "%s" gpu_device_info {
  threads_per_block_limit: 1024 threads_per_warp: 32 threads_per_core_limit: 1024 core_count: 40 fpus_per_core: 64
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 49152 shared_memory_per_core: 65536
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  registers_per_core_limit: 65536 registers_per_block_limit: 65536 clock_rate_ghz: 1.5
  memory_bandwidth: 300000000000 l2_cache_size: 4194304 device_memory_size: 8589934592
  %s }"""

# How JAX's _versions module names a library, where that differs.
_PREFIXES = {"cudart": "cuda_runtime"}
# The files that cuDNN loads only when a convolution first runs, by its major.
_CUDNN_PARTS = {8: ("ops_infer", "cnn_infer"), 9: ("graph", "ops", "cnn")}

job: Any = None
jax: Any = None
jnp: Any = None
np: Any = None


def check_import() -> Any:
    global jax, jnp, np
    jax, jnp, np = map(importlib.import_module, ("jax", "jax.numpy", "numpy"))
    for bridge in ("jax._src.xla_bridge", "jax._src.lib.xla_bridge"):
        if job["platform"] != "tpu":  # without the package, JAX would try a libtpu.so on the loader's path
            getattr(sys.modules.get(bridge), "_backend_factories", {}).pop("tpu", None)
    hardware: Any = sys.modules.get("jax._src.hardware_utils")
    if hardware and "rocm_plugin" in job:  # later plugins register only where they count a GPU
        hardware.num_available_amd_gpus = lambda *_, **__: 1
    return {"jax": jax.__version__, "path": os.path.dirname(jax.__file__)}


def devices() -> Any:
    return jax.local_devices(backend=job["platform"])


def check_devices() -> Any:
    # Asking for the GPU by name would hide that programs get the CPU by default.
    default = jax.devices()[0].platform
    found = devices()
    if job["platform"] != "cpu" and default.replace("cuda", "gpu").replace("rocm", "gpu") != job["platform"]:
        raise RuntimeError(f"JAX computes on the {default} by default")
    return {"devices": [device.device_kind for device in found]}


def device_of(array: Any) -> Any:
    if hasattr(array, "devices"):
        return next(iter(array.devices()))
    if hasattr(array, "device"):
        return array.device()
    return array.device_buffer.device()


def on_each_device(function: Any, *inputs: Any) -> Any:
    for device in devices():
        result = jax.jit(function)(*[jax.device_put(value, device) for value in inputs])
        if device_of(result) != device:
            raise RuntimeError(f"the result for {device} was computed on {device_of(result)}")
        yield np.asarray(result)


def compare(function: Any, expected: Any, *inputs: Any) -> None:
    for result in on_each_device(function, *inputs):
        error = np.abs(result - expected).max() / np.abs(expected).max()
        # Loose enough for TF32, and written so that NaN fails.
        if result.shape != expected.shape or not error < 1e-2:
            raise RuntimeError(f"wrong result: it differs from NumPy's by {error:.2g}")


def sample(*shape: int) -> Any:
    return np.random.RandomState(sum(shape)).standard_normal(shape).astype("float32")


def check_jit() -> None:
    compare(lambda x: jnp.sin(x) * 2 + jnp.exp(x), np.sin(sample(256)) * 2 + np.exp(sample(256)), sample(256))


def check_matmul() -> None:
    compare(jnp.matmul, sample(128, 96) @ sample(96, 64), sample(128, 96), sample(96, 64))


def check_random() -> None:
    for drawn in on_each_device(lambda key: jax.random.uniform(key, (20000,)), jax.random.PRNGKey(7)):
        if not np.abs(np.sort(drawn) - np.linspace(0, 1, 20000)).max() < 0.02:
            raise RuntimeError("wrong result: the numbers are not uniform")


def check_convolution() -> None:
    image, kernel = sample(2, 8, 16, 16), sample(8, 8, 3, 3)
    shifts = [(y, x) for y in range(3) for x in range(3)]
    expected = sum(np.einsum("nchw,oc->nohw", image[..., y : y + 14, x : x + 14], kernel[..., y, x]) for y, x in shifts)
    compare(lambda a, b: jax.lax.conv(a, b, (1, 1), "VALID"), expected, image, kernel)


def check_fft() -> None:
    compare(jnp.fft.fft, np.fft.fft(sample(256)), sample(256).astype("complex64"))


def check_solve() -> None:
    matrix = sample(32, 32) + 32 * np.eye(32, dtype="float32")
    compare(jnp.linalg.solve, np.linalg.solve(matrix, sample(32, 4)), matrix, sample(32, 4))


def check_scipy() -> None:
    modules = [importlib.import_module("jax.scipy." + name) for name in ("linalg", "special", "stats", "signal")]
    matrix = sample(16, 16) @ sample(16, 16).T + 16 * np.eye(16, dtype="float32")
    compare(lambda x: modules[0].cholesky(x, lower=True), np.linalg.cholesky(matrix), matrix)
    compare(modules[1].expit, 1 / (1 + np.exp(-sample(64))), sample(64))


def check_collective() -> Any:
    whole = [device for device in devices() if " MIG " not in device.device_kind]  # NCCL cannot join MIG instances
    kinds = [device.device_kind for device in whole]
    alike = [device for device in whole if device.device_kind == max(kinds, key=kinds.count)]
    if len(alike) < 2:
        return {"skipped": True}
    parts = sample(len(alike), 8)
    total = np.asarray(jax.pmap(lambda x: jax.lax.psum(x, "i"), axis_name="i", devices=alike)(parts))
    if not np.abs(total - parts.sum(0)).max() < 1e-3:
        raise RuntimeError("wrong result: the sum over devices differs from NumPy's")
    return None


def mapped(stem: str) -> Any:
    with open("/proc/self/maps") as maps:
        paths = (line.rstrip("\n").split(None, 5)[-1] for line in maps)
        return next((path for path in paths if os.path.basename(path).startswith(stem + ".so")), None)


def versions_module() -> Any:
    """JAX's own view of the libraries, from 0.4.17."""
    for package in (f"jax_cuda{job['major']}_plugin", "jaxlib.cuda"):
        try:
            return importlib.import_module(package + "._versions")
        except ImportError:
            pass
    return None


def load_by_name(soname: str) -> Any:
    """As the RPATH of JAX's modules would: from pip's folders beside jaxlib, then wherever the loader looks."""
    site = os.path.dirname(importlib.import_module("jaxlib").__path__[0])
    in_wheels = sorted(glob.glob(os.path.join(glob.escape(site), "nvidia", "*", "lib", soname)))
    if job["wheels"] and in_wheels:
        return ctypes.CDLL(in_wheels[0])
    return ctypes.CDLL(soname)


def load_rocm_plugin() -> Any:
    """XLA itself, and the modules without which linear algebra fails. JAX does without the others."""
    package = importlib.import_module(job["rocm_plugin"])
    folder = job["rocm_plugin"].replace("jax_", "xla_").replace("_plugin", "")
    ctypes.CDLL(os.path.join(os.path.dirname(package.__path__[0]), "jax_plugins", folder, "xla_rocm_plugin.so"))
    for module in ("rocm_plugin_extension", "_linalg", "_solver"):
        importlib.import_module(f"{job['rocm_plugin']}.{module}")
    return {"path": mapped("libamdhip64")}


def check_load(library: str) -> Any:
    if library == "rocm":
        return load_rocm_plugin()
    jax.devices()  # starts the plugin, which loads some libraries ahead of time
    stem, soname = job["sonames"][library]
    versions, prefix = versions_module(), _PREFIXES.get(library, library)
    facts: dict[str, Any] = {}
    if hasattr(versions, prefix + "_get_version"):
        facts["built"] = getattr(versions, prefix + "_build_version")()
        try:
            facts["version"] = getattr(versions, prefix + "_get_version")()
        except Exception:
            # Some answer only where there is a driver. If it did not even load, the loader's error says why.
            if not mapped(stem):
                load_by_name(soname)
                raise
    elif not mapped(stem) and soname:
        load_by_name(soname)
    facts.update(path=mapped(stem), nvjitlink=mapped("libnvJitLink"))
    if library == "cudnn":
        facts.update(cudnn_facts(facts["path"], soname))
    return facts


def cudnn_facts(path: str, soname: str) -> Any:
    cudnn = ctypes.CDLL(path)
    major = int(soname.rpartition(".")[2])
    paths = []
    for part in _CUDNN_PARTS.get(min(major, 9), ()):
        name = f"libcudnn_{part}.so.{major}"
        beside = os.path.join(os.path.dirname(path), name)
        if major == 8:  # it links cuBLAS, and may not know where pip put it
            check_load("cublas")
        if os.path.exists(beside):
            name = beside
        ctypes.CDLL(name)
        paths.append(mapped("libcudnn_" + part))
    return {"version": cudnn.cudnnGetVersion(), "cuda": cudnn.cudnnGetCudartVersion(), "parts": paths}


def check_compile(gpu: str) -> None:
    """For a compute capability, or for a gfx name."""
    if gpu.startswith("gfx"):
        platform, capability = "rocm", f'rocm_compute_capability {{ gcn_arch_name: "{gpu}" }}'
    else:
        major, minor = gpu.split(".")
        platform, capability = "cuda", f"cuda_compute_capability {{ major: {major} minor: {minor} }}"
    topologies = importlib.import_module("jax.experimental.topologies")
    config = _GPU_CONFIG % (platform.upper(), capability)
    found = topologies.get_topology_desc("any", platform, target_config=config, topology="1x1x1").devices
    sharding = jax.sharding.NamedSharding(jax.sharding.Mesh(np.array(found[:1]), ("i",)), jax.sharding.PartitionSpec())
    shape = jax.ShapeDtypeStruct((128,), "float32", sharding=sharding)
    lowered = jax.jit(lambda x: jnp.exp(jnp.sin(x)) + 1).lower(shape)  # exp needs libdevice
    try:
        lowered.compile()
    except ValueError as error:
        # 0.8.2 and 0.8.3 compile the kernel, and then look for the absent device's memory.
        if "Could not find memory addressable" not in str(error):
            raise


CHECKS: dict[str, Callable[..., Any]] = {
    "import": check_import,
    "devices": check_devices,
    "jit": check_jit,
    "matmul": check_matmul,
    "random": check_random,
    "convolution": check_convolution,
    "fft": check_fft,
    "solve": check_solve,
    "scipy": check_scipy,
    "collective": check_collective,
    "load": check_load,
    "compile": check_compile,
}


def report(**facts: Any) -> None:
    print("\njaxfix-check " + json.dumps(facts), flush=True)


def keep_libtpu_out() -> None:
    """It asks a cloud metadata address when it starts, and JAX starts any that it can find."""
    sys.modules["libtpu"] = None  # type: ignore[assignment]
    os.environ.pop("TPU_LIBRARY_PATH", None)


def main() -> None:
    global job
    job = json.loads(sys.argv[1])
    if job["platform"] != "tpu":
        keep_libtpu_out()
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    warnings.simplefilter("ignore", DeprecationWarning)
    for number, (kind, argument) in enumerate(job["checks"]):
        report(number=number)
        # This timer is a C thread, so it ends a hang inside native code too.
        faulthandler.dump_traceback_later(job["timeout"], exit=True)
        try:
            facts = CHECKS[kind](argument) if argument else CHECKS[kind]()
            report(number=number, passed=True, facts=facts or {})
        except Exception as error:
            traceback.print_exc()
            report(number=number, passed=False, error=f"{type(error).__name__}: {error}")
            if kind in ("import", "devices"):
                break
    sys.stderr.flush()
    os._exit(0)  # a broken backend can hang while shutting down


if __name__ == "__main__":
    main()
