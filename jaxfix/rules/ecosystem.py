"""The libraries that jaxfix knows by name."""

from __future__ import annotations

from jaxfix.rules.imports import SMALL_AND_WELL_KNOWN

# Each has a small use in probes/libraries.py. The value is the package that Python imports.
KNOWN_LIBRARIES = {
    "blackjax": "blackjax",
    "chex": "chex",
    "clu": "clu",
    "diffrax": "diffrax",
    "distrax": "distrax",
    "dm-haiku": "haiku",
    "dm-pix": "dm_pix",
    "e3nn-jax": "e3nn_jax",
    "equinox": "equinox",
    "flax": "flax",
    "jaxopt": "jaxopt",
    "jaxtyping": "jaxtyping",
    "jmp": "jmp",
    "jraph": "jraph",
    "lineax": "lineax",
    "numpyro": "numpyro",
    "optax": "optax",
    "optimistix": "optimistix",
    "orbax-checkpoint": "orbax.checkpoint",
    "rlax": "rlax",
    "tensorflow-probability": "tensorflow_probability",
    "tfp-nightly": "tensorflow_probability",
}
NEED_JAX_AND_DO_NOT_SAY_SO = ("dm-haiku", "jmp")

# Modules that libraries import without declaring them, because jax or Python once brought them along.
ONCE_CAME_ALONG = {
    module: SMALL_AND_WELL_KNOWN[module]
    for module in ("scipy", "absl", "typing_extensions", "pkg_resources", "distutils", "six")
}
# What jax's arrays once had, from JAX's changelog. Any other name that an array lacks is a slip of the program's.
FORMER_MEMBERS_OF_ARRAYS = ("broadcast", "broadcast_in_dim", "device_buffer", "device_buffers", "split", "tile")
OLDEST_JAX_WITH_A_JAXLIB = (0, 4, 13)  # the earlier jaxlibs have left the index
FIRST_JAX_WITHOUT_SCIPY = (0, 12, 2)
