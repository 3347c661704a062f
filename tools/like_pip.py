"""Compare jaxfix's plan with pip's for real requests: `like_pip.py [NUMBER ...]`.

pip is held to the jax and jaxlib that jaxfix chose, and jaxfix may add SciPy, which libraries import undeclared. Any
other difference is printed with jaxfix's reasons: it is a fault unless one of them accounts for it.
Both read pip's own settings. The exit status is 1 if any request differs.
"""

from __future__ import annotations

import argparse
import json
import os
import pathlib
import subprocess
import sys
import tempfile
import time

from packaging.utils import canonicalize_name
from packaging.version import Version

# No torch or tensorflow: where an index lists no metadata files, pip fetches whole wheels, even for a dry run.
REQUESTS = (
    "jax",
    "jax flax optax",
    "jax flax optax orbax-checkpoint equinox",
    "jax equinox diffrax optimistix lineax",
    "jax numpyro arviz",
    "jax dm-haiku chex",
    "jax blackjax matplotlib",
    "jax pandas matplotlib seaborn",
    "jax scikit-learn scikit-image",
    "jax transformers safetensors",
    "jax datasets tokenizers",
    "jax tensorflow-datasets",
    "jax wandb tqdm",
    "jax jupyter",
    "jax gymnasium[classic-control]",
    "jax keras",
    "jax xarray dask[array] zarr",
    "jax pandas[excel,parquet]",
    "jax etils[epath,enp,etree] ml-collections",  # extras that refer to their own package
    "jax fastapi[standard] pydantic>=2,<3",
    "jax tensorboard protobuf<5",
    "jax hydra-core optuna",  # hydra-core needs a package that has only an sdist
    "jax docopt fire",  # docopt has only an sdist
    "jax numba",  # numba caps numpy
    "jax pytest pytest-xdist hypothesis[numpy]",
    "jax s3fs boto3",  # aiobotocore admits a narrow range of botocore, so boto3 must go back
    "jax numpy<2 pandas opencv-python-headless",
    "jax>=0.5,<0.7 optax scipy>=1.12,<1.15",
    "jax==0.4.30 flax==0.8.5 optax==0.2.3",
    "jax==0.6.2 pandas==2.2.3 scikit-learn~=1.5.0 matplotlib!=3.10.0,<3.11",
)
TIMEOUT = 600


class NoAnswer(Exception):
    """A program refused, failed or took too long."""


def document(*command: object) -> dict:
    # No CPU plan needs a +cuda wheel.
    env = {**os.environ, "JAXFIX_LEGACY_INDEX": "none"}
    try:
        done = subprocess.run([*map(str, command)], env=env, capture_output=True, text=True, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        raise NoAnswer(f"no answer in {TIMEOUT} s") from None
    if done.returncode:
        last_lines = (done.stderr + done.stdout).strip().splitlines()[-15:]
        raise NoAnswer("\n      ".join([f"exit {done.returncode}", *last_lines]))
    return json.loads(done.stdout)


def ask_jaxfix(python: pathlib.Path, request: list[str]) -> tuple[dict[str, Version], list[str]]:
    options = ("--cpu", "--json", "--installer", "pip", "--python", python)
    plan = document(sys.executable, "-m", "jaxfix", "plan", *options, *request)
    versions = {**plan["pins"], **plan["others"], **plan.get("packages", {})}
    return {name: Version(versions[name]) for name in plan["install"]}, plan["reasons"]


def ask_pip(python: pathlib.Path, request: list[str], constraints: pathlib.Path) -> dict[str, Version]:
    options = ("--dry-run", "--quiet", "--report", "-", "--constraint", constraints)
    report = document(sys.executable, "-m", "pip", "--python", python, "install", *options, *request)
    found = [item["metadata"] for item in report["install"]]
    return {canonicalize_name(item["name"]): Version(item["version"]) for item in found}


def compare(python: pathlib.Path, request: list[str], constraints: pathlib.Path) -> tuple[str, list[str]]:
    """The outcome, and the lines that tell of it."""
    try:
        ours, reasons = ask_jaxfix(python, request)
    except NoAnswer as error:
        return "no answer", [f"jaxfix: {error}"]
    why = [f"why: {reason}" for reason in reasons]
    constraints.write_text(f"jax=={ours['jax']}\njaxlib=={ours['jaxlib']}\n")
    try:
        theirs = ask_pip(python, request, constraints)
    except NoAnswer as error:
        return "no answer", [f"pip, with jax {ours['jax']}: {error}", *why]
    if ours == theirs:
        return "same", [f"{len(ours)} packages, with jax {ours['jax']}"]
    if set(ours) - set(theirs) == {"scipy"} and theirs.items() <= ours.items():
        return "same", [f"{len(theirs)} packages, with jax {ours['jax']}, and jaxfix adds SciPy"]
    differences = [
        f"{name}: jaxfix {ours.get(name, 'none')}, pip {theirs.get(name, 'none')}"
        for name in sorted({*ours, *theirs})
        if ours.get(name) != theirs.get(name)
    ]
    return "different", differences + why


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, metavar="NUMBER", help="which requests; the default is all")
    every = range(1, len(REQUESTS) + 1)
    numbers = parser.parse_args().numbers or every
    if not set(numbers) <= set(every):
        parser.error(f"the requests are numbered from 1 to {len(REQUESTS)}")

    subprocess.run([sys.executable, "-m", "pip", "--version"], check=True)
    outcomes: dict[str, list[int]] = {"same": [], "different": [], "no answer": []}
    with tempfile.TemporaryDirectory() as folder:
        work = pathlib.Path(folder)
        # A list of releases from yesterday would differ from what pip sees today.
        os.environ["JAXFIX_CACHE_DIR"] = str(work / "cache")
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", work / "env"], check=True)
        for number in numbers:
            request, start = REQUESTS[number - 1], time.monotonic()
            outcome, lines = compare(work / "env" / "bin" / "python", request.split(), work / "constraints.txt")
            outcomes[outcome].append(number)
            heading = f"{number}. {request}: {outcome} ({time.monotonic() - start:.0f} s)"
            print("\n    ".join([heading, *lines]), flush=True)
    print(f"\n{len(outcomes['same'])} of {len(numbers)} the same")
    for outcome in ("different", "no answer"):
        if outcomes[outcome]:
            print(f"{outcome}:", *outcomes[outcome])
    return int(len(outcomes["same"]) != len(numbers))


if __name__ == "__main__":
    sys.exit(main())
