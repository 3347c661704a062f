"""Look at the interpreter and at this machine, in the background."""

from __future__ import annotations

import time

from jaxfix.environment import interpreter
from jaxfix.environment.interpreter import Interpreter
from jaxfix.model.machine import Machine
from jaxfix.model.progress import Progress
from jaxfix.system.process import Background

_SECONDS_IN_SILENCE = 4


class Inspection:
    """Two probes, each of which runs once. Started early, they overlap with each other and with jaxfix's imports."""

    def __init__(self, python: str | None) -> None:
        """`python` is what the user named, if anything."""
        self.python_was_named = bool(python)
        self._interpreter = Background(lambda: interpreter.ask(interpreter.choose_python(python)))
        self._host = Background(_detect)

    def of(self, python: str) -> Inspection:
        """For another interpreter on the same machine."""
        other = Inspection(python)
        other._host = self._host
        return other

    def start(self, with_host: bool) -> None:
        self._interpreter.start()
        if with_host:
            self._host.start()

    def interpreter(self) -> Interpreter:
        return self._interpreter.result()

    def host(self, progress: Progress) -> Machine:
        deadline = [time.monotonic() + _SECONDS_IN_SILENCE]

        def speak_once() -> None:
            if deadline and time.monotonic() > deadline[0]:
                deadline.clear()
                progress.step("Still looking at this machine. A driver with many GPUs can take a minute to start")

        return self._host.result(speak_once)


def _detect() -> Machine:
    from jaxfix.detection.look import detect  # imported here so that the import too runs in the background

    return detect()
