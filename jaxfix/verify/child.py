"""Run the smoke probe, and start it again after a crash or a hang so that every check has a result."""

from __future__ import annotations

import json
import os
from typing import Mapping, Sequence

from jaxfix.base.text import one_line
from jaxfix.system import process
from jaxfix.verify.records import Check

_FOUNDATIONS = ("import", "devices")
_MAX_RESTARTS = 3
_AFTER_A_HANG = 20


def _time_limit() -> int:
    # Generous: a cold network file system, or a driver compiling PTX, takes a minute.
    typed = os.environ.get("JAXFIX_CHECK_TIMEOUT", "")
    return max(1, int(typed)) if typed.isdecimal() else 180


def run(
    python: str, wanted: Sequence[str], job: Mapping[str, object], env: Mapping[str, str]
) -> tuple[list[Check], str]:
    results: dict[str, Check] = {}
    log, limit = "", _time_limit()
    for _ in range(_MAX_RESTARTS + 1):
        todo = [name for name in wanted if name not in results or name == "import"]
        argument = json.dumps({**job, "checks": todo, "timeout": limit})
        done = process.run(
            [python, "-B", process.probe_path("smoke"), argument], timeout=limit * len(todo) + 10, env=env
        )
        log += done.err[-200_000:]
        running: str | None = todo[0]
        for line in done.out.splitlines():
            if line.startswith("jaxfix-check {") and line.endswith("}"):
                event = json.loads(line.partition(" ")[2])
                running = None if "passed" in event else event["name"]
                if not running:
                    detail = one_line(event.get("error", ""))[:400]
                    results[event["name"]] = Check(event["name"], event["passed"], detail, facts=event.get("facts", {}))
        if running:
            ending = f"hung for {limit} s" if "Timeout (" in done.err else done.ending
            results[running] = Check(running, False, f"the process {ending}")
            if ending.startswith("hung"):  # one hang foretells more, and the verdict is in already
                limit = min(limit, _AFTER_A_HANG)
        stuck = any(not results[name].passed for name in _FOUNDATIONS if name in results)
        if stuck or all(name in results for name in wanted):
            break
    else:
        results.update({n: Check(n, False, "not run, after repeated crashes") for n in wanted if n not in results})
    return [results[name] for name in wanted if name in results and not results[name].facts.get("skipped")], log
