"""What goes when a package leaves, for each way in which it can have been installed."""

import os
import pathlib

import old_installs
import pytest
from test_journal import Tree

from jaxfix.transaction import removal


@pytest.fixture
def env(tmp_path):
    tree = Tree(tmp_path / "env")
    tree.write("easy-install.pth", "import sys\n/another/project\n")
    return tree


def lay(kind, env, name="tool"):
    kind(name, pathlib.Path(env.site), pathlib.Path(env.layout.scripts), pathlib.Path(env.root, "src"))


def remove(env, project="tool"):
    with env.changing(project, "") as transaction:
        transaction.commit()


@pytest.mark.parametrize("kind", old_installs.LISTED)
def test_all_of_a_package_goes_and_all_of_it_comes_back(env, kind):
    lay(old_installs.egg, env, "neighbour")
    without = env.contents()
    lay(kind, env)
    if env.has("tool"):
        env.write("tool/deep/__pycache__/old.cpython-39.opt-1.pyc")
        env.write("tool_util.pyc")
    before = env.contents()
    sources = {path: state for path, state in before.items() if path.startswith("src")}
    assert env.dist("tool").version == "1.0" and removal.can_be_listed(env.dist("tool"))
    with env.changing("tool", ""):
        assert "tool" not in pathlib.Path(env.path("easy-install.pth")).read_text()
    assert env.contents() == before
    remove(env)
    assert env.contents() == {**without, **sources}


def test_a_record_that_names_no_file_cannot_be_listed(env):
    lay(old_installs.distutils, env)
    env.install("stripped", "1", "stripped.py")
    env.remove("stripped-1.dist-info/RECORD")
    env.write("stripped-1.dist-info/top_level.txt", "stripped\n")
    assert not removal.can_be_listed(env.dist("tool")) and not removal.can_be_listed(env.dist("stripped"))


def test_a_record_of_over_8_mib_is_read_to_its_end(env):
    env.install("tool", "1", "last.py")
    record = pathlib.Path(env.path("tool-1.dist-info/RECORD"))
    record.write_text(f"absent.txt,{'x' * 100_000},\n" * 90 + record.read_text())
    before = env.contents()
    with env.changing("tool", "1"):
        assert not env.has("last.py")
        env.write("first.py")
        env.write(str(record), f"absent.txt,{'x' * 100_000},\n" * 90 + "first.py,,\n")
    assert env.contents() == before


def test_both_records_of_a_package_go(env):
    before = env.contents()
    lay(old_installs.egg_info_with_no_list, env)
    env.install("tool", "2", "second.py")
    remove(env)
    assert env.contents() == before


def test_top_level_names_spare_what_is_not_the_packages_own(env):
    lay(old_installs.egg_info_with_no_list, env)
    env.write("tool-1.0-py3.9.egg-info/top_level.txt", "tool\ncommon\nspace\nspeedups\n.\n..\n/\n../bin\n")
    env.write("tool-1.0-py3.9.egg-info/namespace_packages.txt", "space\n")
    env.write("sibling-1.egg-info/top_level.txt", "common\n")
    env.install("plugin", "1", "tool/plugin.py")
    for name in (
        "space/a.py",
        "speedups.cpython-39-x86_64-linux-gnu.so",
        "speedups.txt",
        "../bin/other",
        "tool.backup.py",
        "common/a.py",
    ):
        env.write(name)
    remove(env)
    assert all(
        map(
            env.has,
            (
                "tool/plugin.py",
                "space/a.py",
                "speedups.txt",
                "../bin/other",
                "tool_util.py",
                "tool.backup.py",
                "common/a.py",
            ),
        )
    )
    assert not any(map(env.has, ("tool/__init__.py", "speedups.cpython-39-x86_64-linux-gnu.so")))


def test_a_record_has_no_say_outside_the_environment_or_over_a_whole_folder(env, tmp_path):
    (tmp_path / "work").mkdir()
    for name in ("by-path.py", "by-link.py"):
        (tmp_path / "work" / name).touch()
    env.link("linked", str(tmp_path / "work"))
    env.write("folder/mine.txt")
    env.install("tool", "1")
    env.write("tool-1.dist-info/RECORD", "../../work/by-path.py,,\nlinked/by-link.py,,\nfolder,,\n.,,\n..,,\n")
    remove(env)
    assert (
        len(os.listdir(tmp_path / "work")) == 2 and env.has("folder/mine.txt") and os.listdir(env.layout.scripts) == []
    )


def test_a_package_whose_folder_is_a_link_is_replaced_behind_it(env):
    os.makedirs(env.path("../elsewhere"))
    env.link("tool", "../elsewhere")
    env.install("tool", "1", "tool/a.py", "tool/old.py")
    before = env.contents()
    with env.changing("tool", "2", "tool/a.py", "tool/new.py"):
        assert os.listdir(env.path("tool")) == []
        env.install("tool", "2", "tool/a.py", "tool/new.py")
    assert env.contents() == before


def test_an_egg_link_counts_only_for_the_project_that_it_names(env):
    lay(old_installs.develop, env)
    env.write("other.egg-link", env.path("../src/tool"))
    env.write("empty.egg-link")
    assert env.dist("tool").entry == env.path("tool.egg-link")
    remove(env)
    assert env.has("other.egg-link") and env.has("empty.egg-link")
