"""Run the probe that imports and uses libraries. One child serves many, and a failure is confirmed in a fresh one."""

from __future__ import annotations

import json
import math
import time
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from jaxfix.libraries.blame import Raised
from jaxfix.system import calls, process
from jaxfix.verifier import child

_TIME_LIMIT = 90
_MAX_CHILDREN = 4
_WORTH_A_CHILD = 8  # each must import jax, and the libraries import each other


class Job(NamedTuple):
    """A library, and the modules by which it is entered if the probe has no use for it."""

    name: str
    modules: Sequence[str]
    can_wait: bool = False  # it is left out once the time for such libraries is up


def run(
    python: child.Python, jobs: Sequence[Job], env: Mapping[str, str], seconds: float | None = None
) -> dict[str, list[Raised]]:
    """The errors of each library that was tried, which are none if it passed."""
    deadline = None
    if seconds is not None:
        deadline = time.time() + seconds
    width = min(calls.cores(), _MAX_CHILDREN, math.ceil(len(jobs) / _WORTH_A_CHILD))
    shares = [jobs[start::width] for start in range(width)]
    results = process.in_parallel(lambda share: _run_share(python, share, env, deadline), shares)
    return {name: errors for result in results for name, errors in result.items()}


def _run_share(
    python: child.Python, jobs: Sequence[Job], env: Mapping[str, str], deadline: float | None
) -> dict[str, list[Raised]]:
    results: dict[str, list[Raised]] = {}
    limit = child.time_limit(_TIME_LIMIT)
    todo = list(jobs)
    while todo and not (todo[0].can_wait and deadline is not None and time.time() > deadline):
        argument = json.dumps({"libraries": todo, "timeout": limit, "deadline": deadline})
        done = python.run("libraries", argument, timeout=limit * len(todo) + 10, env=env)
        events = list(_events(done.out))
        passed = [event["ended"] for event in events if "ended" in event and "errors" not in event]
        results.update((name, []) for name in passed)
        todo = todo[len(passed) :]
        has_hung = "Timeout (" in done.err  # faulthandler's own words
        if not todo or (passed and not has_hung):  # the next may have been spoilt by those before it
            continue
        if events and "errors" in events[-1]:
            results[todo[0].name] = list(map(Raised.of, events[-1]["errors"]))
        elif has_hung:
            results[todo[0].name] = [Raised("no answer", f"it took more than {limit} s")]
        elif events or done.code != 0:
            results[todo[0].name] = [Raised("no answer", f"the process {done.ending}")]
        todo = todo[1:]
    return results


def _events(output: str) -> Iterator[dict[str, Any]]:
    """Whatever runs as the interpreter starts may have printed something first."""
    for line in output.splitlines():
        if line.startswith(('{"begun"', '{"ended"')) and line.endswith("}"):
            yield json.loads(line)
