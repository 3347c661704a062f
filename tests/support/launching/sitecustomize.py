"""Run real jax on the stand-in libraries. launching_rig.py puts this folder on PYTHONPATH.

A kernel does nothing there. So each computation compiles and launches a real one, and takes its numbers from the CPU.
"""

import ctypes
import glob
import importlib.util
import os
import sys


def _with_numbers_from_the_cpu(jax):
    import numpy as np

    real_jit, real_pmap = jax.jit, jax.pmap

    def jit(function):
        def run(*arrays):
            (device,) = arrays[0].devices()
            if device.platform == "cpu":
                return real_jit(function)(*arrays)
            real_jit(jax.numpy.exp)(jax.device_put(np.ones(8, "float32"), device)).block_until_ready()
            cpu = jax.devices("cpu")[0]
            with jax.default_device(cpu):
                result = real_jit(function)(*(jax.device_put(np.asarray(array), cpu) for array in arrays))
            return jax.device_put(np.asarray(result), device)

        run.lower = real_jit(function).lower
        return run

    def pmap(function, axis_name, devices):
        def run(parts):
            real_pmap(function, axis_name=axis_name, devices=devices)(parts).block_until_ready()
            return np.broadcast_to(parts.sum(0), parts.shape)

        return run

    def key(seed):
        with jax.default_device(jax.devices("cpu")[0]):
            return np.asarray(real_key(seed))

    real_key = jax.random.PRNGKey
    jax.jit, jax.pmap, jax.random.PRNGKey = jit, pmap, key


class _AfterJax:
    """Changes jax for the smoke test's probe alone, once jax and the modules that the probe uses are imported."""

    def find_spec(self, name, path, target=None):
        if name != "jax":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def exec_module(module):
            execute(module)
            for part in ("linalg", "special", "stats", "signal"):
                importlib.import_module(f"jax.scipy.{part}")
            _with_numbers_from_the_cpu(module)

        spec.loader.exec_module = exec_module
        return spec


if "RIG_DRIVER_FOLDER" in os.environ and importlib.util.find_spec("jaxfix"):  # a test may not write to GKE's own
    importlib.import_module("jaxfix.rules.cuda").DRIVER_FOLDERS = (os.environ["RIG_DRIVER_FOLDER"],)

# A process that keeps off the GPU can load the real libraries.
if "RIG_RUNTIME" in os.environ and os.environ.get("JAX_PLATFORMS") != "cpu" and importlib.util.find_spec("jaxlib"):
    # Whatever asks for one of these by its soname from now on gets the stand-in.
    for _path in sorted(glob.glob(os.path.join(os.environ["RIG_RUNTIME"], "*"))):
        ctypes.CDLL(_path)
    _exists = os.path.exists
    os.path.exists = lambda path: path == "/dev/nvidiactl" or _exists(path)
    if any(word.endswith("probes/smoke.py") for word in sys.argv[:1]):
        sys.meta_path.insert(0, _AfterJax())
