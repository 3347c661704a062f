"""Write what an install has proved as lines for a project of Poetry, PDM or pixi.

None of them has constraints, so the stack and the libraries become pinned dependencies.
"""

from __future__ import annotations

import re

from jaxfix.base.text import public
from jaxfix.environment.owners import Manager, Project
from jaxfix.export import toml
from jaxfix.model import libraries, names
from jaxfix.model.environment import Environment
from jaxfix.model.plan import Pin, Plan
from jaxfix.system.files import read_or_empty

_PIXIS_ARCHITECTURES = {"x86_64": "64"}


def render(plan: Plan, project: Project, before: Environment) -> str:
    markers = plan.target.platform.markers()
    pins = [pin for pin in plan.packages if not pin.place]
    pins = [
        pin for pin in pins if pin.requested or names.in_stack(pin.name) or libraries.depends_on_jax(pin.dist, markers)
    ]
    if project.manager is Manager.PIXI:
        return _for_pixi(pins, plan, "" if project.manifest.endswith("pixi.toml") else "tool.pixi.", before)
    if project.manager is Manager.POETRY and not re.search(r"(?m)^\[project\]", read_or_empty(project.manifest)):
        tables = ((pin, {**_table(pin), "markers": _marker(pin, plan)}) for pin in pins)
        return "\n".join(
            ["[tool.poetry.dependencies]", *(f"{pin.name} = {toml.value(table)}" for pin, table in tables)]
        )
    lines = (
        f"{pin.name}[{','.join(_extras(pin))}]=={pin.version}; {_marker(pin, plan)}".replace("[]", "") for pin in pins
    )
    return "\n".join(["[project]", *toml.array("dependencies", list(lines))])


def _for_pixi(pins: list[Pin], plan: Plan, parent: str, before: Environment) -> str:
    """What conda supplies is solved first, and binds the rest."""
    arch = plan.target.platform.arch
    target = f"{parent}target.linux-{_PIXIS_ARCHITECTURES.get(arch, arch)}."
    condas = [pin for pin in pins if pin.name in before.dists and before.dists[pin.name].conda]
    pins = [pin for pin in pins if pin not in condas]
    lines = [f"{pin.name.replace('-', '_')} = {toml.value(f'=={pin.version}')}" for pin in condas]
    if lines:
        lines.insert(0, f"[{parent}dependencies]")
    for prefix, is_of_the_gpu in ((parent, False), (target, True)):
        chosen = [f"{pin.name} = {toml.value(_table(pin))}" for pin in pins if _is_of_the_gpu(pin) is is_of_the_gpu]
        lines += [f"[{prefix}pypi-dependencies]", *chosen] if chosen else []
    return "\n".join(lines)


def _table(pin: Pin) -> dict[str, object]:
    return {"version": f"=={pin.version}", "extras": _extras(pin) or None}


def _extras(pin: Pin) -> tuple[str, ...]:
    """What those of the stack bring is pinned beside it."""
    return () if names.in_stack(pin.name) else pin.extras


def _is_of_the_gpu(pin: Pin) -> bool:
    is_everywhere = pin.name in ("jax", "jaxlib", *names.NUMERIC) and pin.version == public(pin.version)
    return names.in_stack(pin.name) and not is_everywhere


def _marker(pin: Pin, plan: Plan) -> str:
    """These tools lock for every Python that the project admits, and an older one may not have this release."""
    python = f"python_version >= '{plan.target.platform.markers()['python_version']}'"
    if _is_of_the_gpu(pin):
        return f"{python} and {toml.marker_for(plan.target.platform, with_python=False)}"
    return python
