"""The options that once went to pip's resolver, and now have to hold in ours."""

import itertools
import os
import tarfile

import pytest
import wheels
from harness import jaxfix, needs_settings_on_a_line

from jaxfix.cli import arguments
from jaxfix.model.errors import BadInput
from jaxfix.request import options, settings
from jaxfix.request.files import RequirementsReader


def given(line):
    return arguments.parse("install", line.split()).given


def planned(*words, **variables):
    return jaxfix("plan", "--json", "--python-version", "3.12", *words, **variables).json["packages"]


def test_any_three_of_no_binary_and_only_binary_mean_what_they_do_to_pip():
    from pip._internal.models.format_control import FormatControl

    values = (":all:", ":none:", "A_b", "a-b,c", "c,:all:", ":all:,:none:,c")
    for sequence in itertools.product(itertools.product(("no-binary", "only-binary"), values), repeat=3):
        pips = FormatControl()
        for option, value in sequence:
            sets = (pips.no_binary, pips.only_binary)
            pips.handle_mutual_excludes(value, *(sets if option == "no-binary" else reversed(sets)))
        ours = options.request_of(given(" ".join(f"--{option} {value}" for option, value in sequence))).wheels
        assert (ours.yes, ours.no) == (pips.only_binary, pips.no_binary), sequence


def test_the_order_holds_from_pips_settings_through_the_command_line_to_a_file(tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text("[install]\nonly-binary = :all:\nno-binary = a,b\n")
    (tmp_path / "r.txt").write_text("--only-binary c\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("PIP_NO_BINARY", "d")
    merged = settings.configured(str(tmp_path)).plus(given("--only-binary b --no-binary c").values)
    reader = RequirementsReader(merged, None, None)
    reader.read(str(tmp_path / "r.txt"), constraint=False)
    assert list(map(options.request_of(reader.settings).wheels.of, "abcde")) == [False, True, True, False, True]


def test_pip_gets_them_in_their_order_and_a_build_gets_nothing_that_an_old_pip_lacks():
    line = (
        "--only-binary :all: --no-binary a --only-final :all: --all-releases a --group g --requirements-from-script s"
    )
    for_pip = options.pip_options_of(given(f"{line} --refresh-package a --refresh-package b"))
    assert for_pip.build_flags == ("--only-binary=:all:", "--no-binary=a")
    assert for_pip.resolve_flags == (*for_pip.build_flags, "--only-final=:all:", "--all-releases=a")
    assert for_pip.variables["PIP_REFRESH_PACKAGE"] == "a,b"


def test_pip_does_not_read_a_group_or_a_script_again_from_its_own_settings(tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text("[global]\nrequirements-from-script = train.py\ntimeout = 3\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("PIP_GROUP", "dev")
    for_pip = options.pip_options_of(settings.configured(str(tmp_path)))
    keys = ("PIP_CONFIG_FILE", "PIP_TIMEOUT", "PIP_REQUIREMENTS_FROM_SCRIPT")
    assert list(map(for_pip.configuration.get, keys)) == [os.devnull, "3", None]
    assert for_pip.variables["PIP_GROUP"] == ""


def test_an_option_is_not_taken_for_a_list_of_names():
    with pytest.raises(BadInput, match="--no-binary needs a value"):
        given("--no-binary --pre jax")


def sdist(folder, name, version, backend=""):
    source = wheels.project(folder.parent / f"{name}-{version}", name, version)
    with open(source / "backend.py", "a") as file:
        file.write(backend)
    folder.mkdir(exist_ok=True)
    with tarfile.open(folder / f"{source.name}.tar.gz", "w:gz") as archive:
        archive.add(source, source.name)


@pytest.mark.parametrize(
    ("line", "version"),
    [("--prefer-binary", "1"), ("--no-binary tool --only-binary :all:", "1"), ("--only-binary :all: --no-binary tool", "2")],
)  # fmt: skip
def test_wheels_or_source(index, venv, tmp_path, line, version):
    wheels.build(tmp_path / "links", "tool", "1")
    sdist(tmp_path / "links", "tool", "2")
    chosen = venv.jaxfix("plan", "--json", "jax", "tool", "-f", tmp_path / "links", *line.split()).json
    assert chosen["packages"]["tool"] == version


@needs_settings_on_a_line
def test_config_settings_reach_the_build_of_an_sdist_that_was_named(index, venv, tmp_path):
    backend = (
        "plain = build_wheel\n"
        "def build_wheel(folder, config_settings=None, metadata_directory=None):\n"
        "    assert config_settings == {'colour': 'red'}\n"
        "    return plain(folder)\n"
    )
    sdist(tmp_path / "links", "tool", "2", backend)
    venv.install("jax", "tool", "-f", tmp_path / "links", "-C", "colour=red")
    assert venv.versions()["tool"] == "2"


@pytest.mark.parametrize(
    ("line", "versions"),
    [
        ("--all-releases :all: --only-final tool", ["1", "2.3.0rc1"]),
        ("--only-final tool --all-releases :all:", ["2rc1", "2.3.0rc1"]),
        ("--all-releases tool", ["2rc1", "2.2.0"]),
        ("--ignore-requires-python", ["1.5", "2.2.0"]),
    ],
)
def test_which_releases_count(index, line, versions):
    for name, version in (("tool", "1"), ("tool", "2rc1"), ("numpy", "2.3.0rc1")):
        wheels.build(index.folder, name, version)
    wheels.build(index.folder, "tool", "1.5", python="<3")
    index.details = {"tool-1.5": {"requires-python": "<3"}}
    packages = planned("jax", "tool", *line.split())
    assert [packages["tool"], packages["numpy"]] == versions


def test_refresh_package_reads_a_project_of_the_stack_again(index):
    assert planned("jax")["numpy"] == "2.2.0" and os.listdir(os.environ["JAXFIX_CACHE_DIR"])
    wheels.build(index.folder, "numpy", "2.2.1")
    assert planned("jax", "--refresh-package", "scipy")["numpy"] == "2.2.0"
    assert planned("jax", "--refresh-package", "scipy,NumPy")["numpy"] == "2.2.1"
