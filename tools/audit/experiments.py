"""Ways to find out whether a set of wheels works. jaxfix has no part in them: uv installs, and the wheels answer."""

from __future__ import annotations

import enum
import pathlib
import sys
from typing import Any, Iterable, Mapping, NamedTuple, Sequence

from tools.audit import gpu_code, libraries
from tools.audit.common import PROBES, attempt, last_line, new_environment, probe_result, scratch, uv, without
from tools.audit.store import remembered, remembered_until_changed

_EMPTY_KERNEL = ".version 6.3\n.target sm_{target}\n.address_size 64\n.visible .entry nothing() {{ ret; }}\n"
_NEWEST_TARGET_OF_THAT_PTX = 75


class State(enum.Enum):
    """What an experiment showed."""

    WORKS = enum.auto()
    FAILS = enum.auto()
    ONLY_PTX = enum.auto()  # No machine code for the GPU, but PTX that a driver might compile. Only a GPU can tell.


class Evidence(NamedTuple):
    """The outcome of an experiment, with the error or the observation behind it."""

    state: State
    detail: str = ""


def _unless(error: str | None) -> Evidence:
    if error:
        return Evidence(State.FAILS, " ".join(error.split()))
    return Evidence(State.WORKS)


def code_evidence(code: Mapping[str, Iterable[int]], capability: str) -> Evidence:
    detail = f"machine code for {list(code['sass'])} and PTX for {list(code['ptx'])}"
    if gpu_code.has_machine_code(code, capability):
        return Evidence(State.WORKS, detail)
    if gpu_code.has_ptx(code, capability):
        return Evidence(State.ONLY_PTX, detail)
    return Evidence(State.FAILS, detail)


class Laboratory(NamedTuple):
    """Runs experiments, and stores what they observed."""

    work: pathlib.Path
    shared: pathlib.Path  # A scratch folder, whose uv cache serves every experiment.

    def holds_code(self, package: str, version: str, capability: str) -> Evidence:
        """Does a cuDNN or NCCL wheel hold code for a GPU?"""
        return code_evidence(libraries.targets(self.work, package, version), capability)

    def loads(self, *requirements: str) -> Evidence:
        """Do the maths libraries that these requirements bring load together?"""
        errors = libraries.load(self.work, *requirements)["errors"]
        return _unless("; ".join(errors.values()))

    def assembles(self, package: str, version: str, capability: str) -> Evidence:
        """Does the ptxas in a wheel make machine code for a GPU?"""
        target = gpu_code.target_of(capability)

        def measure() -> dict[str, Any]:
            with scratch(self.shared) as folder:
                options = ["--python", sys.executable, "--no-deps", "--no-build", "--target", folder]
                uv(self.shared, "pip", "install", *options, f"{package}=={version}")
                (ptxas,) = folder.glob("nvidia/*/bin/ptxas")
                source = folder / "kernel.ptx"
                source.write_text(_EMPTY_KERNEL.format(target=min(target, _NEWEST_TARGET_OF_THAT_PTX)))
                done = attempt(ptxas, f"-arch=sm_{target}", source, "-o", folder / "kernel.cubin")
            if done.returncode:
                return {"error": last_line(done)}
            return {"error": None}

        return _unless(remembered(self.work, "ptxas", f"{package}-{version}-{target}", measure)["error"])

    def computes(self, *requirements: str) -> Evidence:
        """Does this jax import and compute on the CPU?"""
        return _unless(self._probe(requirements, "compute.py")["error"])

    def has_no_regression(self, *requirements: str) -> Evidence:
        """Does this jax run the programs that known-bad releases get wrong?"""
        return _unless(self._probe(requirements, "regressions.py")["error"])

    def finds_cudnn(self, major: int, *requirements: str) -> Evidence:
        """Does the plugin load the cuDNN that is installed beside it?"""
        result = self._probe(requirements, "plugin_libraries.py", str(major), "cudnn")
        if result["error"]:
            return _unless(result["error"])
        if any(name.startswith("libcudnn.so") for name in result["loaded"]):
            return Evidence(State.WORKS)
        return Evidence(State.FAILS, "the plugin loads no libcudnn")

    def serves_gpu(self, jax: str, major: int, capability: str) -> Evidence:
        """Does this jax compile a kernel for a GPU, and does its plugin hold precompiled kernels for it?"""
        result = self._probe([f"jax[cuda{major}]=={jax}"], "compile_kernel.py", capability, kernels_of=major)
        if not compiled(result):
            return _unless(result["error"])
        evidence = code_evidence(result["kernels"], capability)
        return evidence._replace(detail=f"it compiles a kernel, and its plugin has {evidence.detail}")

    def _probe(
        self, requirements: Sequence[str], probe: str, *arguments: str, kernels_of: int | None = None
    ) -> dict[str, Any]:
        """Install the requirements into an empty environment, and run a probe there."""

        def measure() -> dict[str, Any]:
            with scratch(self.shared) as folder:
                python = new_environment(folder, sys.executable)
                uv(self.shared, "pip", "install", "--python", python, "--no-build", *requirements)
                # The machine's own ptxas and libraries must not stand in for those under test.
                env = without("CUDA_ROOT", "CUDA_DIR", "XLA_FLAGS", "LD_LIBRARY_PATH", "JAX_PLATFORMS")
                env.update(PATH=str(python.parent), JAX_SKIP_CUDA_CONSTRAINTS_CHECK="1")
                result = probe_result(attempt(python, "-I", PROBES / probe, *arguments, env=env))
                if kernels_of:
                    result["kernels"] = gpu_code.of_plugin(python, kernels_of)
                return result

        key = " ".join([probe, *arguments, *requirements])
        sources = [PROBES / probe, pathlib.Path(__file__)]
        return dict(remembered_until_changed(self.work, "probes", key, sources, measure))


def compiled(result: Mapping[str, Any]) -> bool:
    """Whether probes/compile_kernel.py got its kernel. jax 0.8.2 and 0.8.3 then look for the absent GPU's memory."""
    return not result["error"] or "Could not find memory addressable" in result["error"]
