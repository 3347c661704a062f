"""Compute a few things on the CPU and compare them with NumPy. It runs with every jax since 0.2."""

import json

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import jax.scipy.signal
import jax.scipy.special
import jax.scipy.stats
import numpy


def same(got: object, expected: object) -> None:
    numpy.testing.assert_allclose(numpy.asarray(got), expected, rtol=1e-3, atol=1e-3)


x = jax.random.uniform(jax.random.PRNGKey(0), (4, 4)) + 4 * jnp.eye(4)
host = numpy.asarray(x)
same(jax.jit(lambda a: a @ a)(x), host @ host)
same(jax.lax.conv(x[None, None], x[None, None], (1, 1), "VALID").ravel(), [(host * host).sum()])
same(jnp.fft.fft(x), numpy.fft.fft(host))
same(jnp.linalg.solve(x, x), numpy.eye(4))
same(jax.grad(lambda a: (a * a).sum())(x), 2 * host)
same(jnp.ones(2, jnp.bfloat16).astype("float32"), [1, 1])
print(json.dumps({"error": None}))
