"""What a transaction saves and records. The other test_journal files share `Tree`, which plays the installer."""

import errno
import json
import os
import shutil
import stat

import pytest

from jaxfix.environment import dists
from jaxfix.model.environment import Layout
from jaxfix.model.errors import JaxfixError
from jaxfix.rules.causes import Cause
from jaxfix.transaction import inventory, journal, rollback
from jaxfix.transaction.change import Transaction
from jaxfix.transaction.inventory import Footprint

MIB = 2**20


class Tree:
    """An environment laid out by hand. Names are relative to site-packages, as in a RECORD."""

    def __init__(self, root):
        self.root, self.site = str(root), str(root / "site")
        self.layout = Layout(self.site, self.site, str(root / "bin"), self.root)
        os.makedirs(self.site)
        os.makedirs(self.layout.scripts)

    def path(self, name):
        return os.path.normpath(os.path.join(self.site, name))

    def names(self, paths):
        return {os.path.relpath(path, self.site) for path in paths}

    def has(self, name):
        return os.path.lexists(self.path(name))

    def _make_way(self, name):
        os.makedirs(os.path.dirname(self.path(name)), exist_ok=True)
        if self.has(name):
            os.unlink(self.path(name))

    def write(self, name, text=""):
        """Like an installer, this unlinks a file before writing it."""
        self._make_way(name)
        with open(self.path(name), "w") as file:
            file.write(text)

    def link(self, name, target):
        self._make_way(name)
        os.symlink(target, self.path(name))

    def remove(self, name):
        """Like an installer, this takes away the folders that it empties."""
        path = self.path(name)
        os.unlink(path)
        path = os.path.dirname(path)
        while path not in (self.site, self.layout.scripts) and not os.listdir(path):
            os.rmdir(path)
            path = os.path.dirname(path)

    def install(self, project, version, *files):
        wheel = wheel_of(project, version, *files)
        for name, text in wheel.items():
            self.write(name, text)

    def uninstall(self, project):
        for name in dists.recorded(self.dist(project)):
            self.remove(name)

    def dist(self, project):
        return next(dist for dist in dists.in_folder(self.site) if dist.name == project)

    def footprint(self, project, version, *files, builds=False):
        leaving = [dist for dist in dists.in_folder(self.site) if dist.name == project]
        arriving = [self.path(name) for name in wheel_of(project, version, *files) if version]
        return Footprint({project: version}, leaving, arriving, builds)

    def changing(self, *wheel, **more):
        return Transaction(self.layout, self.footprint(*wheel, **more))

    def killed_while_changing(self, *wheel, **more):
        """Open a transaction and never leave it."""
        self.changing(*wheel, **more).__enter__()

    def contents(self):
        """Every path, with its type, its mode and its bytes or target."""
        found = {}
        for folder, folders, files in os.walk(self.root):
            for name in folders + files:
                path = os.path.join(folder, name)
                mode, data = os.lstat(path).st_mode, None
                if stat.S_ISLNK(mode):
                    data = os.readlink(path)
                elif stat.S_ISREG(mode):
                    with open(path, "rb") as file:
                        data = file.read()
                found[path[len(self.root) + 1 :]] = (stat.filemode(mode), data)
        return found


def wheel_of(project, version, *files):
    info = f"{project.replace('-', '_')}-{version}.dist-info"
    wheel = {name: f"{name} of {project} {version}" for name in files}
    wheel[f"{info}/METADATA"] = f"Name: {project}\nVersion: {version}\n"
    wheel[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in (*wheel, f"{info}/RECORD"))
    return wheel


def failing_with(number):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.fixture
def env(tmp_path):
    tree = Tree(tmp_path / "env")
    tree.install("jax", "1", "jax/core.py")
    return tree


def test_leaving_the_block_undoes_the_change(env):
    before = env.contents()
    with env.changing("jax", "2", "jax/new.py"):
        env.uninstall("jax")
        env.install("jax", "2", "jax/new.py")
    assert env.contents() == before


def test_a_commit_keeps_the_change_and_drops_the_saved_files(env):
    with env.changing("jax", "2", "jax/new.py") as transaction:
        env.uninstall("jax")
        env.install("jax", "2", "jax/new.py")
        assert journal.pending(env.site)
        transaction.commit()
    assert sorted(os.listdir(env.site)) == ["jax", "jax-2.dist-info"]
    assert os.listdir(env.path("jax")) == ["new.py"]


def test_a_committed_transaction_does_not_undo_the_next_one(env):
    with env.changing("jax", "1") as first:
        first.commit()
        env.killed_while_changing("jax", "2")
    assert journal.pending(env.site)


def test_what_cannot_be_saved_is_not_replaced(env, monkeypatch):
    before = env.contents()
    monkeypatch.setattr(os, "link", failing_with(errno.EPERM))
    monkeypatch.setattr(shutil, "copy2", failing_with(errno.ENOSPC))
    with pytest.raises(OSError, match="No space"), env.changing("jax", "2"):
        pytest.fail("the install began")
    assert env.contents() == before


def test_saving_takes_no_space_where_there_are_hard_links(env):
    with env.changing("jax", "2"):
        assert os.stat(env.path("jax/core.py")).st_nlink == 2


@pytest.mark.parametrize(("size", "moved"), [(MIB, False), (MIB + 1, True)])
def test_without_hard_links_a_large_file_is_moved_and_a_small_one_copied(env, monkeypatch, size, moved):
    os.truncate(env.path("jax/core.py"), size)
    before = env.contents()
    monkeypatch.setattr(os, "link", failing_with(errno.EPERM))
    with env.changing("jax", "2"):
        assert env.has("jax/core.py") is not moved
        env.write("jax/core.py", "new")
    assert env.contents() == before


def test_without_hard_links_a_dangling_link_is_saved_as_a_link(env, monkeypatch):
    env.link("jax/core.py", "nowhere")
    before = env.contents()
    monkeypatch.setattr(os, "link", failing_with(errno.EPERM))
    with env.changing("jax", "2"):
        env.uninstall("jax")
    assert env.contents() == before


def test_a_pth_file_that_is_edited_in_place_comes_back(env):
    env.write("easy-install.pth", "/old\n")
    before = env.contents()
    with env.changing("mine", "", builds=True), open(env.path("easy-install.pth"), "a") as file:
        file.write("/new\n")
    assert env.contents() == before


def saved_for(env, *wheel, **more):
    return env.names(inventory.take(env.layout, env.footprint(*wheel, **more)).saved)


def test_an_upgrade_saves_what_leaves_what_is_overwritten_and_their_bytecode(env):
    env.install("other", "1", "other/a.py", "shared/__init__.py", "shared/b.py")
    for name in ("jax/__pycache__/core.pyc", "jax-1.dist-info/REQUESTED", "jax/notes.txt", "data/__pycache__/c.pyc"):
        env.write(name)
    assert saved_for(env, "jax", "2", "shared/__init__.py", "data/table.txt") == {
        "jax/core.py",
        "jax/__pycache__/core.pyc",
        "jax-1.dist-info/METADATA",
        "jax-1.dist-info/RECORD",
        "jax-1.dist-info/REQUESTED",
        "shared/__init__.py",
    }


def test_the_journal_describes_only_the_places_that_the_install_writes_to(env):
    env.install("other", "1", "other/a.py")
    env.write("../share/doc/old.txt")
    arriving = [env.path(name) for name in ("jax/core.py", "jax/sub/new.so", "../bin/tool", "../share/jax/data")]
    record = inventory.take(env.layout, Footprint({"jax": "2"}, [], arriving))
    assert env.names(record.touched) == {"jax", "../bin/tool"}
    assert env.names(record.creates) == {"jax/sub/new.so", "../bin/tool", "../share/jax", "../share/jax/data"}
    assert env.names(path for path in record.folders if path.startswith(env.root)) == {"..", "../share", "jax"}


def test_a_build_saves_the_small_scripts_that_its_entry_points_could_overwrite(env):
    env.write("../bin/script", "x" * 4095)
    env.write("../bin/program", "x" * 4096)
    env.link("../bin/python", "script")
    os.mkfifo(env.path("../bin/pipe"))
    assert saved_for(env, "mine", "", builds=True) == {"../bin/script"}
    assert saved_for(env, "mine", "1") == set()


def test_a_build_leaves_the_systems_own_bin_out(env):
    env.layout = env.layout._replace(scripts="/usr/bin")  # taking an inventory only reads
    assert saved_for(env, "mine", "", builds=True) == set()


def test_the_files_of_setup_py_develop_are_saved_for_a_build_or_when_an_egg_leaves(env):
    develop = {"easy-install.pth", "mine.egg-link"}
    for name in (*develop, "other.pth"):
        env.write(name)
    env.write("egg-1.egg-info", "Name: egg\nVersion: 1\n")
    assert saved_for(env, "mine", "", builds=True) == develop
    assert saved_for(env, "egg", "2") == {*develop, "egg-1.egg-info"}
    assert not develop & saved_for(env, "jax", "2")


def test_where_purelib_and_platlib_differ_a_wheel_may_go_to_either(env):
    env.layout = env.layout._replace(platlib=env.path("../site64"))
    arriving = [env.path("../site64/new/lib.so"), env.path("../bin/a-script")]
    record = inventory.take(env.layout, Footprint({"new": "1"}, [], arriving))
    assert env.names(record.creates) == {"../site64", "../site64/new/lib.so", "new/lib.so", "../bin/a-script"}


def test_an_environment_can_be_moved_before_it_is_restored(env, tmp_path):
    env.install("tool", "1", "tool.py", "../bin/tool", "../site-data/tool.txt")
    before = env.contents()
    env.killed_while_changing("tool", "2")
    env.uninstall("tool")
    os.rename(env.root, tmp_path / "moved")
    rollback.restore(str(tmp_path / "moved" / "site"))
    os.rename(tmp_path / "moved", env.root)
    assert env.contents() == before


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda document: json.dumps({**document, "format": 2}), id="a later format"),
        pytest.param(lambda document: json.dumps({**document, "saved": None}), id="a wrong type"),
        pytest.param(lambda document: json.dumps(document)[:40], id="cut short"),
        pytest.param(lambda document: '{"format": 1}', id="missing keys"),
    ],
)
def test_a_journal_that_cannot_be_read_is_reported_and_nothing_is_touched(env, spoil):
    env.killed_while_changing("jax", "2")
    env.uninstall("jax")
    with open(journal.location(env.site)) as file:
        env.write(journal.location(env.site), spoil(json.load(file)))
    before = env.contents()
    with pytest.raises(JaxfixError) as failure:
        rollback.restore(env.site)
    assert failure.value.cause is Cause.INTERRUPTED_INSTALL
    assert env.contents() == before
