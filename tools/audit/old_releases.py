"""The newest NumPy and SciPy that old jax releases work with. Needs uv and micromamba.

Their jaxlibs are gone from PyPI, so CPU builds from conda-forge stand in.
"""

from __future__ import annotations

import email
import functools
import itertools
import json
import pathlib
from typing import Any

from tools.audit.common import PROBES, attempt, probe_result, run, scratch, tool, uv, without
from tools.audit.store import remembered

# jaxlib: its Python, and the jax releases to try on it. Those older than their jaxlib's day place the boundaries.
JAXLIBS = {
    "0.1.75": ("3.9", ("0.2.27", "0.2.26", "0.3.1", "0.2.21", "0.2.17", "0.2.12")),
    "0.3.15": ("3.10", ("0.3.15",)),
    "0.3.20": ("3.9", ("0.3.20",)),
    "0.3.22": ("3.7", ("0.3.25",)),
    "0.4.3": ("3.10", ("0.4.3",)),
    "0.4.12": ("3.10", ("0.4.12",)),
}
# Caps to try, loosest first; None is no cap.
NUMPY = ("2", "1.26", "1.25", "1.24", "1.23", "1.22")
SCIPY = (None, "1.13", "1.12", "1.11", "1.10", "1.9")
REPORTED = ("numpy", "scipy", "ml-dtypes", "absl-py", "flatbuffers", "etils", "opt-einsum", "typing-extensions")


def create(prefix: pathlib.Path, folder: pathlib.Path, jaxlib: str) -> list[str]:
    """Make an environment with conda-forge's jaxlib, and return that jaxlib's requirements."""
    python = JAXLIBS[jaxlib][0]
    # With no CUDA on offer the solver takes the CPU build. Copies, because uv changes these files afterwards.
    env = {**without(), "CONDA_PKGS_DIRS": str(folder / "conda-cache"), "CONDA_OVERRIDE_CUDA": ""}
    options = ("--quiet", "--yes", "--always-copy", "--override-channels", "--channel", "conda-forge")
    run(tool("micromamba"), "create", *options, "--prefix", prefix, f"python={python}", f"jaxlib={jaxlib}", env=env)
    (metadata,) = prefix.glob(f"lib/python{python}/site-packages/jaxlib-*.dist-info/METADATA")
    # conda's builds must go, or uv would count them as satisfying a requirement.
    uv(folder, "pip", "uninstall", "--python", prefix, *REPORTED)
    return list(email.message_from_string(metadata.read_text()).get_all("Requires-Dist", []))


class JaxlibEnvironment:
    """Where releases of jax are tried on one jaxlib. It is made on first use, so a finished audit fetches nothing."""

    def __init__(self, work: pathlib.Path, folder: pathlib.Path, jaxlib: str) -> None:
        self.work = work
        self.folder = folder
        self.jaxlib = jaxlib
        self.prefix = folder / jaxlib

    @functools.cached_property
    def requires(self) -> list[str]:
        return create(self.prefix, self.folder, self.jaxlib)

    def trial(self, jax: str, numpy: str | None, scipy: str | None) -> dict[str, Any]:
        """The check's outcome with the newest of everything below the caps."""
        pins = [f"{name}<{cap}" for name, cap in (("numpy", numpy), ("scipy", scipy)) if cap]

        def compute() -> dict[str, Any]:
            wanted = [f"jax=={jax}", *pins, *(line for line in self.requires if "extra" not in line)]
            python = self.prefix / "bin/python"
            # Everything but jaxlib comes from PyPI, as it would for a user.
            options = ["--python", python, "--upgrade", "--only-binary", "numpy,scipy,ml-dtypes"]
            uv(self.folder, "pip", "install", *options, *wanted)
            listing = json.loads(uv(self.folder, "pip", "list", "--python", python, "--format", "json"))
            done = attempt(python, "-E", "-s", PROBES / "compute.py")
            versions = {item["name"]: item["version"] for item in listing if item["name"] in REPORTED}
            return {"error": probe_result(done)["error"], "versions": versions}

        return {"caps": pins, **remembered(self.work, "old", "-".join([self.jaxlib, jax, *pins]), compute)}

    def ceilings(self, jax: str) -> dict[str, Any]:
        """Tighten the caps until the check passes."""
        failed: list[dict[str, Any]] = []
        for numpy, scipy in [(None, None), *itertools.product(NUMPY, SCIPY)]:
            result = self.trial(jax, numpy, scipy)
            if not result["error"]:
                return {"caps": result["caps"], "passed_with": result["versions"], "failed": failed}
            failed.append(result)
            # Spare the rest where the trouble is not in these two at all.
            if scipy == SCIPY[-1] and self.trial(jax, NUMPY[-1], scipy)["error"]:
                break
        return {"caps": None, "passed_with": None, "failed": failed}


def measure(work: pathlib.Path) -> dict[str, Any]:
    """Find the loosest caps, by minor version, under which each old jax passes the check.

    Returns `{jaxlib version: {"python": str, "requires_dist": [str], "jax": {jax version: result}}}`, where a result is

    - "caps": such as `["numpy<2", "scipy<1.13"]`, or None if nothing passed.
    - "passed_with": `{package: version}` under those caps, where all else (ml-dtypes, absl-py...) is the newest.
    - "failed": `[{"caps": [str], "error": str, "versions": {package: version}}]`, the looser trials in order.

    A result holds for that Python only, since an old one is never offered the newest packages.
    """
    found = {}
    for jaxlib, (python, jaxes) in JAXLIBS.items():
        with scratch(work) as folder:
            environment = JaxlibEnvironment(work, folder, jaxlib)
            requires = remembered(work, "old", jaxlib, functools.partial(getattr, environment, "requires"))
            results = {jax: environment.ceilings(jax) for jax in jaxes}
            found[jaxlib] = {"python": python, "requires_dist": requires, "jax": results}
    return found
