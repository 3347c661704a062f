"""What Python says when jax, jaxlib and their neighbours are missing or from different eras."""

from __future__ import annotations

from jaxfix.doctor.messages import readers
from jaxfix.doctor.messages.rule import Clue, Rank, rule
from jaxfix.rules.causes import CAUSES, Cause
from jaxfix.rules.remedies import Command, Remedy, install

_BROKEN_IMPORT = {
    Cause.VERSION_SKEW,
    Cause.PYTHON_DEP_DRIFT,
    Cause.DAMAGED_INSTALL,
    Cause.CPU_NO_AVX,
    Cause.GLIBC_TOO_OLD,
    Cause.CONDA_BUILD_OR_MIX,
    Cause.JAX_NOT_INSTALLED,
    Cause.STALE_JAX_SHADOWS,
    Cause.WHEEL_NOT_RESOLVABLE,
}
# Any name missing from these is drift. In the everyday modules it is likelier a typo, so there the names are listed.
_INTERNALS = "core|_src|interpreters|lib|experimental|util|config|tree_util|sharding|extend|ops|dlpack|stages|errors"
_MOVED = (
    "tree_map|tree_multimap|tree_leaves|tree_flatten|tree_unflatten|tree_structure|tree_transpose|linear_util|"
    "xla_computation|ShapedArray|abstract_arrays|Array|tree|typing|sharding|shard_map|set_mesh|clear_backends|"
    "xla|ad|pxla|util|api|partial|host_id|host_count|Shard|P|NamedSharding|make_mesh|export|ffi|extend|"
    "device_put_replicated|device_put_sharded|enable_x64|typeof|custom_transforms"
)
_LEFT_NUMPY = (
    "trapz|issubsctype|float_|complex_|string_|unicode_|float|int|bool|object|complex|product|cumproduct|alltrue|"
    "sometrue|in1d|round_|NINF|PINF|Inf|NaN|typeDict|row_stack|ComplexWarning"
)

MISSING_NAME = rule(
    Cause.PYTHON_DEP_DRIFT, Rank.LIKELY,
    "{-:jax.tree_map }was removed in JAX{-: v0.6.0}",
    "{-:jax.core.Primitive was deprecated in JAX v0.4.38 }and removed in JAX{-: v0.6.0}",
    "module '{=:jax}' has no attribute '{" + _MOVED + "}{end}'",
    "module '{=:jax.}{" + _INTERNALS + "}{name:}' has no attribute '{name:Primitive}'",
    "module '{=:jax.random}' has no attribute '{KeyArray|PRNGKeyArray|key|shuffle|default_prng_impl}{end}'",
    "module '{=:jax.numpy}' has no attribute '{DeviceArray|trapz|product|NINF|alltrue|in1d|bool|round_}{end}'",
    "{-:ImportError: }cannot import name '{name:linear_util}' from '{=:jax}{end}'",
    "cannot import name '{name:config}' from '{=:jax.}{name:config}'",
    "No module named '{=:jax.}{" + _INTERNALS + "|linear_util|abstract_arrays|api|typing}{name:.maps}'",
    "'{=:Config}' object has no attribute '{define_bool_state|define_|jax_|FLAGS}{-:'}",
    "Unrecognized config option: {=:jax_}{-:experimental_name_stack}",
    "cannot import name '{optim|nn|nnx}' from '{=:flax}{end}'",
    "module '{=:flax}' has no attribute '{optim|nn|nnx}{end}'",
    "{-:'ArrayImpl' }object has no attribute '{=:device_buffer}{-:'}",
    "{-:ShapedArray.__init__() }got an unexpected keyword argument '{named_shape|abstracted_axes}'",
    summary="A library, or your own code, uses a part of JAX that the installed release does not have.",
    remedy=Remedy(
        "Run {} where it failed. It tries each library, and gives a command that mends those which do not fit.",
        Command("doctor"),
    ),
    follows={Cause.VERSION_SKEW, Cause.DAMAGED_INSTALL, Cause.STALE_JAX_SHADOWS},
)  # fmt: skip

RULES = (
    rule(
        Cause.VERSION_SKEW, Rank.CERTAIN,
        "jaxlib is version {v:0.4.7}{*:}, but this version of jax requires version {>=|}{v:0.4.27}",
        read=readers.old_jaxlib,
    ),
    rule(
        Cause.VERSION_SKEW, Rank.CERTAIN,
        "jaxlib version {v:0.4.30}{*:} is newer than and incompatible with jax version {v:0.4.23}",
        read=readers.new_jaxlib,
    ),
    rule(
        Cause.VERSION_SKEW, Rank.LIKELY,
        "{-:ImportError: }cannot import name '{name:pocketfft}' from '{=:jaxlib}{-:'}",
        "No module named '{=:jaxlib.}{name:xla_extension}'",
        follows={Cause.DUAL_CUDA_PLUGINS, Cause.DAMAGED_INSTALL, Cause.MACOS},
        when={Clue.METAL: Cause.MACOS},
    ),
    rule(
        Cause.VERSION_SKEW, Rank.LIKELY,
        "module 'jaxlib{name:.xla_extension}' has no attribute '{name:DeviceArrayBase}'",
        read=readers.jaxlib_attribute,
    ),
    rule(
        Cause.JAX_NOT_INSTALLED, Rank.LIKELY,
        "{-:ModuleNotFoundError: }No module named '{=:jax}{end}'",
        "{-:ModuleNotFoundError: }No module named '{=:jaxlib}{end}'",
        "jax requires jaxlib to be installed",
        follows={
            Cause.WHEEL_NOT_RESOLVABLE, Cause.NATIVE_WINDOWS, Cause.AARCH64_WHEEL_GAP, Cause.MACOS, Cause.DISK_FULL,
            Cause.GLIBC_TOO_OLD,
        },
    ),
    rule(
        Cause.STALE_JAX_SHADOWS, Rank.CERTAIN,
        "{-:No module named 'jax.numpy'; }'{=:jax}' is not a package",
        "module '{=:jax}' has no attribute '{devices|numpy|jit|grad|__version__|device_count|default_backend}{end}'",
        "cannot import name '{numpy|jit|grad|random|lax|vmap}' from {partially initialized module |}'jax{end}'",
    ),
    rule(
        Cause.DAMAGED_INSTALL, Rank.GUESS,
        "partially initialized module '{=:jax}'{*:} has no attribute '{version|_src|core}{-:'}",
        summary="An earlier import of jax failed half-way, or its files are from two releases.",
        remedy=Remedy(
            "Restart Python (or the notebook's kernel) and read the first error. If it persists, run {}.",
            install(),
        ),
        follows=_BROKEN_IMPORT,
    ),
    rule(
        Cause.DAMAGED_INSTALL, Rank.LIKELY,
        "No module named '{ml_dtypes|opt_einsum|jax._src|jaxlib.version|jax.version}{end}'",
        "No module named '{jax_plugins.~|~ax}{-:la_cuda12'}",
        "{-:lib}{lib:cudnn}{name:}.so{so:.9}: file too short",
        "{-:lib}{lib:cudnn}{name:}.so{so:.9}: invalid ELF header",
        "Cannot uninstall {jaxlib|jax|nvidia}{*: 0.4.30, }RECORD file not found",
        "no RECORD file was found for {jaxlib|jax|nvidia}",
        "{-:Native library }{=:xla_cuda_plugin.so} does not exist",
        "Error importing mlir initializer{-: _mlirRegisterEverything}",
    ),
    rule(
        Cause.PYTHON_DEP_DRIFT, Rank.CERTAIN,
        "A module that was compiled using NumPy 1.x cannot be run in{-: NumPy 2}",
        "{-:AttributeError: }_ARRAY_API not found",
        "{-:`np.issubsctype` }was removed in the NumPy 2{-:.0 release}",
        "Unknown NumPy {dtype|type} {*:dtype('float32') char f kind f item}size 0",
        "module '{=:numpy}' has no attribute '{" + _LEFT_NUMPY + "}{end}'",
        "cannot import name '{ComplexWarning|NaN|Inf|trapz}' from '{=:numpy}{-:'}",
        summary="NumPy is too new for jax or for another package. jax up to 0.4.25 needs NumPy 1.",
        remedy=Remedy(
            "Run {}, which picks the NumPy that your jax can use. If the error is in another package, upgrade that "
            "one or add 'numpy<2' to the command.",
            install(),
        ),
    ),
    rule(
        Cause.PYTHON_DEP_DRIFT, Rank.CERTAIN,
        "module '{=:numpy}' has no attribute '{dtypes|exceptions|_no_nep50_warning}{end}'",
        "No module named '{=:numpy.}{_core|exceptions|dtypes}{-:'}",
        "{asarray|array}() got an unexpected keyword argument '{=:copy}'",
        "{-:module 'numpy.dtypes' }has no attribute '{=:StringDType}'",
        "module compiled against {API|ABI} version{-: 0x10 but this version of numpy is 0xe}",
        summary="The NumPy that loaded is too old for this jax or for another package.",
        remedy=Remedy(
            "Run {} for a newer NumPy, or for an older jax where a package holds NumPy back. In a notebook, then "
            "restart the kernel, which keeps the NumPy that it first loaded.",
            install(),
        ),
    ),
    rule(
        Cause.PYTHON_DEP_DRIFT, Rank.CERTAIN,
        "{-:Check failed: tsl::}RegisterNumpyBfloat16",
        "numpy.{core|_core}.{multiarray|umath|_multiarray_umath} failed to import",
        "numpy.{dtype|ndarray|ufunc} size changed, may indicate binary incompatibility",
        summary="jaxlib or another compiled package was built for another NumPy.",
        remedy=Remedy(
            "Run {}, which picks the NumPy that your jax can use. If the traceback ends in another package, such as "
            "pandas, upgrade that one.",
            install(),
        ),
    ),
    rule(
        Cause.PYTHON_DEP_DRIFT, Rank.CERTAIN,
        "module '{=:scipy.linalg}' has no attribute '{tril|triu|tri}'",
        "cannot import name '{tril|triu|trapz|cumtrapz|sph_harm|lpmn}' from 'scipy{-:.linalg'}",
        summary="SciPy is too new for this jax. jax up to 0.4.23 needs SciPy below 1.13.",
        remedy=Remedy("Run {}, which picks the SciPy that your jax can use.", install()),
    ),
    rule(
        Cause.PYTHON_DEP_DRIFT, Rank.CERTAIN,
        "module '{=:ml_dtypes}' has no attribute '{name:float8_e4m3b11}'",
        "cannot import name '{name:float8_e3m4}' from '{=:ml_dtypes}{-:'}",
        "JAX requires ml_dtypes version{-: 0.5 or newer; installed version is 0.3.2}",
        summary="ml_dtypes is not a version that this jax can use. TensorFlow often holds it back.",
        remedy=Remedy("Run {}, which picks a jax and an ml_dtypes that fit together.", install()),
    ),
    MISSING_NAME,
    rule(
        Cause.DAMAGED_INSTALL, Rank.GUESS,
        "ImportError: {*:/env/site-packages/}{=:jaxlib/}{*:_jax}.so: {-:failed to map segment}",
        "ImportError: {=:dlopen(}{*:/env/site-packages/}{=:jaxlib/}{-:_jax.so)}",
        "{=:jax/_src/lib/__init__.py', line }{n:86}, in <module>{*: import jaxlib.utils }{=:ImportError}",
        "{=:site-packages/jaxlib/}{*:xla_client}.py', line {n:28}, in <module>{*: from jaxlib import _jax }"
        "{=:ImportError}",
        summary="A compiled part of jaxlib did not load. It is damaged, or was built for other system libraries.",
        remedy=Remedy(
            "Run {} to replace it, or `conda update jaxlib` if conda installed it. If the error names a system "
            "library, install that; if it cannot map a segment, move the environment off a disk mounted noexec.",
            install("--force-reinstall"),
        ),
        follows=set(CAUSES) - {Cause.HARMLESS_WARNING},
    ),
    rule(
        Cause.NVIDIA_WHEEL_DRIFT, Rank.CERTAIN,
        "pathlib.Path(cuda_nvcc.__file__){-:.parent ... TypeError: expected str, bytes or os.PathLike object}",
        summary="jax 0.4.35 cannot be imported beside nvidia-cuda-nvcc-cu12 12.9.",
    ),
    rule(
        Cause.BAD_XLA_FLAGS, Rank.CERTAIN,
        "Unknown flag{s|} in {=:XLA_FLAGS}{-:: --xla_gpu_enable_async_collectives=true}",
    ),
)  # fmt: skip
