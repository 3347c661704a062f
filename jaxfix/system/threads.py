"""Ask for slow things ahead of time, in threads, and never twice. Such a thread never prints."""

from __future__ import annotations

import collections
import contextlib
import queue
import threading
from typing import Callable, Generic, Hashable, TypeVar

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")
Value = TypeVar("Value")

_TICK = 0.1
_this_thread = threading.local()
_held: collections.deque[tuple[Workers, Callable[[], object]]] = collections.deque()


class _NotOnAGuess(BaseException):
    """Ends a background job. Not an Exception, so that nothing keeps it as the answer."""


def _employer() -> Workers | None:
    return getattr(_this_thread, "workers", None)


def in_foreground(speak: Callable[[], object]) -> None:
    """Call `speak` now or, from a background job, when the foreground next uses a `Memo`, if it ever does."""
    workers = _employer()
    if workers is None:
        speak()
    else:
        _held.append((workers, speak))


def _release_held() -> None:
    while _held and _employer() is None:
        try:
            workers, speak = _held.popleft()
        except IndexError:  # another thread took it
            return
        if not workers.is_stopped:
            speak()


def not_on_a_guess() -> None:
    """End this job if it is in the background. Whoever needs its result will do the work."""
    if _employer() is not None:
        raise _NotOnAGuess


def as_this_thread(work: Callable[[Item], Value]) -> Callable[[Item], Value]:
    """`work` for new threads, which are then in the background if this one is."""
    workers = _employer()

    def inheriting(item: Item) -> Value:
        _this_thread.workers = workers
        return work(item)

    return inheriting


class Memo(Generic[Key, Value]):
    """A function that runs once for each key, whichever thread asks first. A failure is kept too."""

    def __init__(self, work: Callable[[Key], Value]) -> None:
        self._work = work
        self._guards: dict[Key, threading.Lock] = {}
        self._values: dict[Key, Value] = {}
        self._failures: dict[Key, Exception] = {}

    def __call__(self, key: Key) -> Value:
        if key not in self._values:
            self._work_out(key)
        _release_held()
        if key in self._failures:
            raise self._failures[key]
        return self._values[key]

    def _work_out(self, key: Key) -> None:
        guard = self._guards.setdefault(key, threading.Lock())
        while not guard.acquire(timeout=_TICK):
            _release_held()  # the user should hear why it takes so long
        try:
            if key not in self._values and key not in self._failures:
                self._values[key] = self._work(key)
        except Exception as error:
            self._failures[key] = error
        finally:
            guard.release()


class Workers:
    """Threads for jobs whose results may never be wanted. Unlike those of an executor, they do not delay the exit."""

    def __init__(self, width: int) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._width = width
        self._unstarted = [threading.Thread(target=self._serve, daemon=True) for _ in range(width)]
        self.is_stopped = False

    def add(self, job: Callable[[], object]) -> None:
        self._jobs.put(job)
        with contextlib.suppress(IndexError, RuntimeError):  # all have started, or the system allows no more
            self._unstarted.pop().start()

    def stop(self) -> None:
        """Drop the jobs that have not begun, and what the others have to say."""
        self.is_stopped = True
        for _ in range(self._width):
            self._jobs.put(None)

    def _serve(self) -> None:
        _this_thread.workers = self
        for job in iter(self._jobs.get, None):
            if not self.is_stopped:
                with contextlib.suppress(Exception, _NotOnAGuess):  # whoever needs the result meets the same failure
                    job()
