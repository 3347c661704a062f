"""The seam for calls that differ between POSIX and Windows."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from typing import Any, Iterator, Mapping, NoReturn, Sequence

from jaxfix.model.errors import Interrupted

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_WATCH = "import os, signal, sys; sys.stdin.read(); os.killpg(int(sys.argv[1]), signal.SIGKILL)"

# Children inherit the environment's lock, so a pip that outlives a killed jaxfix still holds it.
_locks: list[int] = []


def child_options() -> dict[str, Any]:
    if sys.platform == "win32":
        return {}
    return {"pass_fds": tuple(_locks)}


def kill(child: subprocess.Popen[bytes]) -> None:
    """End a child and what it started, such as the compiler of a build."""
    family = _descendants(child.pid)
    child.kill()
    if sys.platform != "win32":
        for pid in family:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)


def end_family(child: subprocess.Popen[bytes], mark: str, by_force: bool) -> None:
    """Signal a child that leads a session, all that it started, and whatever has `mark` among its variables."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(child.pid)], capture_output=True, check=False)
        return
    family = _descendants(child.pid) if child.poll() is None else []
    for pid in {-child.pid, *family, *marked_processes(mark)}:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL if by_force else signal.SIGTERM)


@contextlib.contextmanager
def tied_to_this_process(child: subprocess.Popen[bytes]) -> Iterator[None]:
    """If jaxfix is killed during the block, a watcher sees its pipe close, and ends the child's process group."""
    if sys.platform == "win32":
        yield
        return
    command = [sys.executable, "-I", "-S", "-c", _WATCH, str(child.pid)]
    silent = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=silent, stderr=silent, start_new_session=True
    ) as watcher:
        try:
            yield
        finally:
            watcher.kill()


def marked_processes(mark: str) -> list[int]:
    """Those that were started with this NAME=VALUE. Only Linux tells."""
    found = []
    for pid in filter(str.isdecimal, os.listdir("/proc") if sys.platform == "linux" else ()):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb") as file:
            if mark.encode() in file.read().split(b"\0"):
                found.append(int(pid))
    return found


def _descendants(pid: int) -> list[int]:
    try:
        with open(f"/proc/{pid}/task/{pid}/children") as file:
            children = [int(word) for word in file.read().split()]
    except OSError:
        return []
    return children + [below for child in children for below in _descendants(child)]


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def raise_on_stop_signals() -> None:
    """Turn the first stop signal into an exception, and ignore later ones so that clean-up can finish."""
    for number in _STOP_SIGNALS:
        under_nohup = number == getattr(signal, "SIGHUP", None) and signal.getsignal(number) == signal.SIG_IGN
        if not under_nohup:
            signal.signal(number, _stop)


def _stop(number: int, _frame: object) -> None:
    ignore_stop_signals()
    raise Interrupted(number)


def _caught_signals() -> list[int]:
    return [number for number in _STOP_SIGNALS if signal.getsignal(number) is _stop]


def ignore_stop_signals() -> None:
    """From now on the command runs to its end."""
    for number in _caught_signals():
        signal.signal(number, signal.SIG_IGN)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """A stop signal takes effect after the block, unless that fails."""
    caught, arrived = _caught_signals(), []
    for number in caught:
        signal.signal(number, lambda number, _frame: arrived.append(number))
    try:
        yield
    finally:
        for number in caught:
            signal.signal(number, _stop)
    if arrived:
        _stop(arrived[0], None)


def user_id() -> int | None:
    if sys.platform == "win32":
        return None
    return os.geteuid()


def give_to(path: str, user: int, group: int) -> None:
    """Set a path's owner, where that is allowed. Root may be working in somebody else's environment."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            status = os.lstat(path)
            if (status.st_uid, status.st_gid) != (user, group):
                os.lchown(path, user, group)


def lock_folder(path: str) -> int | None:
    """Lock a folder. BlockingIOError means it is taken; None, that this file system has no such lock."""
    if sys.platform == "win32":
        return None
    import fcntl

    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError):
            raise
        return None
    _locks.append(descriptor)
    return descriptor


def unlock_folder(descriptor: int) -> None:
    _locks.remove(descriptor)
    os.close(descriptor)


def is_running(pid: int) -> bool:
    if sys.platform == "win32":
        listing = subprocess.run(["tasklist", "/NH", "/FI", f"PID eq {pid}"], capture_output=True, check=False)
        return str(pid).encode() in listing.stdout.split()
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def become(command: Sequence[str], env: Mapping[str, str]) -> NoReturn:
    """Replace this process with a command, so that its signals and exit code are the command's own."""
    if sys.platform == "win32":
        sys.exit(subprocess.call(command, env=env))
    # Python ignores these two, and exec would hand that on.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execvpe(command[0], list(command), env)


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
