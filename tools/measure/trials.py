"""Run one release of a library beside one release of jax.

Each distribution is installed once, into a folder of its own, and a trial puts the folders it needs on the path.
An environment for each trial would spend most of its time compiling the same files again.
"""

from __future__ import annotations

import datetime
import hashlib
import importlib.metadata
import inspect
import json
import os
import pathlib
import re
import sys
import tempfile
import threading
from typing import Any, Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from jaxfix.probes import libraries as probe
from jaxfix.rules.ecosystem import ONCE_CAME_ALONG
from tools import pythons
from tools.audit.common import attempt, last_line, run, tool, without
from tools.audit.store import remembered
from tools.measure import published
from tools.measure.published import Published
from tools.measure.search import Outcome

MINORS = (10, 11, 12, 13)
_TIME_LIMIT = 300
_NO_SOLUTION = 1  # uv exits with 2 when it could not ask the index
_MISSING_JAX_NAME = re.compile(r"^(module '|No module named '|cannot import name '\w+' from '|)jax(lib)?\b")


class Bench:
    """The work folder, in which every result is kept so that a run can be resumed."""

    def __init__(self, work: pathlib.Path) -> None:
        self._work = work.resolve()
        self._lock = threading.Lock()

    def stack(self, jax: str, minor: int) -> list[str] | None:
        """The limits that jaxfix puts on the stack of this jax, or None if it cannot be had on this Python."""

        def plan() -> list[str] | None:
            options = ("--json", "--cpu", "--legacy-index", "none", "--python-version", f"3.{minor}")
            done = attempt(sys.executable, "-m", "jaxfix", "plan", *options, f"jax=={jax}")
            if done.returncode == 3:
                return None
            pins = json.loads(done.stdout)["pins"]
            exact = [f"{name}=={pins.pop(name)}" for name in ("jax", "jaxlib")]
            return [*exact, *(f"{name}<={version}" for name, version in pins.items())]

        if not pythons.find(minor):
            return None
        return remembered(self._work, "stacks", f"{jax}-3.{minor}", plan)

    def minor_for(self, release: Published, jax: str) -> int | None:
        """The oldest Python that serves both, unless the library declares that it will not have this jax."""
        for minor in MINORS:
            if SpecifierSet(release.file.requires_python).contains(f"3.{minor}.0") and self.stack(jax, minor):
                if self._declared(release, minor).contains(jax):
                    return minor
                return None
        return None

    def trial(self, release: Published, jax: Published, limits: Sequence[str]) -> Outcome:
        """`limits` keep the other libraries to releases that fit this jax."""
        name, minor = release.file.name, self.minor_for(release, jax.version)
        if minor is None:
            return Outcome.UNRESOLVED
        constraints = [*self.stack(jax.version, minor), *limits]
        today = self._attempt(release, jax, constraints, minor, None)
        if today is not None and "errors" not in today:
            return Outcome.WORKS
        if today is not None and _misses_a_jax_name(name, today["errors"][0]):
            return Outcome.FAILS
        # The fault may lie between the library and a dependency that came later. That says nothing about jax.
        then = self._attempt(release, jax, constraints, minor, max(release.date, jax.date))
        if then is None and today is None:
            return Outcome.UNRESOLVED
        if then is not None and "errors" not in then:
            return Outcome.WORKS
        return Outcome.FAILS

    def _attempt(
        self, release: Published, jax: Published, constraints: Sequence[str], minor: int, date: str | None
    ) -> dict[str, Any] | None:
        """What the probe reports, or None if nothing resolves. Like an install, it adds what jax no longer brings."""
        wanted = ["jax", "jaxlib", f"{release.file.name}=={release.version}"]
        while True:
            result = self._run(release.file.name, self._resolve(wanted, jax, constraints, minor, date), minor)
            messages = [error["message"] for error in (result or {}).get("errors", ())]
            lacking = [name for module, name in ONCE_CAME_ALONG.items() if f"No module named '{module}'" in messages]
            if not lacking or lacking[0] in wanted:
                return result
            wanted.append(lacking[0])

    def _declared(self, release: Published, minor: int) -> SpecifierSet:
        folder = self._installed(f"{release.file.name}=={release.version}", minor)
        (dist,) = importlib.metadata.distributions(path=[str(folder)])
        needs = [Requirement(text) for text in dist.requires or () if re.match(r"jax *[(<>=~!]", text)]
        return SpecifierSet(",".join(str(need.specifier) for need in needs if not need.marker))

    def _uv(self, minor: int, command: str, *arguments: object) -> list[object]:
        common = ("--quiet", "--no-python-downloads", "--default-index", published.index_url())
        return [tool("uv"), "pip", command, "--python", pythons.find(minor), *common, *arguments]

    def _resolve(
        self, wanted: Sequence[str], jax: Published, constraints: Sequence[str], minor: int, date: str | None
    ) -> list[str]:
        def resolve() -> list[str]:
            options = ["--no-header", "--no-annotate", "--only-binary", ":all:", "--no-binary", "promise"]
            if not jax.file.is_wheel:
                options += ["--no-binary", "jax"]
            if date:
                month_later = datetime.date.fromisoformat(date) + datetime.timedelta(days=30)
                options += ["--exclude-newer", str(month_later), "--exclude-newer-package", "jaxlib=2999-01-01"]
            with tempfile.TemporaryDirectory() as folder:
                files = pathlib.Path(folder, "wanted.txt"), pathlib.Path(folder, "limits.txt")
                files[0].write_text("\n".join(wanted))
                files[1].write_text("\n".join(constraints))
                done = attempt(*self._uv(minor, "compile", files[0], "-c", files[1], *options))
            if done.returncode not in (0, _NO_SOLUTION):
                raise RuntimeError(done.stderr)
            return done.stdout.split()

        return remembered(self._work, "resolved", _key("+".join(wanted[2:]), constraints, minor, date), resolve)

    def _installed(self, pin: str, minor: int) -> pathlib.Path:
        folder = self._work / "packages" / f"3.{minor}" / pin
        if not folder.exists():
            partial = folder.with_name(f"{pin}.{threading.get_ident()}")
            run(*self._uv(minor, "install", "--no-deps", "--target", partial, pin))
            with self._lock:
                if not folder.exists():
                    partial.rename(folder)
        return folder

    def _run(self, name: str, pins: Sequence[str], minor: int) -> dict[str, Any] | None:
        def measure() -> dict[str, Any]:
            path = os.pathsep.join(str(self._installed(pin, minor)) for pin in pins)
            env = {**without("PYTHONDONTWRITEBYTECODE"), "PYTHONPATH": path, "JAX_PLATFORMS": "cpu"}
            env["OPENBLAS_NUM_THREADS"] = "1"
            job = {"libraries": [[name, [], False]], "timeout": _TIME_LIMIT, "deadline": None}
            done = attempt(pythons.find(minor), "-S", probe.__file__, json.dumps(job), env=env)
            if done.returncode:
                return {"errors": [{"type": "crash", "message": last_line(done), "frames": []}], "pins": pins}
            return {**json.loads(done.stdout.splitlines()[-1]), "pins": pins}

        if not pins:
            return None
        return remembered(self._work, "runs", _key(name, pins, minor, inspect.getsource(probe.USES[name])), measure)


def _key(label: str, *facts: object) -> str:
    return f"{label}-{hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]}"


def _misses_a_jax_name(name: str, error: dict[str, Any]) -> bool:
    """Whether the library's own code asked for something that this jax lacks."""
    owners = re.findall(r"/([\w-]+)==", " ".join(path for path, _ in error["frames"]))
    outside_jax = [owner for owner in owners if owner not in ("jax", "jaxlib")]
    return outside_jax[-1:] == [name] and bool(_MISSING_JAX_NAME.match(error["message"]))
