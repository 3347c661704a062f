"""How machines, plans and results read."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable, Iterator, Sequence

from jaxfix.base.text import listed, size
from jaxfix.commands.console import Console
from jaxfix.model.environment import Environment
from jaxfix.model.findings import Finding, Severity
from jaxfix.model.machine import GpuState, Machine, Toolkit
from jaxfix.planner.records import KEEP, REINSTALL, Plan

if TYPE_CHECKING:
    from jaxfix.install.gather import Gathered
    from jaxfix.verify.records import Verification


def gpus_text(machine: Machine) -> str:
    kinds = [
        f"{gpu.name} ({gpu.compute_capability or 'capability unknown'})"
        if gpu.name
        else f"capability {gpu.compute_capability}"
        for gpu in machine.gpus_in_use
    ]
    return listed(f"{kinds.count(kind)} x {kind}" if kinds.count(kind) > 1 else kind for kind in kinds)


def driver_text(machine: Machine) -> str:
    driver = machine.driver
    if not driver or not (driver.version or driver.cuda):
        return "driver unknown"
    return f"driver {driver.version or 'of unknown version'}" + f" (up to CUDA {driver.cuda})" * bool(driver.cuda)


def hardware_text(machine: Machine) -> str:
    if machine.gpu_state == GpuState.NO_GPU and not machine.gpus and not machine.driver:
        return "no NVIDIA GPU"
    return f"{gpus_text(machine) or 'GPU unknown'}, {driver_text(machine)}"


def toolkit_text(kit: Toolkit) -> str:
    lacks = [*kit.missing, *["cuDNN"] * (not kit.cudnn)]
    state = "complete" if kit.complete else f"lacks {listed(lacks)}" if 0 < len(lacks) < 4 else "incomplete"
    return f"CUDA {kit.cuda or '?'}{f' with cuDNN {kit.cudnn}' * bool(kit.cudnn)} at {kit.root} ({state})"


def target_text(plan: Plan) -> str:
    hardware = [f"{gpus_text(m) or 'any GPU'}, {driver_text(m)}" for m in plan.target.machines]
    return "; ".join([str(plan.target.platform), *dict.fromkeys(hardware)])


def headline(plan: Plan) -> str:
    if plan.backend == "cpu":
        return f"jax {plan.pins.get('jax', '')} for the CPU"
    source = "pip's libraries" if plan.libs == "pip" else "the local toolkit"
    return f"jax {plan.pins.get('jax', '')} on CUDA {(plan.backend or '')[4:]}, with {source}"


def plan(console: Console, gathered: Gathered, environment: Environment, machines: Sequence[Machine]) -> None:
    chosen = gathered.plan
    if chosen.backend:
        console.say("Found", "bold")
        console.say(f"  {chosen.target.platform}" + f", at {environment.prefix}" * bool(environment.executable))
        for machine in chosen.target.machines or machines:
            unknown = chosen.target.gpu and not machine.gpus
            console.say(f"  {f'GPU unknown, {driver_text(machine)}' if unknown else hardware_text(machine)}")
            for kit in machine.toolkits if chosen.target.gpu else ():
                console.say(f"  {toolkit_text(kit)}")
    console.say(f"Plan: {headline(chosen) if chosen.backend else 'JAX is not involved'}", "bold")
    for label, items in _actions(gathered, environment):
        if items:
            console.say(f"  {label}: {', '.join(items)}")
    if chosen.changes:
        unsized = [pin.name for pin in chosen.changes if not (pin.files and pin.files[0].size)]
        known = size(chosen.download_bytes) if chosen.download_bytes else ""
        extra = listed([*unsized[:1], *["others"] * bool(gathered.others or unsized[1:])])
        console.say(f"  download: {', plus '.join(filter(None, (known, extra and f'{extra} (size unknown)')))}")
    if chosen.reasons:
        console.say("Why", "bold")
    for reason in chosen.reasons:
        console.say(f"  - {reason}")
    for warning in chosen.warnings:
        console.warn(warning)


def _actions(gathered: Gathered, environment: Environment) -> Iterator[tuple[str, list[str]]]:
    chosen = gathered.plan
    coming = [(pin.name, pin.version, pin.previous) for pin in chosen.changes if pin.action != REINSTALL]
    for item in gathered.others:
        there = environment.dists.get(item.dist.name)
        coming.append((item.dist.name, item.dist.version, there.version if there else None))
    yield "install", [f"{name} {version}" for name, version, previous in coming if not previous]
    yield "replace", [f"{name} {previous} -> {version}" for name, version, previous in coming if previous]
    yield "reinstall", [f"{pin.name} {pin.version}" for pin in chosen.changes if pin.action == REINSTALL]
    yield "remove", [str(environment.dists[name]) for name in chosen.remove]
    kept = [f"{pin.name} {pin.version}" for pin in chosen.packages if pin.action == KEEP and pin.previous]
    yield "keep", kept if len(kept) < 8 else [*kept[:4], f"{len(kept) - 4} more"]


def plan_json(gathered: Gathered, notes: Iterable[str]) -> dict[str, object]:
    chosen = gathered.plan
    notice = [" ".join(chosen.target.notice.split())] if chosen.target.notice else []
    others = {pin.name: pin.version for pin in chosen.packages if pin.name not in chosen.pins}
    return {
        "backend": chosen.backend,
        "libs": chosen.libs,
        "pins": chosen.pins,
        "others": {**others, **{item.dist.name: item.dist.version for item in gathered.others}},
        "install": [*(pin.name for pin in chosen.changes), *(item.dist.name for item in gathered.others)],
        "remove": list(chosen.remove),
        "download_bytes": chosen.download_bytes,
        "reasons": list(chosen.reasons),
        "warnings": [*notes, *chosen.warnings, *notice],
    }


def notice(console: Console, chosen: Plan) -> None:
    if chosen.target.notice:
        console.insist(chosen.target.notice, "yellow")


def verification(console: Console, result: Verification) -> None:
    passed = [check for check in result.checks if check.passed]
    if result.remembered:
        console.say(f"Passed at level {result.level} before, with the same files, driver and variables.", "green")
    else:
        console.say(f"  ok: {', '.join(check.name for check in passed) or 'nothing'}")
        for check in result.checks:
            if not check.passed:
                console.insist(f"  FAILED {check.name}: {check.detail}")
            elif check.detail:
                console.detail(f"{check.name}: {check.detail}")
        if result.passed:
            console.say(f"Passed at level {result.level}.", "green")
        else:
            console.insist(f"The smoke test failed at level {result.level}.", "red")
    if result.passed and result.unproven:
        console.say(result.unproven)
    findings(console, result.findings)


def findings(console: Console, found: Sequence[Finding]) -> None:
    for finding in found:
        colour = {Severity.FAULT: "red", Severity.WARNING: "yellow"}.get(finding.severity)
        console.insist("")
        console.insist(f"{finding.severity} ({finding.cause}): {finding.summary}", colour)
        console.insist(f"  Seen: {finding.evidence}")
        for symptom in finding.symptoms:
            console.insist(f"  Also: {symptom}")
        console.insist(f"  Fix:  {finding.remedy}")
