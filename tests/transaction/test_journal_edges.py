"""The narrow cases of saving and restoring: bytecode, links, path files, and what an installer leaves on its way."""

import errno
import json
import os

import old_installs
import pytest
from test_journal import Tree, failing_with, saved_for
from test_journal_outcome import read
from test_journal_removal import lay

from jaxfix.model.environment import Dist, Environment
from jaxfix.model.platforms import Platform
from jaxfix.transaction import journal, moves, recovery, rollback, tree
from jaxfix.transaction.change import Transaction
from jaxfix.transaction.rollback import NotRestored


@pytest.fixture
def env(tmp_path):
    made = Tree(tmp_path / "env")
    made.install("jax", "1", "jax/core.py", "../bin/jax")
    return made


def test_only_a_modules_own_bytecode_goes_with_it(env):
    env.install("tool", "1", "a.py", "b.so")
    own = {"a.pyc", "__pycache__/a.cpython-39.pyc", "__pycache__/a.pypy39.opt-1.pyc"}
    for name in (
        *own,
        "a.b.pyc",
        "b.pyc",
        "__pycache__/a.b.cpython-39.pyc",
        "__pycache__/b.cpython-39.pyc",
        "shared.py",
    ):
        env.write(name)
    env.write("__pycache__/shared.cpython-39.pyc")
    saved = {name for name in saved_for(env, "tool", "2", "shared.py") if name.endswith(".pyc")}
    assert saved == {*own, "__pycache__/shared.cpython-39.pyc"}


@pytest.mark.parametrize("folder", ["", "../share/"])
def test_new_bytecode_goes_and_that_of_others_stays_in_a_shared_cache(env, folder):
    env.write(f"{folder}__pycache__/other.cpython-39.pyc")
    before = env.contents()
    with env.changing("new", "1", f"{folder}new.py"):
        env.write(f"{folder}__pycache__/new.cpython-39.pyc")
    assert env.contents() == before and not env.notes


def test_bytecode_that_has_gone_meanwhile_is_no_loss(env):
    env.write("jax/__pycache__/other.cpython-39.pyc")
    with env.changing("jax", "2"):
        os.unlink(env.path("jax/__pycache__/other.cpython-39.pyc"))
    assert not env.notes


def test_what_an_installer_makes_for_itself_goes_unless_it_was_there(env):
    env.write("../.lock")
    before = env.contents()
    incidental = [env.path(name) for name in ("../.lock", "new-1.data/data/a.txt", "../.other-lock")]
    footprint = env.footprint("new", "1")._replace(incidental=incidental)
    with Transaction(env.layout, footprint, env):
        for path in incidental:
            env.write(path)
        env.write(f"half{moves.PARTIAL_SUFFIX}")
    assert env.contents() == before


def test_a_file_whose_folder_has_gone_is_not_returned(env):
    env.write("jax/unowned.txt")
    with env.changing("jax", "2", "jax/unowned.txt") as transaction:
        transaction.return_unreplaced_files()
        assert not env.has("jax")
    assert env.has("jax/unowned.txt")


def test_only_another_file_system_is_a_reason_to_copy(env, monkeypatch):
    monkeypatch.setattr(os, "replace", failing_with(errno.EACCES))
    with pytest.raises(PermissionError):
        moves.move(env.path("jax/core.py"), env.path("jax/moved.py"))
    assert os.listdir(env.path("jax")) == ["core.py"]


def test_a_build_is_blamed_only_for_the_entries_that_it_changed(env):
    env.write("../bin/large", "x" * 2**16)
    env.link("../bin/dangling", "nowhere")
    before = env.contents()
    with env.changing("mine", "", builds=True) as transaction:
        inode = os.stat(env.path("../bin/jax")).st_ino
        with transaction.writing_unlisted_files():
            env.link("../bin/dangling", "another")
    assert env.contents() == before and os.stat(env.path("../bin/jax")).st_ino == inode


def test_a_build_that_is_cut_short_loses_its_line_and_spares_the_path_file_of_another(env):
    env.write("easy-install.pth", "/old\n")
    before = env.contents()
    env.killed_while_changing("mine", "", builds=True)
    env.write("easy-install.pth", "/old\n/half-made\n")
    rollback.restore(env.site, sweep=True)
    assert env.contents() == before


@pytest.mark.parametrize("change", ["none", "its time", "its text"])
def test_a_saved_path_file_comes_back_only_if_it_differs(env, change):
    env.write("easy-install.pth", "/a\n/b\n")
    path = env.path("easy-install.pth")
    os.utime(path, (9, 9))
    inode = os.stat(path).st_ino
    with env.changing("mine", "", builds=True):
        if change != "none":
            with open(path, "w") as file:
                file.write("/b\n/a\n" if change == "its text" else "/a\n/b\n")
        if change == "its text":
            os.utime(path, (9, 9))
    assert (read(env, path), os.stat(path).st_mtime, os.stat(path).st_ino == inode) == ("/a\n/b\n", 9, change == "none")


def test_a_path_file_that_the_install_has_no_business_with_is_not_touched(env):
    env.write("easy-install.pth", f"\n{env.site}\n/no-newline")
    before = env.contents()
    with env.changing("jax", "2"):
        assert read(env, "easy-install.pth") == f"\n{env.site}\n/no-newline"
    assert env.contents() == before


def test_an_old_record_that_is_still_in_place_claims_nothing(env, tmp_path, monkeypatch):
    (tmp_path / "outside.txt").touch()
    env.write("jax-1.dist-info/RECORD", "../../outside.txt,,\n")
    with monkeypatch.context() as patch, pytest.raises(PermissionError):
        patch.setattr(moves, "move", failing_with(errno.EACCES))
        env.changing("jax", "2").__enter__()
    assert (tmp_path / "outside.txt").exists()


def test_an_egg_link_that_a_killed_upgrade_had_not_reached_is_no_later_work(env):
    lay(old_installs.develop, env)
    dist = env.dist("tool")
    env.killed_while_changing("tool", "2")
    recovery.refuse_if_superseded(Environment(Platform((3, 12, 0)), {"tool": dist}, layout=env.layout))
    rollback.recover(env.site, env)
    assert env.dist("tool") == dist


def test_the_old_version_in_a_new_kind_of_record_is_no_later_work(env):
    lay(old_installs.egg_info_with_no_list, env)
    env.killed_while_changing("tool", "2")
    again = Dist("tool", "1.0", info=env.path("tool-1.0.dist-info"))
    recovery.refuse_if_superseded(Environment(Platform((3, 12, 0)), {"tool": again}, layout=env.layout))
    assert tree.versions_in(["/s/a-1.0-py3.9.egg-info", "/s/b.egg-info", "/s/c-2.egg-link"]) == {"a": "1.0"}


def test_a_stash_is_known_by_its_folder_and_its_length(env):
    env.killed_while_changing("jax", "2")
    mine = ("~x/a", "../bin/~ax/a", "-ax/a")
    for name in (*mine, "~-x/core.py"):
        env.write(name)
    rollback.recover(env.site, env)
    assert all(map(env.has, mine)) and not env.has("~-x")


def test_a_package_that_a_listed_neighbour_names_too_still_goes(env):
    lay(old_installs.egg_info_with_no_list, env)
    env.write("other-1.egg-info/top_level.txt", "tool\n")
    env.write("other-1.egg-info/installed-files.txt", "../tool/data.txt\n")
    with env.changing("tool", ""):
        assert os.listdir(env.path("tool")) == ["data.txt"]


def test_a_recovery_is_announced_only_if_there_is_one(env):
    warnings = []
    env.warn = warnings.append
    rollback.recover(env.site, env)
    env.killed_while_changing("jax", "2")
    rollback.recover(env.site, env)
    assert len(warnings) == 1


def test_a_late_restore_sets_aside_the_users_files_in_a_folder_of_the_installs(env):
    env.killed_while_changing("jax", "2", "jax/core.py", "jax/core.py/inner.py")
    env.write("jax/core.py/mine.txt")
    rollback.recover(env.site, env)
    assert env.has("jax/core.py.set-aside-1/mine.txt")


def test_a_link_in_a_folders_place_goes_if_the_install_made_it(env):
    os.mkdir(env.path("../elsewhere"))
    before = env.contents()
    with env.changing("jax", "2", "jax"):
        env.link("jax", "../elsewhere")
    assert env.contents() == before


def test_a_folder_that_the_user_has_since_moved_behind_a_link_is_restored_there(env):
    env.write("jax/notes.txt")
    env.killed_while_changing("jax", "2")
    os.rename(env.path("jax"), env.path("../elsewhere"))
    env.link("jax", "../elsewhere")
    rollback.recover(env.site, env)
    assert os.path.islink(env.path("jax")) and env.has("../elsewhere/core.py")


def test_a_journal_without_the_optional_keys_restores_over_half_written_files(env):
    """Such a journal also leaves the files that were there before out of `creates`."""
    before = env.contents()
    env.killed_while_changing("jax", "2")
    document = json.loads(read(env, journal.location(env.site)))
    del document["listed"], document["owners"], document["precautions"]
    env.write(journal.location(env.site), json.dumps(document))
    for name in ("jax/core.py", "../bin/jax"):
        env.write(name, "half")
    rollback.recover(env.site, env)
    assert env.contents() == before


def test_a_link_that_comes_back_with_another_target_is_noticed(env):
    env.link("jax/core.py", "one")
    with pytest.raises(NotRestored), env.changing("jax", "2"):
        copy = journal.read(env.site).copy_of(env.path("jax/core.py"))
        status = os.lstat(copy)
        env.link(copy, "two")
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)


def test_a_file_that_an_editable_records_and_never_wrote_is_no_loss(env):
    before = env.contents()
    with env.changing("mine", "", builds=True):
        env.install("mine", "1", "../opt/a.txt")
        env.remove("../opt/a.txt")
    assert env.contents() == before


def test_a_sweep_spares_a_file_without_an_owner_outside_the_roots(env):
    env.killed_while_changing("new", "1", "../opt/new.txt", builds=True)
    for name in ("new.txt", "mine.txt"):
        env.write(f"../opt/{name}")
    rollback.restore(env.site, sweep=True)
    assert os.listdir(env.path("../opt")) == ["mine.txt"]


def test_a_file_that_a_later_package_records_and_has_lost_comes_back(env):
    env.killed_while_changing("jax", "2")
    env.install("other", "1", "../bin/jax")
    env.remove("../bin/jax")
    rollback.recover(env.site, env)
    assert read(env, "../bin/jax") == "../bin/jax of jax 1"
