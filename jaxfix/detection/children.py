"""The child processes of detection, each with a time limit."""

from __future__ import annotations

import os
import sys
from typing import Mapping, NamedTuple

from jaxfix.detection import parsers
from jaxfix.model.errors import BadInput
from jaxfix.system import process

TIMEOUT_VARIABLE = "JAXFIX_PROBE_TIMEOUT"
DEFAULT_TIMEOUT = 10.0
DRIVER_TIMEOUT = 90.0  # without persistence mode, a sound driver takes a second or two for each GPU
MAX_TIMEOUT = 3600.0


class Answer(NamedTuple):
    """What `probes/driver.py` said before it ended, by key."""

    facts: Mapping[str, str] = {}
    failure: str | None = None  # such as "cuInit crashed (SIGSEGV)"
    timed_out: bool = False

    def text(self, key: str) -> str:
        return self.facts.get(key, "")

    def number(self, key: str) -> int | None:
        return parsers.integer(self.text(key))


def time_limit(usual: float = DEFAULT_TIMEOUT) -> float:
    typed = os.environ.get(TIMEOUT_VARIABLE, "").strip()
    try:
        seconds = float(typed or usual)
    except ValueError:
        seconds = 0
    if not seconds > 0:
        raise BadInput(f"{TIMEOUT_VARIABLE} is {typed!r}, not a number of seconds above 0.", "Unset it, or try 30.")
    return min(seconds, MAX_TIMEOUT)


def run(*command: str, usual: float = DEFAULT_TIMEOUT, **variables: str | None) -> process.Finished:
    return process.run(command, timeout=time_limit(usual), env=process.environment(**variables))


def ask(*arguments: str, usual: float = DEFAULT_TIMEOUT, **variables: str | None) -> Answer:
    """Run the driver probe, with some environment variables set, or unset by None."""
    done = run(sys.executable, "-I", "-S", process.probe_path("driver"), *arguments, usual=usual, **variables)
    facts = {}
    for line in done.out.splitlines():
        fields = line.split("\t", 2)
        if len(fields) == 3 and fields[0] == "fact":  # a library may print lines of its own
            facts[fields[1]] = fields[2]
    if done.code == 0:
        return Answer(facts)
    failure = f"{facts.get('step', 'the probe')} {done.ending}"
    timed_out = done.code is None
    if timed_out:
        failure += f" ({time_limit(usual):g} s; {TIMEOUT_VARIABLE} sets the limit)"
    return Answer(facts, failure, timed_out)


def ptxas_version(path: str) -> str | None:
    """The full version of a ptxas, such as 12.9.86, or None if it does not run."""
    return parsers.compiler_version(run(path, "--version").out)
