"""What an import's name does not tell: which project it is from, and when it went away."""

from __future__ import annotations

# The projects that jaxfix installs for an import that nobody declared. Each is small, and has no rival for its module.
SMALL_AND_WELL_KNOWN = {
    "absl": "absl-py",
    "attr": "attrs",
    "chex": "chex",
    "cloudpickle": "cloudpickle",
    "distutils": "setuptools",
    "einops": "einops",
    "jax": "jax",
    "ml_collections": "ml-collections",
    "packaging": "packaging",
    "pkg_resources": "setuptools<82",
    "pytest": "pytest",
    "setuptools": "setuptools",
    "six": "six",
    "toolz": "toolz",
    "tqdm": "tqdm",
    "tree": "dm-tree",
    "typing_extensions": "typing-extensions",
    "yaml": "pyyaml",
    # These two are not small, but jax brought them along when most projects were written.
    "numpy": "numpy",
    "scipy": "scipy",
}
# These are only suggested. A command with the module's own name would fetch something else, or nothing.
UNDER_ANOTHER_NAME = {
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "git": "gitpython",
    "google": "protobuf",
    "haiku": "dm-haiku",
    "hydra": "hydra-core",
    "orbax": "orbax-checkpoint",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
}
# These often stand in a traceback beside jax, and each is the project of its own name.
OFTEN_BESIDE_JAX = (
    "arviz", "brax", "diffusers", "etils", "gym", "gymnasium", "h5py", "huggingface_hub", "jaxlib", "keras", "libtpu",
    "matplotlib", "ml_dtypes", "msgpack", "mujoco", "numba", "opt_einsum", "pandas", "pymc", "pytensor", "tensorflow",
    "tensorflow_datasets", "tensorstore", "torch", "transformers", "triton", "typeguard", "xarray",
)  # fmt: skip
# The names under which everybody imports these, and those that jax's own code gives to parts of jaxlib.
ALIASES = {
    "eqx": "equinox", "hk": "haiku", "jnp": "jax.numpy", "lax": "jax.lax", "nnx": "flax.nnx", "np": "numpy",
    "ocp": "orbax.checkpoint", "onp": "numpy", "tf": "tensorflow", "tfp": "tensorflow_probability", "ts": "tensorstore",
    **dict.fromkeys(("_jax", "_xla", "xc", "xe", "xla_client", "xla_extension"), "jaxlib"),
}  # fmt: skip

# NumPy served these through a `__getattr__` that still names them, so its source does not show that they are gone.
# The value is the first release without them, from NumPy's release notes.
GONE_UNSEEN = {f"numpy.{alias}": "1.24" for alias in ("complex", "float", "int", "object", "str")}

# The first Python without each name, from "What's New In Python". setuptools stands in for distutils.
_ABSTRACT_CLASSES = ("Callable", "Hashable", "Iterable", "Iterator", "Mapping", "MutableMapping", "Sequence", "Set")
GONE_FROM_PYTHON = {
    **{f"collections.{name}": (3, 10) for name in _ABSTRACT_CLASSES},
    "inspect.getargspec": (3, 11),
    **dict.fromkeys(("asynchat", "asyncore", "imp", "smtpd"), (3, 12)),
    **dict.fromkeys(("audioop", "cgi", "crypt", "imghdr", "lib2to3", "pipes", "sndhdr", "telnetlib"), (3, 13)),
}
# The errors with which a later Python turns down what an earlier one took. Both came with 3.11.
STRICTER_PYTHON = r"mutable default <class '(?!list'|dict'|set')|Population must be a sequence"
# And those with which an earlier Python turns down the syntax and the annotations of a later one.
NEEDS_A_NEWER_PYTHON = r"^SyntaxError|'(?:type|ABCMeta)' object is not subscriptable|operand type\(s\) for \|"
ONLY_ON_UNIX = ("fcntl", "grp", "pty", "pwd", "resource", "termios")
# Modules of the standard library that may have no file in it.
BUILT_IN = frozenset({"__main__", "msvcrt", "nt", "posix", "winreg", "winsound"})
