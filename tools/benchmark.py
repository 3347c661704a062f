"""Time jaxfix against the commands it replaces: `benchmark.py [--rounds N] [PART ...]`.

It uses only the command lines of the jaxfix, pip and uv beside this Python. The two commands of a pair take turns, so
that both meet the same noise, and each figure is a median. It exits with 1 if a command fails or a goal is missed.
"""

from __future__ import annotations

import argparse
import ast
import contextlib
import json
import os
import pathlib
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from typing import Callable, Iterator, NamedTuple, Sequence

BIN = pathlib.Path(sys.executable).parent
JAXFIX, PIP, UV = BIN / "jaxfix", BIN / "pip", BIN / "uv"
LIBRARIES = ("jax", "flax", "optax", "orbax-checkpoint", "equinox")
# About 350 packages, which all have wheels for Python 3.12.
LARGE = (
    *LIBRARIES,
    *("jupyter", "pandas", "matplotlib", "seaborn", "plotly", "scikit-learn", "scikit-image", "statsmodels", "xarray"),
    *("dask[complete]", "transformers", "datasets", "wandb", "mlflow", "tensorboard", "optuna", "gymnasium"),
    *("streamlit", "fastapi[standard]", "celery", "boto3", "google-cloud-storage", "google-cloud-bigquery"),
    *("azure-storage-blob", "sphinx", "mkdocs-material", "pytest", "hypothesis", "black", "pylint", "mypy"),
    *("pre-commit", "tox", "twine"),
)
IMPOSSIBLE = {
    "a clash among ordinary packages": ("jax", "pandas==2.2.3", "python-dateutil<2.8"),
    "a pinned library against a pinned jax": ("jax==0.4.30", "flax==0.10.7"),
    # Each of 100 releases of boto3 admits up to 100 of botocore, and every one of those needs a newer urllib3.
    "deep backtracking": ("jax", "boto3>=1.35,<1.36", "urllib3<1.25"),
}
# name: (driver, GPU, glibc, local toolkit, Python)
MACHINES = {
    "CUDA 10.2": ("440.33.01", "7.0", "2.27", ("10.2", "7.6.5"), "3.8"),
    "Kepler": ("470.182.03", "3.7", "2.31", ("11.4", "8.2.4"), "3.9"),
    "driver 525": ("525.85.12", "8.0", "2.31", ("12.0", "8.8.0"), "3.13"),
    "glibc 2.17": ("550.54.14", "7.0", "2.17", ("12.4", "9.0.0"), "3.12"),
}
# Seconds after which a command is stopped, so that one runaway search does not hold up the other rows.
RESOLVE_LIMIT, INSTALL_LIMIT = 60, 1800


class Failed(Exception):
    """A command ended in another way than it should, or not in time."""


class Run(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process, be it the command or a child
    output: str


Job = Callable[[], Run]


def run(*command: object, status: int = 0, limit: float = INSTALL_LIMIT, **variables: object) -> Run:
    env = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    words = [*map(str, command)]
    with tempfile.TemporaryFile("w+") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        start = time.perf_counter()
        process = subprocess.Popen(words, env=env, cwd=tempfile.gettempdir(), start_new_session=True, **streams)
        timer = threading.Timer(limit, os.killpg, (process.pid, signal.SIGKILL))
        timer.start()
        try:
            _, ending, usage = os.wait4(process.pid, 0)  # Popen.wait does not tell the memory
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        finally:
            timer.cancel()
        seconds = time.perf_counter() - start
        process.returncode = os.WEXITSTATUS(ending) if os.WIFEXITED(ending) else -os.WTERMSIG(ending)
        output.seek(0)
        text = output.read()
    name = os.path.basename(words[0])
    if seconds >= limit:
        raise Failed(f"{name} was stopped after {limit} s")
    if process.returncode != status:
        raise Failed(f"{name} exited with {process.returncode}, not {status}, after {seconds:.1f} s\n{text[-2000:]}")
    return Run(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), text)


def job(*command: object, before: Callable[[], object] = lambda: None, **options: object) -> Job:
    def once() -> Run:
        before()
        return run(*command, **options)

    return once


def use_one_index() -> None:
    """Leave all three with pip's main index and the way to reach it.

    uv reads none of pip's settings, so a folder of wheels or an extra index would serve only pip and jaxfix.
    """
    listed = re.findall(r"^(global|install|:env:)\.([\w-]+)=(.*)$", run(PIP, "config", "list").output, re.MULTILINE)
    listed.sort(key=lambda row: ("global", "install", ":env:").index(row[0]))
    settings = {key: ast.literal_eval(value) for _, key, value in listed}
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_")):
            del os.environ[name]
    carried = {
        "index-url": ("PIP_INDEX_URL", "UV_DEFAULT_INDEX"),
        "trusted-host": ("PIP_TRUSTED_HOST", "UV_INSECURE_HOST"),
        "cert": ("PIP_CERT", "SSL_CERT_FILE"),
        "client-cert": ("PIP_CLIENT_CERT", "SSL_CLIENT_CERT"),
        "proxy": ("http_proxy", "https_proxy"),
    }
    for key, names in carried.items():
        if settings.get(key):
            os.environ.update(dict.fromkeys(names, settings[key]))
    os.environ.update(PIP_CONFIG_FILE=os.devnull, PIP_DISABLE_PIP_VERSION_CHECK="1")
    os.environ.update(UV_NO_CONFIG="1", UV_PYTHON_DOWNLOADS="never")


def locked(text: str) -> dict[str, str]:
    return dict(re.findall(r"^([\w.-]+)(?:\[.*\])?==([^\s;]+)", text, re.MULTILINE))


class Bench:
    """An environment, a set of caches for each side, and a count of what went wrong."""

    def __init__(self, work: pathlib.Path, rounds: int | None) -> None:
        self.work, self.rounds, self.misses = work, rounds, 0
        self.python = work / "env" / "bin" / "python"

    def caches(self, side: str) -> dict[str, pathlib.Path]:
        """Apart, since jaxfix runs pip and uv, and would warm theirs."""
        return {f"{tool}_CACHE_DIR": self.work / "caches" / side / tool for tool in ("JAXFIX", "PIP", "UV")}

    def ours(self, command: str, *arguments: object, **options: object) -> Job:
        variables = {"JAXFIX_LEGACY_INDEX": "none", **self.caches("ours")}  # no timed install needs a +cuda wheel
        return job(JAXFIX, command, "--python", self.python, *arguments, **options, **variables)

    def pip_install(self, *request: str, **options: object) -> Job:
        return job(self.python.parent / "pip", "install", *request, **options, **self.caches("theirs"))

    def uv(self, command: str, *arguments: object, **options: object) -> Job:
        return job(UV, "pip", command, "--python", self.python, *arguments, **options, **self.caches("theirs"))

    def empty_caches(self, side: str = "") -> None:
        shutil.rmtree(self.work / "caches" / side, ignore_errors=True)

    def empty_all(self) -> None:
        self.empty_caches()
        shutil.rmtree(self.work / "env", ignore_errors=True)
        run(sys.executable, "-m", "venv", "--without-pip", self.work / "env")
        run(PIP, "--python", self.python, "install", "pip", PIP_CACHE_DIR=self.work / "seed")
        os.sync()

    def request_file(self, request: Sequence[str]) -> pathlib.Path:
        path = self.work / "request.txt"
        path.write_text("\n".join(request) + "\n")
        return path

    def verdict(self, figure: float, goal: float | None, unit: str = "") -> str:
        if goal is None:
            return ""
        self.misses += figure > goal
        return f" (at most {goal}{unit}: {'MISSED' if figure > goal else 'met'})"

    @contextlib.contextmanager
    def row(self, label: str) -> Iterator[None]:
        """A failure ends one row, and not the run."""
        print(f"{label}: ", end="", flush=True)
        try:
            yield
        except Failed as error:
            self.misses += 1
            print(f"FAILED, {error}")
        sys.stdout.flush()

    def take_turns(self, ours: Job, theirs: Job, rounds: int) -> tuple[Run, Run]:
        """For each side: the median time, the highest peak and the last output."""
        pairs = [(ours(), theirs()) for _ in range(self.rounds or rounds)]
        mine, other = (
            Run(statistics.median(r.seconds for r in runs), max(r.megabytes for r in runs), runs[-1].output)
            for runs in zip(*pairs)
        )
        return mine, other

    def compare(self, ours: Job, theirs: Job, rounds: int, goal: float | None = None) -> tuple[Run, Run]:
        mine, other = self.take_turns(ours, theirs, rounds)
        ratio = mine.seconds / other.seconds
        print(f"{mine.seconds:.2f} s against {other.seconds:.2f} s, ratio {ratio:.2f}{self.verdict(ratio, goal)}")
        return mine, other


def lock(bench: Bench, request: Sequence[str], label: str, rounds: int, goal: float, megabytes: int | None) -> None:
    bench.empty_all()
    path = bench.request_file(request)
    ours = bench.ours("requirements", "--cpu", "-r", path, limit=RESOLVE_LIMIT)
    theirs = bench.uv("compile", path, limit=RESOLVE_LIMIT)

    def cold(side: str, warm: Job) -> Job:
        def once() -> Run:
            bench.empty_caches(side)
            return warm()

        return once

    with bench.row(f"requirements against uv pip compile, {label}, cold"):
        mine, other = bench.compare(cold("ours", ours), cold("theirs", theirs), rounds, goal)
        # A ratio means little unless both did about the same work.
        for name, result in (("jaxfix", mine), ("uv", other)):
            print(f"  {name} locked {len(locked(result.output))} packages, with jax {locked(result.output).get('jax')}")
        print(f"  jaxfix's peak memory: {mine.megabytes:.0f} MB{bench.verdict(mine.megabytes, megabytes, ' MB')}")
        # The last cold round has filled the caches.
        with bench.row(f"requirements against uv pip compile, {label}, warm"):
            bench.compare(ours, theirs, 2 * rounds + 1, goal)


def requirements(bench: Bench) -> None:
    lock(bench, LIBRARIES, "four libraries", rounds=5, goal=1.5, megabytes=None)


def large(bench: Bench) -> None:
    lock(bench, LARGE, "a large request", rounds=3, goal=3, megabytes=300)


def libraries(bench: Bench) -> None:
    cold = {"before": bench.empty_all}
    with bench.row("install with the smoke test against pip install, four libraries, cold"):
        ours = bench.ours("install", "--cpu", "--installer", "pip", *LIBRARIES, **cold)
        bench.compare(ours, bench.pip_install(*LIBRARIES, **cold), 3, goal=0.8)
    with bench.row("install --installer uv --no-verify against uv pip install, four libraries, cold"):
        ours = bench.ours("install", "--cpu", "--installer", "uv", "--no-verify", *LIBRARIES, **cold)
        bench.compare(ours, bench.uv("install", *LIBRARIES, **cold), 5, goal=1.3)


def refusals(bench: Bench) -> None:
    bench.empty_all()
    for label, request in IMPOSSIBLE.items():
        path = bench.request_file(request)
        options = {"before": bench.empty_caches, "limit": RESOLVE_LIMIT}
        ours = bench.ours("plan", "--cpu", "-r", path, status=3, **options)
        with bench.row(f"refusal, {label}, cold"):
            mine, other = bench.take_turns(ours, bench.uv("compile", path, status=1, **options), 1)
            print(f"{mine.seconds:.2f} s{bench.verdict(mine.seconds, 20, ' s')}; uv takes {other.seconds:.2f} s")


def machine_file(work: pathlib.Path, name: str) -> list[object]:
    driver, gpu, glibc, (cuda, cudnn), python = MACHINES[name]
    facts = {"format": 1, "os": "linux", "arch": "x86_64", "glibc": glibc, "driver": {"version": driver}}
    toolkit = {"root": "/usr/local/cuda", "cuda": cuda, "cudnn": cudnn}
    (work / name).write_text(json.dumps({**facts, "gpus": [{"compute_capability": gpu}], "toolkits": [toolkit]}))
    return ["--machine", work / name, "--python-version", python]


def offline(bench: Bench) -> None:
    bench.empty_caches()
    targets = {"this machine": [], **{name: machine_file(bench.work, name) for name in MACHINES}}
    for name, target in targets.items():
        with bench.row(f"plan --offline against pip --version, {name}"):
            # Not `bench.ours`: the two oldest machines need the bundled list of +cuda wheels.
            plan = job(JAXFIX, "plan", "--offline", *target, **bench.caches("ours"))
            bench.compare(plan, job(PIP, "--version"), 21)


def satisfied(bench: Bench) -> None:
    bench.empty_all()
    with bench.row("install against pip install jax, already satisfied"):
        install = bench.ours("install", "--cpu")
        install()
        bench.compare(install, bench.pip_install("jax"), 21)
        print(f"  smoke test, level cpu: {bench.ours('verify')().seconds:.1f} s")


def cuda(bench: Bench) -> None:
    cold = {"before": bench.empty_all}
    # For an A100, so that both sides fetch the same wheels.
    target = ("--cuda", "12", "--gpu", "a100", "--libs", "pip", "--no-verify")
    others = {"uv": bench.uv("install", "jax[cuda12]", **cold), "pip": bench.pip_install("jax[cuda12]", **cold)}
    for installer, theirs in others.items():
        with bench.row(f"CUDA 12 install against {installer}, cold"):
            mine, _ = bench.compare(bench.ours("install", *target, "--installer", installer, **cold), theirs, 3)
            print(f"  peak memory of jaxfix or its {installer}: {mine.megabytes:.0f} MB")
    with bench.row("smoke test, level compile"):
        bench.ours("install", *target, **cold)()
        print(f"{bench.ours('verify', '--gpu', 'a100')().seconds:.1f} s")


DEFAULT_PARTS = (requirements, libraries, large, refusals)
PARTS = {part.__name__: part for part in (*DEFAULT_PARTS, offline, satisfied, cuda)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; the default is the first four")
    parser.add_argument("--rounds", type=int, help="run each pair this often")
    arguments = parser.parse_args()
    if not set(arguments.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")

    use_one_index()
    versions = [" ".join(run(program, "--version").output.split()[:2]) for program in (sys.executable, PIP, UV)]
    print(f"{', '.join(versions)}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(pathlib.Path(work), arguments.rounds)
        for part in [PARTS[name] for name in arguments.parts] or DEFAULT_PARTS:
            part(bench)
    return int(bench.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
