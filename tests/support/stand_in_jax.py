"""A stand-in for jax with its CUDA plugin. It lists the stand-in driver's GPUs, and computes with NumPy on the CPU.

cuda_rig.py installs this file as jax/__init__.py. Variables make it misbehave:

FAKE_DEFAULT_BACKEND  cpu: programs get the CPU unless they ask for the GPU by name
FAKE_RUN_ERROR        the text of an error that every computation on a "GPU" raises
FAKE_COMPILE_ERROR    what compiling for an absent GPU raises, such as "ValueError: no such target"
"""

import builtins
import ctypes
import functools
import os
import sys
import types
from typing import NamedTuple

import jaxlib
import numpy as np

__version__ = jaxlib.__version__


class Device(NamedTuple):
    platform: str
    id: int
    device_kind: str


class Array:
    def __init__(self, value, device):
        self.value, self.device = np.asarray(value), device

    def devices(self):
        return {self.device}

    def __array__(self, dtype=None, copy=None):
        return self.value


@functools.lru_cache(maxsize=None)
def _gpus():
    if os.environ.get("JAX_PLATFORMS") == "cpu" or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return []
    driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    if driver.cuInit(0) != 0:
        return []
    driver.cuDeviceGetCount(ctypes.byref(count))
    return [Device("gpu", number, "Fake GPU") for number in range(count.value)]


def devices(backend=None):
    if backend is None and _gpus():
        backend = os.environ.get("FAKE_DEFAULT_BACKEND", "gpu")
    if backend in (None, "cpu"):
        return [Device("cpu", 0, "cpu")]
    if not _gpus():
        raise RuntimeError(f"Unknown backend: {backend!r} requested")
    return _gpus()


local_devices = devices
device_put = Array


class jit:
    def __init__(self, function):
        self._function = function

    def __call__(self, *arrays):
        device = arrays[0].device
        if device.platform == "gpu" and "FAKE_RUN_ERROR" in os.environ:
            raise RuntimeError(os.environ["FAKE_RUN_ERROR"])
        return Array(self._function(*(array.value for array in arrays)), device)

    def lower(self, *shapes):
        return self

    def compile(self):
        if "FAKE_COMPILE_ERROR" in os.environ:
            kind, _, text = os.environ["FAKE_COMPILE_ERROR"].partition(": ")
            raise getattr(builtins, kind)(text)


def pmap(function, axis_name, devices):
    """The function gets every device's part at once, which is all that `psum` needs."""
    return function


def _psum(parts, axis_name):
    return np.broadcast_to(parts.sum(0), parts.shape)


def _conv(image, kernel, strides, padding):
    windows = np.lib.stride_tricks.sliding_window_view(image, kernel.shape[2:], axis=(2, 3))
    return np.einsum("nchwyx,ocyx->nohw", windows, kernel)


def _uniform(key, shape):
    return np.random.RandomState(key).uniform(size=shape)


def _topology(*names, **description):
    return types.SimpleNamespace(devices=[object()])


def _opaque(*arguments, **options):
    return object()


def _module(name, **contents):
    module = sys.modules[f"jax.{name}"] = types.ModuleType(f"jax.{name}")
    vars(module).update(contents)
    parent, _, child = module.__name__.rpartition(".")
    setattr(sys.modules[parent], child, module)


ShapeDtypeStruct = _opaque
numpy = sys.modules["jax.numpy"] = np
_module("lax", conv=_conv, psum=_psum)
_module("random", PRNGKey=np.atleast_1d, uniform=_uniform)
_module("sharding", Mesh=_opaque, NamedSharding=_opaque, PartitionSpec=_opaque)
_module("experimental")
_module("experimental.topologies", get_topology_desc=_topology)
_module("scipy")
_module("scipy.linalg", cholesky=lambda matrix, lower: np.linalg.cholesky(matrix))
_module("scipy.special", expit=lambda x: 1 / (1 + np.exp(-x)))
_module("scipy.stats")
_module("scipy.signal")
