"""--group (PEP 735) and --requirements-from-script (PEP 723)."""

import pytest
import wheels

from jaxfix.model.errors import BadInput
from jaxfix.model.platforms import Platform
from jaxfix.request.files import RequirementsReader
from jaxfix.request.settings import Settings

GROUPS = """\
[dependency-groups]
Dev_Tools = ["tool<2", {include-group = "MODELS"}, {include-group = "base"}]
models = ["lib[g] ; os_name != ''", {include-group = "base"}]
base = ["numpy<2"]
empty = []
unused = [{what = "a later standard"}]
"""
SCRIPT = """\
#!/usr/bin/env python
# Trains it.
# /// script
# requires-python = ">=3.8"
#
# dependencies = [
#   "lib",  # the model
#   "numpy<2",
# ]
# ///
# More words.
raise SystemExit("never run")
"""
LOCK = """\
lock-version = "1.0"
dependency-groups = ["dev"]
default-groups = ["main"]
packages = [
  {name = "lib", version = "1", marker = "'main' in dependency_groups"},
  {name = "tool", version = "2", marker = "'dev' in dependency_groups"},
]
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sub").mkdir()
    return tmp_path


def new_reader(settings=()):
    return RequirementsReader(Settings(dict(settings)), None, lambda: Platform((3, 11, 99)))


def group(typed):
    reader = new_reader()
    reader.read_group(typed)
    return [entry.text for entry in reader.entries]


def script(here, text, settings=()):
    (here / "train.py").write_bytes(text if isinstance(text, bytes) else text.encode())
    reader = new_reader(settings)
    reader.read_script("train.py")
    return [entry.text for entry in reader.entries]


def test_a_group_holds_those_that_it_includes_once(here):
    (here / "pyproject.toml").write_text(GROUPS)
    assert group("dev.tools") == ["tool<2", "lib[g] ; os_name != ''", "numpy<2"]
    assert group("empty") == []


def test_a_group_of_another_file(here):
    (here / "sub" / "pyproject.toml").write_text(GROUPS)
    (here / "pylock.toml").write_text(LOCK)
    assert group("sub/pyproject.toml:base") == ["numpy<2"]
    assert group("pylock.toml:dev") == ["tool==2"]


def chain(levels):
    lines = (f'g{n} = [{{include-group = "g{n + 1}"}}, {{include-group = "g{n + 1}"}}]\n' for n in range(levels))
    return f'[dependency-groups]\n{"".join(lines)}g{levels} = ["jax"]\n'


def test_a_group_that_is_included_many_times_over_is_read_once(here):
    (here / "pyproject.toml").write_text(chain(31))
    assert group("g0") == ["jax"]


@pytest.mark.parametrize(
    ("text", "typed", "phrase"),
    [
        (GROUPS, "docs", "no group 'docs'. It has dev-tools, models"),
        (GROUPS, "unused", "holds a table that is no include"),
        (GROUPS, "sub/pyproject.toml:base", "Cannot read the project file sub/pyproject.toml"),
        (GROUPS, "sub:base", "PATH/pyproject.toml:NAME"),
        (GROUPS, "pyproject.toml:", "PATH/pyproject.toml:NAME"),
        (LOCK, "docs", "no group 'docs'. It has dev and main"),
        ("[project]", "a", "no dependency groups"),
        ("dependency-groups = 1", "a", "should be a table"),
        ("[dependency-groups", "a", "not valid TOML"),
        ('[dependency-groups]\na = "jax"', "a", "should be a list"),
        ("[dependency-groups]\na = [1]", "a", "does not belong"),
        ('[dependency-groups]\na = ["-e ."]', "a", "'-e .' is not a requirement"),
        ('[dependency-groups]\na = [{include-group = "b"}]', "a", "no group 'b'"),
        ('[dependency-groups]\na = [{include-group = "b"}]\nb = [{include-group = "A"}]', "a", "a -> b -> a"),
        ("[dependency-groups]\na_b = []\nA-b = []", "a-b", "name the same group"),
        (chain(40), "g0", "limit of 32"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_group_is_explained(here, text, typed, phrase):
    (here / "pyproject.toml").write_text(text)
    with pytest.raises(BadInput) as raised:
        group(typed)
    assert phrase in f"{raised.value.message} {raised.value.remedy}"


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", " \r")])
def test_a_script_reads_the_same_however_it_was_saved(here, encoding, ending):
    assert script(here, SCRIPT.replace("\n", ending).encode(encoding)) == ["lib", "numpy<2"]


def test_a_block_ends_at_its_last_closing_line(here):
    assert script(here, '# /// script\n# note = """\n# ///\n# """\n# dependencies = ["lib"]\n# ///') == ["lib"]


def test_a_scripts_python_can_be_overruled(here):
    assert script(here, SCRIPT.replace(">=3.8", "<3.8"), {"ignore-requires-python": ["1"]}) == ["lib", "numpy<2"]


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("import jax\n", "has no `# /// script` block"),
        (SCRIPT + SCRIPT, "more than one"),
        (SCRIPT.replace("#\n", "\n"), "opens on line 3 is not closed"),
        (SCRIPT.replace('"lib",', "lib,"), "line 7"),
        (SCRIPT.replace('"lib"', '"lib=1"'), "'lib=1' is not a requirement"),
        (SCRIPT.replace(">=3.8", "<3.8"), "needs Python <3.8, and the target has 3.11"),
        (SCRIPT.replace(">=3.8", "3.8"), "`requires-python` cannot be '3.8'"),
        ('# /// script\n# dependencies = "lib"\n# ///\n', "should be a list"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_bad_script_is_explained(here, text, phrase):
    with pytest.raises(BadInput) as raised:
        script(here, text)
    assert raised.value.message.startswith("train.py: ") and phrase in raised.value.message


def test_both_are_planned_with_jax_even_from_pips_own_settings(here, index, venv):
    wheels.build(index.folder, "lib", "1", ["jax<0.6"])
    (here / "pyproject.toml").write_text('[dependency-groups]\ndev = ["scipy"]\n')
    (here / "train.py").write_text(SCRIPT)
    venv.install(PIP_GROUP="dev", PIP_REQUIREMENTS_FROM_SCRIPT="train.py")
    assert [venv.versions()[name] for name in ("jax", "numpy", "scipy")] == ["0.5.3", "1.26.4", "1.12.0"]


def test_without_jax_their_requirements_go_to_pip_whatever_its_version(here, index, venv):
    wheels.build(index.folder, "lib", "1")
    (here / "pyproject.toml").write_text('[dependency-groups]\ndev = ["scipy"]\n')
    (here / "train.py").write_text(SCRIPT)
    venv.install("--group", "dev", "--requirements-from-script", "train.py")
    assert venv.versions() == {"lib": "1", "numpy": "1.26.4", "scipy": "1.12.0"}


def test_an_empty_group_does_not_stand_for_jax(here, index, venv):
    (here / "pyproject.toml").write_text(GROUPS)
    assert venv.install("--group", "empty").json["packages"] == venv.versions() == {}
