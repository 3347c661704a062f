"""Time jaxfix against the commands it replaces: `benchmark.py [quick] [libraries] [install]`.

The two commands of a pair take turns, so that both meet the same noise. Each figure is a median.
"""

from __future__ import annotations

import json
import os
import pathlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Callable, Sequence

from jaxfix.index import store
from jaxfix.model import releases
from jaxfix.request.options import sources_of
from jaxfix.request.settings import configured

BIN = pathlib.Path(sys.executable).parent
INDEX_ONLY = ("--legacy-index", "none")  # no timed install needs a +cuda wheel
LIBRARIES = ("jax", "flax", "optax", "orbax-checkpoint", "equinox")
Job = Callable[[], float]
# name: (driver, GPU, glibc, local toolkit, Python)
MACHINES = {
    "CUDA 10.2": ("440.33.01", "7.0", "2.27", ("10.2", "7.6.5"), "3.8"),
    "Kepler": ("470.182.03", "3.7", "2.31", ("11.4", "8.2.4"), "3.9"),
    "driver 525": ("525.85.12", "8.0", "2.31", ("12.0", "8.8.0"), "3.13"),
    "glibc 2.17": ("550.54.14", "7.0", "2.17", ("12.4", "9.0.0"), "3.12"),
}
# The high-water mark of jaxfix's own process, without its children.
_PEAK = (
    "import atexit, resource, sys; from jaxfix.cli import main;"
    "atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)); sys.exit(main())"
)


def run(*command: object, **variables: object) -> str:
    env = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    done = subprocess.run([*map(str, command)], env=env, capture_output=True, text=True, cwd=tempfile.gettempdir())
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    return done.stdout


def timed(*command: object, before: Callable[[], object] = lambda: None, **variables: object) -> Job:
    def job() -> float:
        before()
        start = time.perf_counter()
        run(*command, **variables)
        return time.perf_counter() - start

    return job


def compare(label: str, ours: Job, theirs: Job, rounds: int) -> None:
    times = [(ours(), theirs()) for _ in range(rounds)]
    mine, other = (statistics.median(column) for column in zip(*times))
    print(f"{label}: {mine:.3f} s against {other:.3f} s, ratio {mine / other:.2f}", flush=True)


def new_environment(root: pathlib.Path, pip: bool = True) -> pathlib.Path:
    shutil.rmtree(root, ignore_errors=True)
    run(sys.executable, "-m", "venv", "--without-pip", root)
    if pip:
        run(BIN / "pip", "--python", root / "bin" / "python", "install", "pip")
    return root / "bin" / "python"


def machine_file(work: pathlib.Path, name: str) -> list[object]:
    driver, gpu, glibc, (cuda, cudnn), python = MACHINES[name]
    facts = {"format": 1, "os": "linux", "arch": "x86_64", "glibc": glibc, "driver": {"version": driver}}
    toolkit = {"root": "/usr/local/cuda", "cuda": cuda, "cudnn": cudnn}
    (work / name).write_text(json.dumps({**facts, "gpus": [{"compute_capability": gpu}], "toolkits": [toolkit]}))
    return ["--machine", work / name, "--python-version", python]


def scaled(work: pathlib.Path, times: int) -> Job:
    """A plan that has to pass over most releases, with the index and the environment multiplied."""
    snapshot = store.snapshot()
    listed = [release for name in snapshot.projects for release in snapshot.releases(name)]
    copies = [
        r._replace(version=f"{r.version}.post{n}") for r in listed if ".post" not in r.version for n in range(1, times)
    ]
    os.environ["JAXFIX_CACHE_DIR"] = cache = str(work / f"cache{times}")
    store.keep(sources_of(configured(sys.prefix)), releases.Index.of(listed + copies))
    python = new_environment(work / f"crowded{times}", pip=False)
    site = next(python.parent.parent.glob("lib/*/site-packages"))
    for number in range(150 * times):
        needs = [f"numpy>=1.{number % 20}", "scipy", *(f"package{other}" for other in range(number)[-8:])]
        (site / f"package{number}-1.0.dist-info").mkdir()
        text = f"Name: package{number}\nVersion: 1.0\n" + "".join(f"Requires-Dist: {need}\n" for need in needs)
        (site / f"package{number}-1.0.dist-info" / "METADATA").write_text(text)
    plan = ["plan", "--offline", "--python", python, "--driver", "470", "--gpu", "v100"]
    return timed(BIN / "jaxfix", *plan, JAXFIX_CACHE_DIR=cache)


def quick(work: pathlib.Path) -> None:
    version = timed(BIN / "pip", "--version")
    compare("plan, this machine", timed(BIN / "jaxfix", "plan", "--offline"), version, 21)
    for name in MACHINES:
        compare(f"plan, {name}", timed(BIN / "jaxfix", "plan", "--offline", *machine_file(work, name)), version, 21)
    python = new_environment(work / "cpu")
    install = (BIN / "jaxfix", "install", *INDEX_ONLY, "--cpu", "--python", python)
    run(*install)
    compare("install, already satisfied", timed(*install), timed(python.parent / "pip", "install", "jax"), 21)
    print(f"smoke test, level cpu: {timed(BIN / 'jaxfix', 'verify', '--python', python)():.1f} s")
    compare("plan, ten times the size", scaled(work, 10), scaled(work, 1), 7)


def cold_start(work: pathlib.Path) -> tuple[pathlib.Path, Callable[[], None], dict[str, pathlib.Path]]:
    """An interpreter, a function that empties its environment and the caches, and the variables for those caches."""

    def empty() -> None:
        shutil.rmtree(work / "caches", ignore_errors=True)
        new_environment(work / "cold")
        os.sync()

    caches = {f"{tool}_CACHE_DIR": work / "caches" / tool for tool in ("JAXFIX", "PIP", "UV")}
    return work / "cold" / "bin" / "python", empty, caches


def libraries(work: pathlib.Path) -> None:
    python, empty, caches = cold_start(work)
    ours = (BIN / "jaxfix", "install", *INDEX_ONLY, "--cpu", "--python", python)
    pairs = {
        "pip, and the smoke test": (("--installer", "pip"), (python.parent / "pip", "install")),
        "uv, and no smoke test": (("--installer", "uv", "--no-verify"), (BIN / "uv", "pip", "install", "-p", python)),
    }
    for label, (options, theirs) in pairs.items():
        mine = timed(*ours, *options, *LIBRARIES, before=empty, **caches)
        compare(f"four libraries with {label}", mine, timed(*theirs, *LIBRARIES, before=empty, **caches), 5)


def install(work: pathlib.Path) -> None:
    python, empty, caches = cold_start(work)
    # For an A100, so that both sides fetch the same wheels.
    target = ("--cuda", "12", "--gpu", "a100", "--libs", "pip")
    ours = ("install", *INDEX_ONLY, *target, "--no-verify", "--python", python)
    pairs = {
        "uv": (BIN / "uv", "pip", "install", "--python", python, "jax[cuda12]"),
        "pip": (python.parent / "pip", "install", "jax[cuda12]"),
    }
    for installer, theirs in pairs.items():
        mine = timed(BIN / "jaxfix", *ours, "--installer", installer, before=empty, **caches)
        compare(f"CUDA 12 install with {installer}", mine, timed(*theirs, before=empty, **caches), 3)
    empty()
    print(f"peak memory: {int(run(sys.executable, '-c', _PEAK, *ours, **caches).split()[-1]) // 1024} MB")
    verify = timed(BIN / "jaxfix", "verify", "--python", python, "--gpu", "a100")
    print(f"smoke test, level compile: {verify():.1f} s")


def main(parts: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as work:
        for part in parts or ("quick", "libraries", "install"):
            os.environ["JAXFIX_CACHE_DIR"] = os.path.join(work, "cache")
            {"quick": quick, "libraries": libraries, "install": install}[part](pathlib.Path(work))


if __name__ == "__main__":
    main(sys.argv[1:])
