"""Decide what to build for: the CPU or a GPU, and with which facts."""

from __future__ import annotations

from jaxfix.base.text import listed, numbers
from jaxfix.model.errors import BadInput, Refusal
from jaxfix.model.machine import Driver, Gpu, GpuState, Machine
from jaxfix.model.platforms import ASSUMED_GLIBC, Platform
from jaxfix.planner import extras
from jaxfix.planner.needs import Demands
from jaxfix.planner.records import USER, Inputs, Target
from jaxfix.request.model import Request
from jaxfix.rules import gpus
from jaxfix.rules.causes import CAUSES

DEAD_DRIVER = {
    GpuState.NO_DRIVER: "driver-not-ready",
    GpuState.NOT_READY: "driver-not-ready",
    GpuState.STUB: "system-libs-shadow-pip",
    GpuState.MISMATCH: "driver-library-mismatch",
    GpuState.NOT_EXPOSED: "gpu-not-exposed",
}
_DECLARE = "declare the target with --cuda 12 (and --gpu NAME) or --machine FILE; for the CPU build, add --cpu."
NO_GPU_NOTICE = (
    "No NVIDIA GPU was found, so this is the CPU build of JAX.\n"
    "For a GPU that is not visible from here (an image build, a cluster), add --cuda 12 or --cuda 13."
)


def platform_of(inputs: Inputs) -> Platform:
    """The platform that every machine can run."""
    kinds = {f"{machine.os} {machine.arch}" for machine in inputs.machines}
    if len(kinds) > 1:
        raise Refusal(
            "wheel-not-resolvable",
            f"No one set of wheels serves both {listed(sorted(kinds))}.",
            "Make an environment for each kind of machine.",
        )
    first, own = inputs.machines[0], inputs.environment.platform
    glibc = [() if m.musl else numbers(m.glibc or "")[:2] or ASSUMED_GLIBC for m in inputs.machines]
    if inputs.environment.executable and first.os == own.os:
        # The wheels must install here too, and this interpreter may be emulated or 32-bit.
        return own._replace(glibc=min(*glibc, own.glibc), macos=numbers(first.macos or "")[:2] or own.macos)
    macos = numbers(first.macos or "")[:2] or own.macos
    return own._replace(os=first.os, arch=first.arch, glibc=min(glibc), macos=macos)


def declared(machine: Machine, request: Request) -> Machine:
    """A machine with the user's facts laid over it. A driver that does not work says nothing about the target."""
    if not machine.gpu_in_sight:
        machine = machine._replace(driver=None, gpus=())
    if request.driver:
        machine = machine._replace(driver=Driver(request.driver), tegra=None)
    if request.gpus:
        machine = machine._replace(gpus=tuple(Gpu(None, capability) for capability in request.gpus))
    return machine


def decide(inputs: Inputs, platform: Platform, demands: Demands) -> Target:
    request = inputs.request
    own = extras.read(need for need in demands.needs if need.kind == USER)
    theirs = extras.read(need for need in demands.needs if need.kind != USER)
    target = Target(platform, gpu=False, warnings=own.warnings)
    if any(machine.avx is False for machine in inputs.machines) and platform.arch == "x86_64":
        target = _refuse(request, target, "cpu-no-avx", "This CPU lacks AVX, which every jaxlib wheel needs.")
    if request.cpu or (not request.declares_gpu and not own.gpu and (own.cpu or own.vendor)):
        if own.gpu or theirs.gpu:
            target = _warn(target, "A CUDA build of JAX is among the requirements, but the CPU build was asked for.")
        why = "Another vendor's plugin was asked for, so no CUDA build is." if own.vendor else None
        return target._replace(reasons=(why or "The CPU build was asked for.",))
    if len(own.majors) > 1 and not request.cuda:
        raise BadInput(
            f"The requirements name CUDA {listed(map(str, sorted(own.majors)))}, but an environment can hold one.",
            "Remove one, or choose with --cuda.",
            "dual-cuda-plugins",
        )
    if request.cuda and own.majors - {request.cuda}:
        target = _warn(target, f"--cuda {request.cuda} overrides the CUDA major in the requirements.")
    target = target._replace(
        major=request.cuda or min(own.majors, default=None), libs=request.libs or own.libs or theirs.libs
    )
    asked = request.declares_gpu or own.gpu or theirs.gpu
    in_sight = [machine for machine in inputs.machines if machine.gpu_in_sight]
    if platform.os != "linux":
        return _off_linux(inputs, target, asked or any(machine.gpus for machine in inputs.machines))
    if not asked and not in_sight:
        target = _nothing_in_sight(inputs, target)
        if not target.gpu:
            return target
    machines = tuple(declared(machine, request) for machine in in_sight or inputs.machines)
    return _check_machines(request, target._replace(gpu=True, machines=machines))


def _warn(target: Target, warning: str) -> Target:
    return target._replace(warnings=(*target.warnings, warning))


def _refuse(request: Request, target: Target, cause: str, message: str, remedy: str | None = None) -> Target:
    if cause not in request.allow:
        raise Refusal(cause, message, remedy or CAUSES[cause].remedy)
    return _warn(target, f"{message} Going ahead, as --allow {cause} asks.")


def _off_linux(inputs: Inputs, target: Target, wants_gpu: bool) -> Target:
    if not wants_gpu:
        return target._replace(notice="JAX has CUDA builds for Linux only (see --cuda), so this is the CPU build.")
    if target.platform.os == "windows":
        remedy = "Run jaxfix inside WSL2 (`wsl --install`) to use the GPU, or add --cpu for the CPU build."
        return _refuse(inputs.request, target, "native-windows", "JAX has no CUDA build for native Windows.", remedy)
    remedy = "Add --cpu for the CPU build. For a Linux target, use `jaxfix requirements --cuda 12`."
    return _refuse(inputs.request, target, "macos", "JAX has no CUDA build for macOS.", remedy)


def _nothing_in_sight(inputs: Inputs, target: Target) -> Target:
    machine = inputs.machines[0]
    installed = inputs.environment.cuda_majors
    if installed:
        reason = "No GPU is in sight, so the installed CUDA build keeps its kind; --cpu would replace it."
        return target._replace(gpu=True, major=installed[0] if len(installed) == 1 else None, reasons=(reason,))
    if numbers(machine.base_image_cuda or ""):
        reason = f"No GPU is in sight, but this is a CUDA {machine.base_image_cuda} base image."
        return target._replace(gpu=True, major=numbers(machine.base_image_cuda or "")[0], reasons=(reason,))
    if machine.gpu_state in DEAD_DRIVER:
        cause = DEAD_DRIVER[machine.gpu_state]
        message = f"This machine has NVIDIA hardware that cannot be used. {machine.gpu_problem or ''}".strip()
        remedy = f"{CAUSES[cause].remedy} To install before that, {_DECLARE}"
        return _refuse(inputs.request, target, cause, message, remedy)._replace(gpu=True)
    if machine.tegra:
        return target._replace(gpu=True)
    if machine.login_node:
        message = "This looks like a cluster's login node: it has a job scheduler and no GPU."
        remedy = f"Run `jaxfix detect --json > node.json` on a GPU node, then {_DECLARE}"
        target = _refuse(inputs.request, target, "gpu-not-exposed", message, remedy)
    if machine.other_accelerator:
        kind = machine.other_accelerator
        target = _warn(
            target, f"This machine has a {kind.upper()} device; `jaxfix install 'jax[{kind}]'` would use it."
        )
    return target._replace(notice=NO_GPU_NOTICE)


def unserved_jetson(machine: Machine) -> bool:
    before_thor = machine.tegra is not None and numbers(machine.tegra) < (38,)
    return before_thor or any(gpu.compute_capability in gpus.UNSERVED_JETSONS for gpu in machine.gpus_in_use)


def _check_machines(request: Request, target: Target) -> Target:
    for machine in target.machines:
        if unserved_jetson(machine):
            message = "JAX's ARM wheels hold no code for this Jetson's GPU."
            remedy = "Use a JAX built for JetPack (a vendor container or a source build), or add --cpu."
            target = _refuse(request, target, "aarch64-wheel-gap", message, remedy)
        if machine.gpu_state == GpuState.HIDDEN:
            target = _warn(target, "CUDA_VISIBLE_DEVICES hides every GPU; the plan is for the hidden ones.")
    for capability in target.capabilities:
        if gpus.generation(capability).family == "unknown":
            target = _warn(
                target, f"A GPU of capability {capability} is newer than jaxfix's rules; trying the newest jax."
            )
    return target
