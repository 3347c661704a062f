"""A restore says what it could not do, and one that comes late spares the work that was done since."""

import errno
import os
import pathlib

import old_installs
import pytest
from test_journal import Tree
from test_journal_removal import lay

from jaxfix.model.errors import JaxfixError
from jaxfix.rules.causes import Cause
from jaxfix.transaction import journal, rollback
from jaxfix.transaction.rollback import NotRestored


@pytest.fixture
def env(tmp_path):
    tree = Tree(tmp_path / "env")
    tree.install("jax", "1", "jax/core.py", "jax/zeta.py", "../bin/jax")
    return tree


def forbid(monkeypatch, call, *paths):
    """Make a call fail when its last argument is one of these paths."""
    real = getattr(os, call)

    def guarded(*arguments, **options):
        if arguments[-1] in paths:
            raise OSError(errno.EACCES, "Permission denied")
        return real(*arguments, **options)

    monkeypatch.setattr(os, call, guarded)


def read(env, name):
    return pathlib.Path(env.path(name)).read_text()


def test_a_new_file_that_cannot_be_deleted_is_named_and_stops_nothing(env, monkeypatch):
    before = env.contents()
    with pytest.raises(NotRestored) as failure, env.changing("jax", "2", "jax/new.py"):
        env.install("jax", "2", "jax/new.py")
        forbid(monkeypatch, "unlink", env.path("jax/new.py"))
    assert env.path("jax/new.py") in failure.value.message and not journal.pending(env.site)
    assert set(env.contents()) - set(before) == {"site/jax/new.py"} and before.items() <= env.contents().items()


def test_bytecode_that_cannot_be_deleted_costs_a_warning(env, monkeypatch):
    stuck = "jax/__pycache__/core.cpython-39.pyc"
    with env.changing("jax", "2"):
        env.write(stuck)
        forbid(monkeypatch, "unlink", env.path(stuck))
    assert env.path(stuck) in env.notes[0] and env.has("jax/core.py")


def test_a_file_that_cannot_be_put_back_is_named_and_kept_while_the_rest_comes_back(env, monkeypatch):
    before = env.contents()
    with monkeypatch.context() as patch, pytest.raises(NotRestored) as failure, env.changing("jax", "2"):
        forbid(patch, "replace", env.path("../bin/jax"))
        raise JaxfixError(Cause.PIP_FAILED, "pip failed.", "")
    first, second = dict(failure.value.message.facts)["sentences"]
    assert first == "pip failed." and env.path("../bin/jax") in second
    assert env.has("jax/zeta.py") and journal.pending(env.site)
    rollback.restore(env.site, late=True)
    assert env.contents() == before


@pytest.mark.parametrize("harm", ["a saved file is deleted", "a saved file is changed", "another file is deleted"])
def test_a_restore_is_checked_against_what_was_there(env, harm):
    env.write("jax/notes.txt")
    victim = env.path("jax/notes.txt" if harm == "another file is deleted" else "jax/core.py")
    with pytest.raises(NotRestored) as failure, env.changing("jax", "2"):
        place = journal.read(env.site).copy_of(victim) or victim
        if harm.endswith("changed"):
            env.write(place, "something else")
        else:
            os.unlink(place)
    assert victim in failure.value.message and env.path("jax/zeta.py") not in failure.value.message


def test_a_late_restore_names_a_saved_file_that_has_gone(env):
    env.killed_while_changing("jax", "2")
    os.unlink(journal.read(env.site).copy_of(env.path("jax/core.py")))
    rollback.recover(env.site, env)
    assert env.path("jax/core.py") in env.notes[0] and env.has("jax/zeta.py") and not journal.pending(env.site)


def test_a_late_restore_spares_files_that_only_look_like_an_installers(env):
    env.killed_while_changing("jax", "2", "jax/core.py")
    mine = ("notes.tmp", "jax/a.tmp", "~backup/a.py", "~ab/a.py", ".tmp/a", "mine.pyc", "jax/~core.py", "x.egg-link")
    for name in mine:
        env.write(name)
    rollback.recover(env.site, env)
    assert all(map(env.has, mine)) and not env.notes


@pytest.mark.parametrize("earlier", [None, old_installs.egg, old_installs.develop])
def test_a_late_restore_keeps_a_project_that_was_put_on_the_path_since(env, earlier):
    if earlier:
        lay(earlier, env)
    env.write("easy-install.pth", read(env, "easy-install.pth") if earlier else "")
    expected = f"{read(env, 'easy-install.pth')}{env.path('../src/mine')}\n"
    env.killed_while_changing("tool", "", builds=True)
    lay(old_installs.develop, env, "mine")
    rollback.recover(env.site, env)
    assert read(env, "easy-install.pth") == expected and env.dist("mine") and env.has("../bin/mine-old")


def test_a_late_restore_takes_its_own_line_out_of_a_new_path_file_and_leaves_the_users(env):
    env.killed_while_changing("tool", "", builds=True)
    lay(old_installs.develop, env, "tool")
    lay(old_installs.develop, env, "mine")
    rollback.recover(env.site, env)
    assert read(env, "easy-install.pth") == env.path("../src/mine") + "\n"
    assert env.has("mine.egg-link") and not env.has("tool.egg-link")


@pytest.mark.parametrize(
    ("made", "aside"), [("jax", "jax.set-aside-1"), ("jax/core.py/a", "jax/core.py.set-aside-1/a")]
)
def test_a_late_restore_sets_aside_what_stands_in_its_way(env, made, aside):
    env.killed_while_changing("jax", "2")
    env.write(made, "the user's")
    rollback.recover(env.site, env)
    assert read(env, aside) == "the user's" and read(env, "jax/core.py") == "jax/core.py of jax 1"
    assert "set-aside-1" in env.notes[0]


def test_a_late_restore_removes_the_installs_own_file_from_a_folders_place(env):
    before = env.contents()
    env.killed_while_changing("jax", "2", "jax", "../bin/jax/inner")
    env.write("jax")
    env.write("../bin/jax/inner")
    rollback.recover(env.site, env)
    assert env.contents() == before


def test_a_late_restore_keeps_edits_to_files_that_the_install_never_touched(env):
    for name in ("../bin/activate", "../bin/overwritten", "../bin/deleted"):
        env.write(name, "old")
    env.killed_while_changing("mine", "", builds=True)
    env.install("mine", "1", "../bin/overwritten")
    env.write("../bin/activate", "edited")
    env.remove("../bin/deleted")
    os.chmod(env.root, 0o700)
    rollback.recover(env.site, env)
    assert [read(env, f"../bin/{name}") for name in ("activate", "overwritten", "deleted")] == ["edited", "old", "old"]
    assert os.stat(env.root).st_mode & 0o777 == 0o700


def test_a_late_restore_leaves_a_file_to_the_package_that_has_taken_it_over(env):
    env.killed_while_changing("jax", "2")
    env.install("other", "1", "../bin/jax")
    rollback.recover(env.site, env)
    assert read(env, "../bin/jax") == "../bin/jax of other 1"
