"""Around a transaction: the lock, whether a killed install may still be undone, and mending after an uninstall."""

import os
import socket

import pytest
from test_journal import Tree

from jaxfix.model.environment import Dist, Environment
from jaxfix.model.errors import JaxfixError
from jaxfix.model.platforms import Platform
from jaxfix.model.progress import Progress
from jaxfix.rules.causes import Cause
from jaxfix.system import calls
from jaxfix.transaction import lock, recovery, repair


@pytest.fixture
def env(tmp_path):
    return Tree(tmp_path / "env")


class Waiting(Progress):
    """Hears warnings, and stands in for the clock. Each sleep takes a minute."""

    def __init__(self):
        self.warnings, self.seconds = [], 0
        self.meanwhile = lambda: None

    def warn(self, text):
        self.warnings.append(text)

    def monotonic(self):
        return self.seconds

    def sleep(self, _):
        self.seconds += 60
        assert self.seconds < 7200, "it never gives up"
        self.meanwhile()


@pytest.fixture
def waiting(monkeypatch):
    monkeypatch.setattr(lock, "time", Waiting())
    return lock.time


@pytest.fixture
def no_folder_locks(monkeypatch):
    """As on Windows and some network file systems. This process is the only one that runs."""
    monkeypatch.setattr(calls, "lock_folder", lambda path: None)
    monkeypatch.setattr(calls, "is_running", lambda pid: pid == os.getpid())


def refusal_of_lock(env, waiting):
    with pytest.raises(JaxfixError) as failure, lock.held(env.site, waiting):
        pass
    assert failure.value.cause is Cause.ENVIRONMENT_BUSY
    return failure.value


def test_a_free_lock_is_taken_at_once_leaves_no_file_and_is_released(env, waiting):
    for _ in range(2):
        with lock.held(env.site, waiting):
            assert os.listdir(env.site) == []
    assert (waiting.seconds, waiting.warnings) == (0, [])


@pytest.mark.parametrize(
    ("timeout", "seconds", "warnings"), [("", 1800, 1), ("soon", 1800, 1), ("120", 120, 1), ("0", 0, 0)]
)
def test_a_second_jaxfix_warns_once_waits_and_gives_up(env, waiting, monkeypatch, timeout, seconds, warnings):
    monkeypatch.setenv("JAXFIX_LOCK_TIMEOUT", timeout)
    with lock.held(env.site, Progress()):
        refusal_of_lock(env, waiting)
    assert (waiting.seconds, len(waiting.warnings)) == (seconds, warnings)


def test_a_lock_file_names_its_owner_and_is_taken_once_that_has_finished(env, waiting, no_folder_locks):
    env.write(".jaxfix-lock", "another-host 1")
    waiting.meanwhile = lambda: env.remove(".jaxfix-lock")
    with lock.held(env.site, waiting), open(env.path(".jaxfix-lock")) as file:
        assert file.read() == f"{socket.gethostname()} {os.getpid()}"
    assert waiting.seconds == 60
    assert not env.has(".jaxfix-lock")


def test_the_lock_file_of_a_dead_process_on_this_host_is_taken_over(env, waiting, no_folder_locks):
    env.write(".jaxfix-lock", f"{socket.gethostname()} {os.getpid() + 1}")
    with lock.held(env.site, waiting):
        assert waiting.seconds == 0


@pytest.mark.parametrize("owner", ["{host} {living}", "not-{host} {dead}", "{host} ", ""])
def test_a_lock_file_whose_owner_may_be_alive_is_respected_and_named(env, waiting, no_folder_locks, owner):
    env.write(".jaxfix-lock", owner.format(host=socket.gethostname(), living=os.getpid(), dead=os.getpid() + 1))
    assert env.path(".jaxfix-lock") in refusal_of_lock(env, waiting).remedy
    assert env.has(".jaxfix-lock")


def is_superseded(env, name, version, *requires, inherited=False):
    """Whether the presence of one distribution forbids a restore."""
    dist = Dist(name, version, requires, env.path(f"{name}-{version}.dist-info"), inherited=inherited)
    try:
        recovery.refuse_if_superseded(Environment(Platform((3, 12, 0)), {name: dist}, layout=env.layout))
    except JaxfixError as error:
        assert error.cause is Cause.INTERRUPTED_INSTALL
        return True
    return False


def test_a_killed_upgrade_is_not_undone_over_a_third_version(env):
    env.install("jax", "1")
    env.killed_while_changing("jax", "2")
    assert not is_superseded(env, "jax", "1")
    assert not is_superseded(env, "jax", "2.0")
    assert is_superseded(env, "jax", "3")
    assert not is_superseded(env, "jax", "3", inherited=True)


def test_a_killed_upgrade_is_not_undone_under_a_later_package_that_needs_the_new_version(env):
    env.install("jax", "1")
    env.install("optax", "1")
    env.killed_while_changing("jax", "2")
    assert is_superseded(env, "flax", "1", "JAX>=2")
    assert not is_superseded(env, "flax", "1", "jax>=1")
    assert not is_superseded(env, "flax", "1", "rich>=2")
    assert not is_superseded(env, "flax", "1", 'jax>=2; sys_platform == "win32"')
    assert not is_superseded(env, "optax", "1", "jax>=2")  # it was there, and unsatisfied, before


def test_a_killed_first_install_is_not_undone_under_later_work(env):
    env.killed_while_changing("jax", "2")
    assert not is_superseded(env, "jax", "2")
    assert is_superseded(env, "jax", "3")
    assert is_superseded(env, "jax", "not.a.version")
    assert is_superseded(env, "flax", "1", "jax")


def test_no_version_of_a_killed_build_is_a_surprise(env):
    env.install("mine", "1")
    env.killed_while_changing("mine", "")
    assert not is_superseded(env, "mine", "7")


@pytest.mark.parametrize(
    ("survivor", "name", "size", "removed", "remade"),
    [
        ("nvidia-cublas-cu12", "nvidia/__init__.py", 0, "nvidia/__init__.py", True),
        ("jax-cuda12-pjrt", "jax_plugins/__init__.py", 0, "jax_plugins/__init__.py", True),
        ("torch", "nvidia/__init__.py", 0, "nvidia/__init__.py", False),
        ("nvidia-cublas-cu12", "nvidia/__init__.py", 12, "nvidia/__init__.py", False),
        ("nvidia-cublas-cu12", "nvidia/__init__.py", 0, "other/__init__.py", False),
        ("nvidia-cublas-cu12", "nvidia/py.typed", 0, "nvidia/py.typed", False),
    ],
)
def test_an_empty_init_that_went_with_one_wheel_is_remade_for_the_others(env, survivor, name, size, removed, remade):
    env.install(survivor, "1")
    env.write(f"{env.dist(survivor).info}/RECORD", f"{name},,{size}\n")
    repair.remake_shared_files(env.layout, [env.path(removed)])
    assert env.has(name) is remade


def test_a_shared_init_that_a_new_wheel_brought_is_left_as_it_is(env):
    env.install("nvidia-cublas-cu12", "1", "nvidia/__init__.py")
    env.write("nvidia_cublas_cu12-1.dist-info/RECORD", "nvidia/__init__.py,,0\n")
    before = env.contents()
    repair.remake_shared_files(env.layout, [env.path("nvidia/__init__.py")])
    assert env.contents() == before
