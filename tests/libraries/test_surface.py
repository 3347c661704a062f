"""Whether a release has a name, going by its files."""

import random

import pytest

from jaxfix.libraries.surface import Surface
from jaxfix.model.libraries import Name

LAZY = "def __getattr__(name): return load(name)"


def has(files, dotted, module="p"):
    return Surface(files, lambda path: files[path].encode()).has(Name(module, tuple(filter(None, dotted.split(".")))))


@pytest.mark.parametrize(
    "files, dotted, answer",
    [
        ({"p/__init__.py": "if x:\n    from q import r as f"}, "f.anything", True),
        ({"p/__init__.py": "def g():\n    f = 1"}, "f", False),
        ({"p.py": "class f: pass"}, "f", True),
        ({"p/__init__.py": "", "p/sub/m.py": "f = 1"}, "sub.m.f", True),
        ({"p/__init__.py": "", "p/sub/m.py": "f = 1"}, "sub.m.g", False),
        ({"p/__init__.py": "from .a import *", "p/a.py": "from p import *\nf = 1"}, "f", True),
        ({"p/__init__.py": "from .a import *", "p/a.py": "from p import *"}, "f", False),
        ({"p/__init__.py": "from .a import *", "p/a.py": "__all__ = ['g']\nf = g = 1"}, "f", False),
        ({"p/__init__.py": "from .a import *", "p/a.py": "__all__ = ['g']\n__all__ += ['f']\nf = g = 1"}, "f", True),
        ({"p/__init__.py": "__all__ = ['g']\nf = g = 1"}, "f", True),
        ({"p/__init__.py": "from other import *"}, "f", None),
        ({"p/__init__.py": "from ._c import *", "p/_c.abi3.so": ""}, "f", None),
        ({"p/__init__.py": LAZY, "p/_c.abi3.so": ""}, "f", None),
        ({"p/__init__.py": LAZY, "p/_c.abi3.so": "", "p/__init__.pyi": "g: int"}, "f", False),
        ({"p/__init__.py": LAZY + "\nOLD = ['f']", "p/__init__.pyi": ""}, "f", True),
        ({"p/__init__.py": LAZY, "p/models/bert.py": "class Bert: pass"}, "Bert", True),
        ({"p/__init__.py": LAZY, "p/models/bert.py": "class Bert: pass"}, "FlaxBert", False),
        ({"p/__init__.py": "print 'python 2'", "p/_c.so": ""}, "f", None),
        ({"p/__init__.py": "build(b'..Summary..', globals())"}, "Summary", None),
        ({}, "f", None),
    ],
)
def test_a_name_is_said_to_be_missing_only_where_the_files_leave_no_doubt(files, dotted, answer):
    assert has(files, dotted) is answer


def test_a_package_may_make_up_its_modules():
    assert has({"p/__init__.py": ""}, "", "p.moves") is False
    assert has({"p/__init__.py": "sys.meta_path.append(x)"}, "", "p.moves") is None


def test_it_agrees_with_python_on_random_modules():
    forms = ("{0} = 1", "def {0}(): pass", "class {0}: pass", "import os as {0}", "def outer():\n    {0} = 1")
    forms += ("for {0} in [1]: pass", "try:\n    from os import path as {0}\nexcept OSError: pass", "_, {0} = 1, 2")
    for seed in range(200):
        chance, bound = random.Random(seed), {}
        source = "\n".join(chance.choice(forms).format(chance.choice("abcdef")) for _ in range(4))
        exec(source, bound)
        assert {name for name in "abcdef" if has({"p.py": source}, name)} == bound.keys() & set("abcdef"), source
