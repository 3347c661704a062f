"""Real jax on two CPU devices, made to give wrong answers. A run takes seconds, so each breaks several checks."""

import pytest
from cuda_rig import failures

pytestmark = pytest.mark.registry

WRONG_NUMBERS = """
import jax, jax.numpy as jnp
matmul, fft, solve, uniform, psum = jnp.matmul, jnp.fft.fft, jnp.linalg.solve, jax.random.uniform, jax.lax.psum
jnp.matmul = lambda a, b: matmul(a, b) * 1.05
jnp.fft.fft = lambda x: fft(x).at[3].set(jnp.nan)
jnp.linalg.solve = lambda a, b: solve(a, b)[None]
jax.random.uniform = lambda *arguments: uniform(*arguments) ** 1.2
jax.lax.psum = lambda x, axis: psum(x, axis) - x
"""
WRONG_DEVICE = """
import jax
device_put = jax.device_put
jax.device_put = lambda value, device: device_put(value, jax.devices()[0])
"""
# Runs the sabotage as soon as jax has been imported, whoever imports it and however.
HOOK = """
import importlib.machinery, sys

class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        spec = name == "jax" and importlib.machinery.PathFinder.find_spec(name)
        if not spec:
            return None
        load = spec.loader.exec_module

        def load_and_sabotage(module):
            load(module)
            exec({sabotage!r}, {{}})

        spec.loader.exec_module = load_and_sabotage
        return spec

sys.meta_path.insert(0, Finder)
"""


@pytest.fixture
def failures_with(real_jax, tmp_path):
    def verify(sabotage):
        (tmp_path / "sitecustomize.py").write_text(HOOK.format(sabotage=sabotage))
        variables = {"PYTHONPATH": str(tmp_path), "XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
        return failures(real_jax.jaxfix("verify", "--cpu", "--json", code=4, **variables).json)

    return verify


def test_a_wrong_value_shape_nan_distribution_or_sum_fails_its_own_check_alone(failures_with):
    failed = failures_with(WRONG_NUMBERS)
    assert failed.keys() == {"matmul", "fft", "solve", "random", "collective"}
    assert all("wrong result" in detail for detail in failed.values()), failed


def test_right_numbers_from_the_wrong_device_fail(failures_with):
    failed = failures_with(WRONG_DEVICE)
    assert failed.keys() == {"jit", "matmul", "random", "convolution", "fft", "solve", "scipy"}
    assert all("computed on" in detail for detail in failed.values()), failed
