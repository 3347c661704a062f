"""How machines and plans read, for people and as JSON."""

from __future__ import annotations

from typing import Iterator, Mapping, Sequence

from jaxfix.base.text import listed, size, some_of
from jaxfix.cli.console import Colour, Console
from jaxfix.index import routing
from jaxfix.model import libraries, moves, names
from jaxfix.model.backend import Accelerator
from jaxfix.model.environment import Environment
from jaxfix.model.machine import Gpu, GpuState, Machine, Toolkit
from jaxfix.model.plan import Action, Plan
from jaxfix.model.remarks import Remark
from jaxfix.model.stack import Libs
from jaxfix.rules import cuda
from jaxfix.wording.sentences import say
from jaxfix.workflows.task import Task

_MAX_LACKS_SHOWN = _MAX_SOURCES_SHOWN = 3
_MAX_INSTALLS_SHOWN, _INSTALLS_SHOWN_OF_MANY = 20, 14
_MAX_KEPT_SHOWN, _KEPT_SHOWN_OF_MANY = 7, 4


def _gpu_text(gpu: Gpu) -> str:
    if not gpu.name:
        return f"capability {gpu.compute_capability}"
    return f"{gpu.name} ({gpu.compute_capability or 'capability unknown'})"


def _counted(kinds: Sequence[str]) -> str:
    texts = []
    for kind in kinds:
        if kinds.count(kind) > 1:
            kind = f"{kinds.count(kind)} x {kind}"
        texts.append(kind)
    return listed(texts)


def _driver_text(machine: Machine) -> str:
    driver = machine.driver
    if not driver or not (driver.version or driver.cuda):
        return "driver unknown"
    text = f"driver {driver.version or 'of unknown version'}"
    if driver.cuda:
        return f"{text} (up to CUDA {driver.cuda})"
    return text


def _nvidia_text(machine: Machine, unknown: str) -> str:
    return f"{_counted(list(map(_gpu_text, machine.gpus_in_use))) or unknown}, {_driver_text(machine)}"


def _amd_text(machine: Machine, unknown: str) -> str:
    amd = machine.amd
    gpus = _counted([f"AMD {gpu.gfx or 'GPU of unknown kind'}" for gpu in amd.gpus_in_use]) or unknown
    if amd.rocm is None:
        return f"{gpus}, ROCm unknown"
    return f"{gpus}, {listed(each.title for each in amd.rocm) or 'no ROCm'}"


def _tpu_text(machine: Machine, _unknown: str) -> str:
    if machine.tpu is None:
        return "a TPU that is not here"
    kind = f"TPU {machine.tpu.generation or ''}".strip()
    if not machine.tpu.exposed:
        kind += " (not exposed to this container)"
    if machine.tpu.chips:
        return f"{machine.tpu.chips} x {kind}"
    return kind


_HARDWARE = {Accelerator.CUDA: _nvidia_text, Accelerator.ROCM: _amd_text, Accelerator.TPU: _tpu_text}


def hardware_text(machine: Machine, target: Accelerator = Accelerator.CPU, unknown: str = "GPU unknown") -> str:
    """The hardware of the target's kind. For the CPU, it is all that there is."""
    if target in _HARDWARE:
        return _HARDWARE[target](machine, unknown)
    has_nvidia = machine.gpu_state is not GpuState.NO_GPU or machine.gpus or machine.driver
    present = zip(_HARDWARE.values(), (has_nvidia, machine.amd.gpus, machine.tpu))
    return "; ".join(text(machine, unknown) for text, is_there in present if is_there) or "no NVIDIA GPU"


def toolkit_text(kit: Toolkit) -> str:
    text, lacks = f"CUDA {kit.cuda or '?'}", list(kit.missing)
    if kit.cudnn:
        text += f" with cuDNN {kit.cudnn}"
    else:
        lacks.append("cuDNN")
    state = "incomplete"
    if kit.complete:
        state = "complete"
    elif 0 < len(lacks) <= _MAX_LACKS_SHOWN:
        state = f"lacks {listed(lacks)}"
    return f"{text} at {kit.root} ({state})"


def target_text(plan: Plan) -> str:
    hardware = [hardware_text(machine, plan.target.accelerator, "any GPU") for machine in plan.target.machines]
    return "; ".join([str(plan.target.platform), *dict.fromkeys(hardware)])


def headline(plan: Plan) -> str:
    if plan.backend is None:
        return "JAX is not involved"
    jax = f"jax {plan.pins.get('jax', '')}"
    if plan.target.beside:
        return f"{jax} with {plan.target.beside}"
    if plan.libs is None:
        return f"{jax} for the {plan.backend.title}"
    if plan.libs is Libs.PIP:
        return f"{jax} on {plan.backend.title}, with pip's libraries"
    if plan.toolkit:
        return f"{jax} on {plan.backend.title}, with the local toolkit"
    return f"{jax} on {plan.backend.title}, with local libraries"


class PlanPrinter:
    """Shows each plan that a workflow tries, unless it has the same versions as the one before."""

    def __init__(self, console: Console, is_brief: bool = True) -> None:
        self._console, self._is_brief = console, is_brief
        self._shown: dict[str, str] | None = None

    def show(self, plan: Plan, task: Task) -> None:
        versions = plan.versions
        if versions == self._shown:
            return
        is_first, self._shown = self._shown is None, versions
        console = self._console
        if plan.backend and is_first:
            console.say("Found", Colour.BOLD)
            for line in _findings(plan, task):
                console.say(f"  {line}")
        console.say(f"Plan: {headline(plan)}", Colour.BOLD)
        actions = _actions(plan, task.destination)
        if self._is_brief and console.verbosity <= 0:
            actions["install"] = _briefly(actions["install"], plan)
            actions["keep"] = _briefly_kept(actions["keep"])
        action_lines(console, actions)
        if plan.changes:
            console.say(f"  download: {_download_text(plan)}")
        if plan.reasons:
            console.say("Why", Colour.BOLD)
        for reason in plan.reasons:
            console.say(f"  - {say(reason)}")
        for warning in plan.warnings:
            console.warn(warning)


def action_lines(console: Console, actions: Mapping[str, Sequence[str]]) -> None:
    for label, items in actions.items():
        if items:
            console.say(f"  {label}: {', '.join(items)}")


def kept_changes(console: Console, plan: Plan, before: Environment, why: Remark) -> None:
    """For an install that stays though it failed its test."""
    console.insist(f"\n{say(why)}")
    actions = _actions(plan, before)
    actions["install"] = _briefly(actions["install"], plan)
    for action, done in (("replace", "replaced"), ("remove", "removed"), ("install", "added")):
        if actions[action]:
            console.insist(f"  {done}: {', '.join(actions[action])}")


def _findings(plan: Plan, task: Task) -> Iterator[str]:
    target, environment = plan.target, task.destination
    if environment.is_real:
        yield f"{target.platform}, at {environment.location}"
    else:
        yield str(target.platform)
    for machine in target.machines or task.machines:
        yield hardware_text(machine, target.accelerator)
        if target.accelerator is Accelerator.CUDA:
            yield from map(toolkit_text, machine.toolkits)
    own = routing.settled(task.options.sources).routes.sources
    if own:
        yield f"sources of the project or of uv: {some_of([source.url for source in own], _MAX_SOURCES_SHOWN)}"


def _actions(plan: Plan, environment: Environment) -> dict[str, list[str]]:
    actions: dict[str, list[str]] = {"install": [], "replace": [], "reinstall": [], "remove": [], "keep": []}
    coming = [(pin.name, pin.version) for pin in plan.packages if pin.action is Action.INSTALL]
    for name, version in coming:
        if name in environment.dists:
            actions["replace"].append(f"{environment.dists[name]} -> {version}")
        else:
            actions["install"].append(f"{name} {version}")
    actions["reinstall"] = [f"{pin.name} {pin.version}" for pin in plan.packages if pin.action is Action.REINSTALL]
    actions["remove"] = [str(environment.dists[name]) for name in plan.remove]
    actions["keep"] = [str(pin) for pin in plan.packages if pin.action is Action.KEEP]
    return actions


def _briefly_kept(kept: list[str]) -> list[str]:
    if len(kept) <= _MAX_KEPT_SHOWN:
        return kept
    return [*kept[:_KEPT_SHOWN_OF_MANY], f"{len(kept) - _KEPT_SHOWN_OF_MANY} more"]


def _briefly(installs: Sequence[str], plan: Plan) -> list[str]:
    """Of a long list, jax, the packages that were named and then the other libraries. What is replaced is never cut."""
    if len(installs) <= _MAX_INSTALLS_SHOWN:
        return list(installs)
    notable = [name for name in plan.pins if names.is_jax(name) or names.is_libtpu(name)]
    notable += (pin.name for pin in plan.packages if pin.requested)
    notable += (pin.name for pin in plan.packages if libraries.depends_on_jax(pin.dist, plan.target.platform.markers()))
    notable += (name for name in plan.pins if name in names.NUMERIC or cuda.library_of(name) == "cudnn")
    by_name = {text.partition(" ")[0]: text for text in installs}
    shown = ([by_name[name] for name in dict.fromkeys(notable) if name in by_name] or installs)[
        :_INSTALLS_SHOWN_OF_MANY
    ]
    return [*shown, f"{len(installs) - len(shown)} more (-v lists them)"]


def _download_text(plan: Plan) -> str:
    unsized = [pin.name for pin in plan.changes if not pin.size and not pin.is_on_disk]
    unknown = unsized[:1]
    if len(unsized) > 1:
        unknown.append("others")
    parts = []
    if plan.download_bytes:
        parts.append(size(plan.download_bytes))
    if unknown:
        parts.append(f"{listed(unknown)} (size unknown)")
    return ", plus ".join(parts) or "nothing"


def plan_json(plan: Plan, notes: Sequence[str]) -> dict[str, object]:
    warnings = [*notes, *map(say, plan.warnings)]
    if plan.target.notice:
        warnings.append(" ".join(say(plan.target.notice).split()))
    pins = plan.pins
    return {
        "backend": plan.backend.name if plan.backend else None,
        "libs": plan.libs,
        "pins": pins,
        "relaxed": moves.as_json(plan.relaxed),
        "packages": plan.versions,
        "others": {pin.name: pin.version for pin in plan.changes if pin.name not in pins},
        "install": [pin.name for pin in plan.changes],
        "remove": list(plan.remove),
        "download_bytes": plan.download_bytes,
        "reasons": list(map(say, plan.reasons)),
        "warnings": list(dict.fromkeys(warnings)),
    }


def notice(console: Console, plan: Plan) -> None:
    if plan.target.notice:
        console.insist(say(plan.target.notice), Colour.YELLOW)
