"""Run the smoke probe, and start it again after a crash or a hang so that every check has a result."""

from __future__ import annotations

import json
import os
from typing import Mapping, NamedTuple, Sequence

from jaxfix.base.text import one_line
from jaxfix.model.environment import Environment
from jaxfix.model.verification import Check, CheckKind
from jaxfix.system import process

_FOUNDATIONS = (CheckKind.IMPORT, CheckKind.DEVICES)  # nothing else can run without these
_MAX_RESTARTS = 3
_TIME_LIMIT = 180  # generous: a cold network file system, or a driver compiling PTX, takes a minute
_TIME_LIMIT_WHEN_SLOW = 1200
_TIME_LIMIT_AFTER_A_HANG = 20
_EVENT_PREFIX = "jaxfix-check "
_MAX_LOG, _MAX_DETAIL = 200_000, 400
# Settings that reject ordinary code, or skip the compiler, say nothing about the install.
_STRICTNESS = (
    *(f"JAX_TRANSFER_GUARD{way}" for way in ("", "_HOST_TO_DEVICE", "_DEVICE_TO_HOST", "_DEVICE_TO_DEVICE")),
    *("JAX_LEGACY_PRNG_KEY", "JAX_NUMPY_RANK_PROMOTION", "JAX_NUMPY_DTYPE_PROMOTION", "JAX_NO_TRACING"),
    *("JAX_DISABLE_JIT", "JAX_COMPILATION_CACHE_DIR"),
)


class ProbeRun(NamedTuple):
    """The results of some checks, and what JAX wrote to standard error meanwhile."""

    checks: list[Check]
    log: str


class Python(NamedTuple):
    """How to start a probe so that it imports an environment's packages, after those of the folders in `first`."""

    environment: Environment
    first: Sequence[str] = ()

    def run(self, probe: str, argument: str, timeout: float, env: Mapping[str, str]) -> process.Finished:
        environment, env = self.environment, dict(env)
        command = [environment.executable, "-B"]
        if environment.destination:  # nothing that the folder lacks may come from elsewhere
            folders = {"first": self.first, "sites": environment.layout.sites}
            if environment.destination.target:  # it is used through PYTHONPATH
                folders = {"first": [*self.first, *environment.layout.sites], "sites": ()}
            command += ["-S", process.probe_path("alone"), json.dumps(folders)]
            env.pop("PYTHONPATH", None)
        elif self.first:
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [*self.first, env.get("PYTHONPATH")]))
        return process.run([*command, process.probe_path(probe), argument], timeout=timeout, env=env)


def time_limit(usual: int) -> int:
    typed = os.environ.get("JAXFIX_CHECK_TIMEOUT", "")
    if typed.isdecimal():
        return max(1, int(typed))
    return usual


def variables(**changes: str) -> dict[str, str]:
    """The environment for a probe that runs JAX."""
    if changes.get("JAX_PLATFORMS") == "cpu":  # an image may name the GPU that it will have
        changes["JAX_PLATFORM_NAME"] = "cpu"
    return process.environment(**dict.fromkeys(_STRICTNESS), XLA_PYTHON_CLIENT_PREALLOCATE="false", **changes)


def run(python: Python, wanted: Sequence[Check], job: Mapping[str, object], env: Mapping[str, str]) -> ProbeRun:
    """`probes/smoke.py` describes the job. Its "slow" allows for a driver that must compile all of jaxlib's kernels."""
    results: dict[str, Check] = {}
    log, limit = "", time_limit(_TIME_LIMIT_WHEN_SLOW if job.get("slow") else _TIME_LIMIT)
    for _ in range(_MAX_RESTARTS + 1):
        todo = [check for check in wanted if check.name not in results or check.kind is CheckKind.IMPORT]
        argument = json.dumps({**job, "checks": [[check.kind, check.argument] for check in todo], "timeout": limit})
        done = python.run("smoke", argument, timeout=limit * len(todo) + 10, env=env)
        log += done.err[-_MAX_LOG:]
        finished, cut_short = _read_events(done.out, todo)
        results.update((check.name, check) for check in finished)
        if cut_short and "Timeout (" in done.err:  # faulthandler's own words
            results[cut_short.name] = cut_short.failing(f"the process hung for {limit} s")._replace(hung=True)
            limit = min(limit, _TIME_LIMIT_AFTER_A_HANG)  # one hang foretells more, and the verdict is in already
        elif cut_short:
            results[cut_short.name] = cut_short.failing(f"the process {done.ending}")
        stuck = any(check.kind in _FOUNDATIONS and not check.passed for check in results.values())
        if stuck or len(results) == len(wanted):
            break
    else:
        for check in wanted:
            results.setdefault(check.name, check.failing("not run, after repeated crashes"))
    in_order = [results[check.name] for check in wanted if check.name in results]
    return ProbeRun([check for check in in_order if not check.facts.get("skipped")], log)


def _read_events(output: str, todo: Sequence[Check]) -> tuple[list[Check], Check | None]:
    """The checks that came to an end, and the one that was running if the probe died."""
    finished = []
    running: Check | None = todo[0]
    for line in output.splitlines():
        if not line.startswith(_EVENT_PREFIX + "{") or not line.endswith("}"):
            continue
        event = json.loads(line[len(_EVENT_PREFIX) :])
        running = todo[event["number"]]
        if "passed" in event:
            detail = one_line(event.get("error", ""))[:_MAX_DETAIL]
            finished.append(running._replace(passed=event["passed"], detail=detail, facts=event.get("facts", {})))
            running = None
    return finished, running
