"""Install what jaxfix plans for each release, verify it, and compare the rules with its binaries."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import pathlib
import shutil
import sys
from typing import Any, Iterator

from jaxfix.base.text import dotted, numbers
from jaxfix.detect.look import detect
from jaxfix.environment import survey
from jaxfix.index import store
from jaxfix.model import names
from jaxfix.model.environment import Environment
from jaxfix.model.machine import Gpu, Machine
from jaxfix.model.platforms import Platform
from jaxfix.model.request import Request
from jaxfix.model.verification import Subject, Verification
from jaxfix.planner.advice import attempt as try_plan
from jaxfix.planner.records import Inputs
from jaxfix.request.entries import parse_entry
from jaxfix.rules import builds, gpus
from jaxfix.system import binaries
from jaxfix.verify import loading, paths, smoke
from tools import pythons
from tools.audit.common import attempt, remembered, run, scratch, tool


def jaxfix(shared: pathlib.Path, *arguments: object, **variables: str) -> dict[str, Any]:
    env = {**os.environ, "UV_CACHE_DIR": str(shared / "uv"), "JAXFIX_CACHE_DIR": str(shared / "jaxfix"), **variables}
    done = attempt(sys.executable, "-m", "jaxfix", "--json", *arguments, env=env)
    if done.returncode in (1, 2):  # not a finding, so it must not be remembered
        raise RuntimeError(done.stderr[-2000:])
    return dict(json.loads(done.stdout))


def new_environment(shared: pathlib.Path, minor: int) -> pathlib.Path:
    shutil.rmtree(shared / "env", ignore_errors=True)
    run(tool("uv"), "venv", "--quiet", "--no-python-downloads", "--python", pythons.find(minor), shared / "env")
    return shared / "env" / "bin" / "python"


@contextlib.contextmanager
def variables(changes: dict[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(changes)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def verify(python: pathlib.Path, capability: str | None) -> tuple[Subject, Verification]:
    """As `jaxfix run -- jaxfix verify` would, for two GPUs so that NCCL counts."""
    environment = survey.survey(str(python), survey.ask(str(python)))
    target = Machine(gpus=(Gpu(None, capability),) * 2)
    subject = Subject(environment, detect(), (target,), declared=capability is not None)
    with variables(paths.corrections(subject, os.environ)):
        return subject, smoke.run(subject)


def _allowed(jax: str, major: int | None, minor: int, capability: str | None) -> bool:
    request = Request((parse_entry(f"jax=={jax}"),), not major, major, None, (capability,) * 2 if capability else ())
    return bool(try_plan(Inputs((Machine(),), Environment(Platform((3, minor, 99))), request, _snapshot())))


_snapshot = functools.lru_cache(store.snapshot)


def _contradictions(subject: Subject, result: Verification) -> Iterator[str]:
    build = subject.build
    assert build
    facts = {check.name[5:]: check.facts for check in result.checks if check.name.startswith("load ") and check.facts}
    for library, ruled in (("cudart", build.built_cuda), ("cudnn", build.cudnn)):
        built = loading.decode(library, facts[library]["built"]) if library in facts else ()
        if built and built[: len(numbers(ruled))] != numbers(ruled):
            yield f"built with {library} {dotted(built)}; the rules say {ruled}"
    for library, (_, soname) in loading.sonames(subject, build).items():
        loaded = os.path.basename(facts.get(library, {}).get("path") or "")
        if soname and loaded and not loaded.startswith(soname):
            yield f"loaded {loaded}; the rules say {soname}"
    site = pathlib.Path(subject.environment.layout.platlib)
    code, _ = binaries.gpu_code(str(site / f"jax_cuda{build.major}_plugin" / "_prng.so"))
    oldest = "7.5" if build.major >= 13 else builds.oldest_gpu(subject.jaxlib)
    if dotted(min(code)) != oldest:
        yield f"its oldest GPU is {dotted(min(code))}; the rules say {oldest}"
    for row in gpus.GENERATIONS:
        fits_major = numbers(row.first_ptxas)[0] <= build.major <= (row.last_major or 99)
        if row.first_jaxlib != "0" and row.basis.kind == "measured" and fits_major:
            has, should = numbers(row.capability) in code, subject.jaxlib >= numbers(row.first_jaxlib)
            if has != should:
                yield f"it {'has' if has else 'lacks'} code for {row.capability}; the rules start at {row.first_jaxlib}"


def _one(shared: pathlib.Path, jax: str, major: int | None, minor: int, capability: str | None) -> dict[str, Any]:
    python = new_environment(shared, minor)
    target = ["--cuda", major, "--gpu", capability, "--gpu", capability, "--libs", "pip"] if major else ["--cpu"]
    options = ["--installer", "uv", "--no-verify", "--legacy-index", "none", "--python", python]
    plan = jaxfix(shared, "install", f"jax=={jax}", *target, *options)
    if "error" in plan:
        return {"refused": plan["error"]["message"]}
    subject, result = verify(python, capability)
    failed = [f"{check.name}: {check.detail}" for check in result.checks if not check.passed]
    problems = failed + (list(_contradictions(subject, result)) if major else [])
    return {"python": f"3.{minor}", "level": result.level, "pins": plan["pins"], "problems": problems}


def _combinations(jax: str) -> Iterator[tuple[int | None, int, str | None]]:
    index = _snapshot()
    minors = [minor for minor in (12, 11, 13, 10, 9, 8) if pythons.find(minor)]
    minor = next((minor for minor in minors if _allowed(jax, None, minor, None)), None)
    if minor is None:
        return
    yield None, minor, None
    for major in sorted(filter(None, {names.plugin_major(name) for name in index.projects})):
        if index.get(names.plugin_names(major)[0], jax) or _allowed(jax, major, minor, "8.0"):
            rows = [row for row in gpus.GENERATIONS if row.capability not in gpus.ARM_ONLY]
            allowed = [row for row in rows if _allowed(jax, major, minor, row.capability)]
            # The oldest, the newest, and any that this release is the first to serve.
            chosen = [*allowed[:1], *allowed[-1:], *(row for row in allowed if row.first_jaxlib == jax)]
            for capability in dict.fromkeys(row.capability for row in chosen) or ["8.0"]:
                yield major, minor, capability


def measure(work: pathlib.Path) -> dict[str, dict[str, Any]]:
    """`{"jax backend gpu": {"refused": why} or {"python", "level", "pins", "problems"}}`."""
    results = {}
    with scratch(work) as shared:
        for release in _snapshot().releases("jax"):
            for major, minor, capability in () if release.yanked else _combinations(release.version):
                key = f"{release.version} {f'cuda{major} {capability}' if major else 'cpu'}"
                job = functools.partial(_one, shared, release.version, major, minor, capability)
                results[key] = remembered(work, "stacks", key, job)
                print(key, results[key].get("refused") or results[key]["problems"] or results[key]["level"], flush=True)
            if (shared / "uv").exists():  # NVIDIA's wheels stay: the next release will want them
                own = filter(names.is_jax, _snapshot().projects)
                run(tool("uv"), "cache", "clean", "--quiet", "--cache-dir", shared / "uv", *own)
    return results
