"""Whether a library's error lies with jax, with another library or with itself."""

import pytest
from verifier_bench import bench_fixture  # noqa: F401

from jaxfix.libraries.blame import Blamer, Raised
from jaxfix.model.libraries import Trouble

CALLS_JAX, CALLS_OTHER = 2, 3


@pytest.fixture
def judge(bench):
    """An error is its text and the packages that it passed through, each with a line if that matters."""
    for name in ("jax", "outer", "inner", "plain", "numpy"):
        bench.add(name, "0.8.0", {f"{name}/__init__.py": "import jax\njax.jit(f, old=1)\nother(old=1)\n"})
    for name in ("outer", "inner"):
        bench.dists[name] = bench.dists[name]._replace(requires=("jax",))
    bench.add("jaxlib", "0.8.0", {"jaxlib/__init__.py": ""})
    bench.add("part", "1", {"space/part/__init__.py": ""})
    bench.dists["part"] = bench.dists["part"]._replace(requires=("jax",))
    environment = bench.installation(plugin=None).environment
    (bench.root / "link").symlink_to(bench.site)

    def raised(text, *frames, **facts):
        pairs = (frame if isinstance(frame, tuple) else (frame, CALLS_OTHER) for frame in frames)
        paths = [(str(bench.root / "link" / name / "__init__.py"), line) for name, line in pairs]
        return Raised(*text.split(": ", 1), paths, **facts)

    def judged(*errors, **facts):
        return Blamer(environment).judge(environment.dists["outer"], [raised(*each, **facts) for each in errors])

    return judged


@pytest.mark.parametrize(
    "error, culprit",
    [
        (["AttributeError: module 'jax' has no attribute 'tree_map'", "outer", "inner", "plain", "jax"], "inner"),
        (["AttributeError: module 'jax' has no attribute 'never_was'", "plain"], "outer"),
        (["ModuleNotFoundError: No module named 'jaxlib.xla_extension'", "outer", "inner"], "inner"),
        (["ValueError: axis is out of bounds", "outer", "jax"], "outer"),
        (["AttributeError: 'Array' object has no attribute 'devices'", "outer", "jax"], "outer"),
        (["RuntimeError: This needs jax>=0.9", "outer"], "outer"),
        (["TypeError: Shapes must be concrete", "outer", "jax", "unrecorded"], "outer"),
        (["TypeError: jit() got an unexpected keyword argument", "outer", ("inner", CALLS_JAX)], "inner"),
    ],
)
def test_jax_is_the_trouble(judge, error, culprit):
    failure = judge(error)
    assert (failure.trouble, failure.culprit.name, failure.is_misfit) == (Trouble.JAX, culprit, True)


def test_an_error_about_one_of_jaxs_classes_lies_with_jax(judge):
    error = ["AttributeError: 'Config' object has no attribute 'define_bool_state'", "outer"]
    assert judge(error, about_jax_object=True).trouble is Trouble.JAX
    assert judge(error).trouble is Trouble.ITS_OWN


def test_a_missing_name_is_found_behind_the_error_that_a_library_makes_of_it(judge):
    failure = judge(["RuntimeError: Install it", "outer"], ["ModuleNotFoundError: No module named 'jax.config'", "outer"])  # fmt: skip
    assert str(failure.gap.name) == "jax.config" and failure.gap.jax_is_too_new


@pytest.mark.parametrize(
    "error",
    [
        ["ImportError: cannot import name 'Old' from 'inner.parts'", "outer"],
        ["TypeError: bad argument", "outer", "inner"],
    ],
)
def test_another_library_is_the_trouble(judge, error):
    failure = judge(error)
    assert (failure.trouble, failure.culprit.name, failure.fellow.name) == (Trouble.FELLOW, "outer", "inner")


@pytest.mark.parametrize(
    "error",
    [
        ["RuntimeError: no display", "outer", "inner"],
        ["ValueError: Number of devices 1 must equal the product of mesh_shape", "outer", "jax"],
        ["OSError: /opt/envs/jax-0.4/lib/libGL.so: no such file", "outer"],
        ["ModuleNotFoundError: No module named 'space.other'", "outer"],
        ["RuntimeError: Unknown backend: 'gpu'", "outer", "jax"],
        ["ModuleNotFoundError: Install tensorflow, for jax 0.4 and later", "outer"],
        ["ImportError: libGL.so.1: cannot open shared object file", "outer", "inner"],
        ["ValueError: numpy.dtype size changed", "outer", "plain"],  # which it does not require
        ["ImportError: cannot import name 'Old' from 'outer'", "outer", "numpy"],
        ["ImportError: cannot import name 'Old' from 'inner'"],
        ["ValueError: bad setting", ("outer", CALLS_JAX)],
        ["TypeError: bad argument", "outer"],
        ["TypeError: bad argument"],
        ["no answer: the process crashed"],
    ],
)
def test_a_reason_of_its_own(judge, error):
    failure = judge(error)
    assert (failure.trouble, failure.culprit.name, failure.is_misfit) == (Trouble.ITS_OWN, "outer", False)


@pytest.mark.parametrize("message", ["module 'numpy' has no attribute 'trapz'", "`np.float_` was removed in NumPy 2.0"])
def test_numpy_is_the_trouble(judge, message):
    failure = judge([f"AttributeError: {message}", "outer", "inner", "numpy"])
    assert (failure.trouble, failure.culprit.name, failure.fellow.name) == (Trouble.FELLOW, "inner", "numpy")


@pytest.mark.parametrize("module, is_misfit", [("scipy", True), ("matplotlib", False)])
def test_a_module_that_jax_used_to_bring_can_be_mended(judge, module, is_misfit):
    failure = judge([f"ModuleNotFoundError: No module named '{module}'", "outer"])
    assert (failure.missing_module, failure.is_misfit) == (module, is_misfit)


def test_any_package_that_lacks_a_name_is_the_trouble(judge):
    failure = judge(["ImportError: cannot import name 'Old' from 'plain'", "outer"])
    assert (failure.trouble, failure.fellow.name) == (Trouble.FELLOW, "plain")
