"""The lint session's check of the layers, and what the layers are there to protect."""

import ast
import os
import string
import subprocess
import sys

import platformdirs
import pytest

from jaxfix.model.remarks import Topic
from jaxfix.system import cache
from jaxfix.wording.templates import TEMPLATES
from tools import structure


def problems(tmp_path, path, source):
    (tmp_path / path).parent.mkdir(exist_ok=True)
    (tmp_path / path).write_text(source)
    return list(structure.problems(list(structure.read(tmp_path))))


@pytest.mark.parametrize(
    "path, source, complaint",
    [
        ("planner/a.py", "from jaxfix.index import store", "planner may not import jaxfix.index"),
        ("planner/a.py", "def late():\n    import jaxfix.wording.sentences", "may not import jaxfix.wording"),
        ("verifier/a.py", "from jaxfix import planner", "verifier may not import jaxfix.planner"),
        ("workflows/a.py", "from jaxfix.cli.console import Console", "may not import jaxfix.cli"),
        ("probes/a.py", "import jaxfix", "probes may not import jaxfix"),
        ("model/a.py", "from ..pip import runner", "relative import"),
        ("compat/a.py", "import subprocess", "is pure"),
        ("loose.py", "x = 1", "in no package"),
        ("pip.py", "x = 1", "in no package"),
        ("novel/a.py", "x = 1", "in no package"),
    ],
    ids=lambda value: value[:24].strip(),
)
def test_each_kind_of_problem_is_found(tmp_path, path, source, complaint):
    (found,) = problems(tmp_path, path, source)
    assert complaint in found


def test_sound_code_passes(tmp_path):
    source = "from jaxfix import __version__\nfrom jaxfix.model import names"
    assert problems(tmp_path, "planner/a.py", source) == []


@pytest.mark.parametrize(
    "source",
    [
        "import jaxfix.pip.a",
        "from jaxfix.pip import a",
        "from jaxfix.pip.a import thing",
        "def late():\n    from jaxfix.pip import a",
        "if TYPE_CHECKING:\n    from jaxfix.pip.a import Thing",
    ],
)
def test_a_circle_inside_a_package_is_found_wherever_its_import_stands(tmp_path, source):
    assert problems(tmp_path, "pip/a.py", "from jaxfix.pip import b") == []
    assert problems(tmp_path, "pip/b.py", "from jaxfix.pip import c") == []
    assert problems(tmp_path, "pip/c.py", source) == [
        "import circle: jaxfix.pip.a -> jaxfix.pip.b -> jaxfix.pip.c -> jaxfix.pip.a"
    ]


def test_a_packages_own_file_is_in_a_circle_only_if_a_name_is_taken_from_it(tmp_path):
    problems(tmp_path, "pip/b.py", "")
    problems(tmp_path, "pip/__init__.py", "from jaxfix.pip import a, b")
    assert problems(tmp_path, "pip/a.py", "from jaxfix.pip import b") == []
    assert problems(tmp_path, "pip/a.py", "from jaxfix.pip import thing") == [
        "import circle: jaxfix.pip -> jaxfix.pip.a -> jaxfix.pip"
    ]


def test_the_table_itself_cannot_hold_a_circle():
    assert list(structure.order_problems({"a": ("b",), "b": ("a",)})) == [
        "a may import b, which is not listed before it"
    ]


def test_the_architecture_page_names_every_package_and_no_other():
    page = (structure.PACKAGE.parent / "docs" / "development.md").read_text(encoding="utf-8")
    named = [line.split("`")[1].rstrip("/") for line in page.splitlines() if line.startswith("| `") and "/` |" in line]
    folders = {module.layer for module in structure.read(structure.PACKAGE)} - set(structure.TOP_MODULES)
    assert sorted(named) == sorted(folders) == sorted(structure.LAYERS)


def test_the_way_back_from_a_killed_install_needs_no_dependency():
    source = "import jaxfix.cli, jaxfix.workflows.rescue"
    env = {**os.environ, "PYTHONPATH": str(structure.PACKAGE.parent)}
    assert subprocess.run([sys.executable, "-S", "-c", source], env=env).returncode == 0


def remarks_in_the_source():
    for module in structure.read(structure.PACKAGE):
        for node in ast.walk(module.tree):
            if (
                isinstance(node, ast.Call)
                and getattr(node.func, "id", "") == "remark"
                and hasattr(node.args[0], "attr")
            ):
                yield Topic[node.args[0].attr], {keyword.arg for keyword in node.keywords}


def test_every_remark_has_just_the_facts_that_its_template_needs():
    assert set(TEMPLATES) == set(Topic)
    fields = {topic: {part[1] for part in string.Formatter().parse(text)} - {None} for topic, text in TEMPLATES.items()}
    made = list(remarks_in_the_source())
    assert [(topic, facts) for topic, facts in made if facts != fields[topic]] == []
    chosen_by_origin = {Topic.NEED_OF_USER, Topic.NEED_OF_FILE, Topic.NEED_OF_PACKAGE, Topic.NEED_OF_RULE}
    assert set(Topic) - {topic for topic, _ in made} == chosen_by_origin


@pytest.mark.parametrize("variables", [{}, {"XDG_CACHE_HOME": ""}, {"XDG_CACHE_HOME": "/var/cache/me"}])
def test_the_cache_is_where_platformdirs_puts_it(monkeypatch, variables):
    monkeypatch.delenv("JAXFIX_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert cache.folder() == platformdirs.user_cache_dir("jaxfix", appauthor=False)
