"""The names of each jax release, and the reader of the names that other code uses."""

import json
import random
import textwrap

import pytest
import wheels

from jaxfix.libraries import by_names, code, jax_names, messages, reader
from jaxfix.libraries.code import Code
from jaxfix.model.environment import Dist
from jaxfix.model.libraries import Name
from tools.measure import names_table

TABLE = jax_names.bundled()


def dotted(text):
    return Name("jax", tuple(text.split(".")[1:]))


def reading(source, package=""):
    return reader.read(textwrap.dedent(source).encode(), package)


def used(source):
    return {str(use.name) for use in reading(source).uses} - {"jax", "jax.numpy"}


@pytest.mark.parametrize(
    "name, last",
    [
        ("jax.interpreters.xla.pytype_aval_mappings", "0.6.2"),
        ("jax.extend.core.primitives.xla_pmap_p", "0.9.2"),
        ("jax.util.safe_zip", "0.6.2"),  # its module stayed for longer
        ("jax.lib.xla_bridge.get_backend", "0.7.2"),
        ("jax.random.KeyArray", "0.4.23"),
        ("jax.tree_map", "0.5.3"),  # deprecated long before, and served all the same
    ],
)
def test_a_name_that_has_gone(name, last):
    gap = TABLE.gap(dotted(name), "0.12.1")
    assert (gap.last, gap.jax_is_too_new) == (last, True)
    assert TABLE.has(dotted(name), last) and not TABLE.has(dotted(name), gap.removed_in)


def test_a_name_that_came_later():
    gap = TABLE.gap(dotted("jax.tree.map"), "0.4.20+cuda11.cudnn86")
    assert (str(gap.name), gap.first, gap.jax_is_too_new) == ("jax.tree", "0.4.25", False)


def test_jax_config_is_always_an_object_and_was_once_a_module():
    assert all(TABLE.has(dotted("jax.config.update"), jax) for jax in ("0.3.25", "0.4.13", "0.4.28", "0.12.1"))
    assert TABLE.has(Name("jax.config", ("config",)), "0.4.20")
    assert TABLE.gap(Name("jax.config", ("config",)), "0.12.1").jax_is_too_new


def test_a_typing_error_is_no_gap_and_an_unknown_jax_counts_as_the_one_before():
    assert TABLE.gap(dotted("jax.numpy.arrray"), "0.5.3") is None
    assert TABLE.has(dotted("jax.jit"), "99.0") and TABLE.has(dotted("jax.tree_map"), "0.5.99")


def test_a_name_that_todays_jax_has_is_missed_only_by_an_old_one():
    assert TABLE.defines("jit") and not TABLE.defines("jitter")


def test_a_table_of_a_later_format_is_refused(monkeypatch):
    monkeypatch.setattr(jax_names, "FORMAT", 2)
    later = jax_names.dump(["0.2.0"], {})
    monkeypatch.undo()
    with pytest.raises(ValueError, match="format 2"):
        jax_names.load(later)


@pytest.mark.registry
def test_the_table_agrees_with_a_real_jax(real_jax):
    version = real_jax.versions()["jax"]
    if version not in TABLE.releases:
        pytest.skip("this jax came out after the table")
    modules = ["jax", "jax.numpy", "jax.lax", "jax.random", "jax.core", "jax.tree_util", "jax.interpreters.xla"]
    ever = {module: [name for name in TABLE._modules[module] if name[:1].isalpha()] for module in modules}
    program = """if True:
        import importlib, json, sys, warnings
        warnings.simplefilter("ignore")
        has = lambda module, name: hasattr(importlib.import_module(module), name)
        print(json.dumps([[module, name, has(module, name)] for module, names in json.loads(sys.argv[1]).items() for name in names]))"""
    answers = json.loads(real_jax.run("-c", program, json.dumps(ever)))
    wrong = [
        (module, name)
        for module, name, is_there in answers
        if is_there != TABLE.has(Name(module, (name,)), version) and not TABLE.has(Name(f"{module}.{name}"), version)
    ]
    assert wrong == [] and {is_there for _, _, is_there in answers} == {True, False}


def test_a_releases_names_are_read_from_its_source():
    source = """
        import typing
        from jax._src.api import jit as jit, _private
        from jax.parts import *
        served = gone = dropped = 1
        del served, gone, dropped
        from jax import parts as _parts
        _deprecations = {"served": ("soon", print), "gone": ("removed", None), "parts": ("soon", _parts)}
        if typing.TYPE_CHECKING:
            gone = 1
        else:
            class Late: pass
        try:
            def tried(): local = 1
        except ImportError:
            fallback = None
        only_annotated: int
    """
    files = {"jax/__init__.py": textwrap.dedent(source).encode(), "jax/parts.py": b"star = _hidden = 1"}
    files.update({"jax/bare/lazy.py": b"def __getattr__(name): pass", "setup.py": b"other = 1"})
    found = names_table.names_in(files)
    assert set(found["jax"]) == {"typing", "jit", "_private", "_parts", "star", "served", "_deprecations", "Late", "tried", "fallback"}  # fmt: skip
    assert found.keys() == {"jax", "jax.parts", "jax.bare", "jax.bare.lazy"}
    assert jax_names.ANY_NAME in found["jax.bare.lazy"]


@pytest.mark.parametrize(
    "source, names",
    [
        ("import jax\njax.tree_map(f, x)", {"jax.tree_map"}),
        ("import jax.numpy as np\nnp.trapz(x).sum()", {"jax.numpy.trapz"}),
        ("from jax import lax as l\nl.linalg.qr", {"jax.lax", "jax.lax.linalg.qr"}),
        ("from jax.experimental import maps", {"jax.experimental.maps"}),
        ("import jax.experimental.maps", {"jax.experimental.maps"}),
        ("from jax.nn import *", {"jax.nn"}),
        ("def f():\n    return jax.jit\nimport jax", {"jax.jit"}),
        ("import jax\n@jax.jit\ndef f(x: jax.Array = jax.a): pass", {"jax.jit", "jax.Array", "jax.a"}),
        ("import jax\nclass A(jax.Base):\n    x: jax.Array", {"jax.Base", "jax.Array"}),
        ("import jax\ndef f(x):\n    if x:\n        jax.a", {"jax.a"}),
        ("import jax\ntry:\n    jax.a\nfinally:\n    jax.b", {"jax.a", "jax.b"}),
        ("try:\n    import jax\nexcept ImportError:\n    pass\njax.a", {"jax.a"}),
        ("import jax\nwith jax.a():\n    jax.b if x else x or jax.c", {"jax.a", "jax.b", "jax.c"}),
        ("import jax.numpy\njax.jit", {"jax.jit"}),
        ("from jax import lax\nf(lax)\nlax.scan", {"jax.lax", "jax.lax.scan"}),
        ("import jax as j\nfrom other import j as k\nj.a", {"jax.a"}),
        ("import jax\ndef f(x):\n    if x:\n        return 1\n    if VERSION:\n        x = 1\n    jax.a", {"jax.a"}),
        ("def f():\n    import jax\n    def g():\n        jax.a", {"jax.a"}),
        ("import jax\njax.a.b = 1", {"jax.a"}),
    ],
)
def test_names_are_followed_through_aliases(source, names):
    assert used(source) == names


@pytest.mark.parametrize(
    "source",
    [
        "import jax\ntry:\n    jax.a\nexcept AttributeError:\n    jax.b",
        "import jax, contextlib\nwith contextlib.suppress(AttributeError):\n    jax.a",
        "import jax\ndef f():\n    if hasattr(x, 'a'):\n        jax.a\n    else:\n        jax.b",
        "import jax\ndef f():\n    if VERSION > (0, 5):\n        return 1\n    return jax.a",
        "import jax\nx = jax.a if hasattr(y, 'a') else jax.b",
        "import jax\nx = getattr(y, 'a', None) or jax.b",
        "import jax, typing\nif typing.TYPE_CHECKING:\n    from jax import a",
        "from __future__ import annotations\nimport jax\nx: jax.a\ndef f(x: jax.b) -> jax.c: pass",
        "import jax\ndef f():\n    x: jax.a = 1",
        "import jax\ndef f(jax):\n    jax.a",
        "import jax.numpy as np\nimport numpy as np\nnp.a",
        "import jax.numpy as np\nfrom mine import np\nnp.a",
        "import jax.numpy as np\nnp = other\nnp.a",
        "from . import jax\njax.a",
        "from .jax import a",
        "import jax as j\nfrom other import k as j\nj.a",
        "import jax\ndef f():\n    g(jax.a)\n    jax = 1",
        "import jax\ndef f():\n    if lib.__version__:\n        jax.a",
        "import jax\nif flag:\n    jax.a",
        "try:\n    import jax.old as o\nexcept ImportError:\n    pass\no.a",
        "import jaxtyping\njaxtyping.a\n'jax.a'",
        "print 'Python 2'\nimport jax\njax.a",
    ],
)
def test_what_is_guarded_or_is_not_jax_is_left_out(source):
    assert used(source) == set()


@pytest.mark.parametrize(
    "source, is_script", [("'A docstring.'\nx = f()", False), ("f()", True), ("for x in y: pass", True)]
)
def test_a_script_is_known_by_the_work_at_its_top(source, is_script):
    assert reading(source).is_script is is_script


def test_imports_are_made_absolute():
    assert reading("from os import path\nfrom . import x", "a.b").imports == ("os", "os.path", "a.b", "a.b.x")


def test_a_use_has_its_line_and_its_moment():
    uses = reading("import jax\n\njax.a\nf = lambda: jax.b\n").uses
    assert [(str(use.name), use.line, use.on_import) for use in uses[1:]] == [("jax.a", 3, True), ("jax.b", 4, False)]


@pytest.mark.parametrize("seed", range(5))
def test_no_source_makes_the_reader_fail(seed):
    rng = random.Random(seed)
    with open(reader.__file__, "rb") as file:
        lines = [b"import jax as ast\n", *file]
    parsed = 0
    for _ in range(25):
        mangled = list(lines)
        at = rng.randrange(1, len(mangled))
        mangled[at] = rng.choice([b"", b"", mangled[at - 1], b"\0\xff\n", b"(" * 500, b"x = a" + b".b" * 3000 + b"\n"])
        uses = reader.read(b"".join(mangled), "a.b").uses
        assert all(use.name.module.startswith("jax") and 0 < use.line <= len(lines) + 1 for use in uses)
        parsed += bool(uses)
    assert parsed


def code_of(tmp_path, files):
    return Code.of_wheel(str(wheels.build(tmp_path, "lib", "1", files=files)))


@pytest.mark.parametrize(
    "files, entry_points",
    [
        ({"lib/__init__.py": "import jax", "lib/a.py": "", "tests/__init__.py": "", "setup.py": ""}, ["lib"]),
        ({"orbit/check/__init__.py": "import jax"}, ["orbit.check"]),
        ({"lib/__init__.py": "", "lib/a/__init__.py": "", "lib/a/b.py": "import jax", "lib/train_big.py": "import jax"}, ["lib", "lib.a.b"]),
        ({"lib/__init__.py": "import jax\nsetup()", "other/__init__.py": "setup()", "stray.py": "", "tools/__init__.py": "", "__init__.py": ""}, ["lib", "other"]),
        ({"lib/__init__.py": "", "lib/a.py": "", "lib/b/c/d/jax.py": "import jax", "lib/b/c/jax.py": ""}, ["lib", "lib.b.c.jax"]),
        ({"lib/__init__.py": "", **dict.fromkeys(["lib/_a.py", "lib/test_b.py", "lib/c-d.py"], "import jax"), "lib/e.py": "import jax\nmain()"}, ["lib"]),
        ({"single.py": "import jax\nmain()"}, ["single"]),
        ({"a.py": "import jax", "train.py": "import jax\nmain()", "_b.py": ""}, ["a"]),
        ({"lib/__init__.py": "", "lib/backends/jax/__init__.py": "import jax"}, ["lib", "lib.backends.jax"]),
        (
            {"lib/__init__.py": "", "lib/nn.py": "import jax", "lib/io.py": "", "lib/run.py": "import jax\nmain()", "lib/nn_test.py": "import jax"},
            ["lib", "lib.nn"],
        ),
    ],
)  # fmt: skip
def test_a_library_is_entered_as_its_users_would_enter_it(tmp_path, files, entry_points):
    assert code_of(tmp_path, files).entry_points_with_parts() == entry_points


def test_only_the_modules_that_an_import_loads_are_read(tmp_path):
    files = {"lib/__init__.py": "from .core import a\ndef f():\n    from . import lazy", "lib/core/__init__.py": "from .. import b"}  # fmt: skip
    files.update({f"lib/{name}.py": "import jax" for name in ("b", "core/a", "lazy", "unused")})
    assert code_of(tmp_path, files).uses(["lib"]).keys() == {"lib.b", "lib.core.a"}


def test_a_huge_library_is_read_only_in_part(tmp_path, monkeypatch):
    monkeypatch.setattr(code, "_MAX_FILE_BYTES", 40)
    monkeypatch.setattr(code, "_MAX_BYTES", 30)
    files = {"lib/__init__.py": "", "lib/big.py": "import jax".ljust(41), "lib/a.py": "import jax".ljust(40), "lib/b.py": "import jax"}  # fmt: skip
    read = code_of(tmp_path, files)
    assert [read.imports_jax([f"lib.{name}"]) for name in ("big", "a", "b", "a")] == [False, True, False, True]


def test_only_python_files_are_modules():
    assert Code(["lib.so", "other.py"], lambda path: b"").entry_points() == ["other"]


def test_a_broken_wheel_has_no_code(tmp_path):
    (tmp_path / "lib.whl").write_text("not a zip")
    assert Code.of_wheel(str(tmp_path / "lib.whl")).entry_points() == []


def shortfalls(jax, *sources):
    uses = {str(number): reading("import jax\n" + source).uses for number, source in enumerate(sources)}
    return by_names.shortfalls(uses, jax, TABLE)


def test_names_give_a_preference_in_each_direction():
    source = "jax.random.KeyArray\njax.tree_map\njax.tree.map\njax.shard_map"
    gone, later = shortfalls("0.6.0", source)
    limits = [limit for found in (gone, later) for limit in found.needs(Dist("lib", "1"))]
    assert {limit.spec for limit in limits} == {"<0.4.24", "<0.6.0", ">=0.6.1"}
    assert [limit.why.topic.name for limit in limits] == ["NAME_HAS_GONE", "NAME_HAS_GONE", "NAME_CAME_LATER"]
    assert not any(limit.hard for limit in limits)
    assert shortfalls("0.5.3", "jax.tree_map\njax.tree.map") == []


@pytest.mark.parametrize(
    "stray, plain, matters", [(1, 9, False), (2, 18, False), (3, 40, True), (1, 4, True), (1, 0, True)]
)
def test_a_name_inside_functions_matters_once_it_is_widespread(stray, plain, matters):
    (found,) = shortfalls("0.8.0", *["def f(): jax.tree_map"] * stray, *["jax.jit"] * plain)
    assert found.matters is matters


def test_a_name_that_an_import_needs_always_matters():
    assert shortfalls("0.8.0", "jax.tree_map", *["jax.jit"] * 40)[0].matters


@pytest.mark.parametrize(
    "error, name",
    [
        ("AttributeError: module 'jax.random' has no attribute 'KeyArray'", "jax.random.KeyArray"),
        ("ImportError: cannot import name 'linear_util' from 'jax' (/x/jax/__init__.py)", "jax.linear_util"),
        ("ModuleNotFoundError: No module named 'jax.experimental.maps'", "jax.experimental.maps"),
        ("AttributeError: jax.tree_map was removed in JAX v0.6.0: use jax.tree.map", "jax.tree_map"),
        ("AttributeError: jax.core.Var was deprecated in JAX v0.5.0 and removed", "jax.core.Var"),
        ("AttributeError: partially initialized module 'jax' has no attribute '_src'", None),
        ("DeprecationWarning: jax.tree_map is deprecated", None),
        ("ImportError: cannot import name 'Array' from 'jaxtyping'", None),
        ("ModuleNotFoundError: No module named 'jax'", None),
    ],
)
def test_the_missing_name_is_read_from_pythons_error(error, name):
    found = messages.missing_name(error)
    assert (found and str(found)) == name
