"""What a uv project's lock says to a plan, and making the lock agree with the plan."""

from __future__ import annotations

import contextlib
import os
from typing import Iterator, Mapping

from jaxfix.base.text import listed
from jaxfix.export import toml
from jaxfix.model import libraries, names
from jaxfix.model.environment import Environment
from jaxfix.model.errors import Refusal
from jaxfix.model.plan import Action, Pin, Plan
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.request import Entry
from jaxfix.pip.failures import ToolFailed
from jaxfix.pip.uv_project import Uv
from jaxfix.request.formats.documents import Table, toml_at
from jaxfix.rules.causes import Cause
from jaxfix.rules.ecosystem import KNOWN_LIBRARIES


def as_constraints(uv: Uv, path: str, environment: Environment) -> tuple[Entry, ...]:
    """As with `uv add`, what is locked stays if it can."""
    locked: Mapping[str, str] = {}
    for everything in (False, True) if os.path.exists(path) else ():
        with contextlib.suppress(ToolFailed):  # it lacks a new member, or has extras that exclude each other
            locked = uv.locked(environment, everything)
    entries = (Entry.implying(f"{name}=={version}", remark(Topic.IS_LOCKED)) for name, version in locked.items())
    return tuple(entry._replace(constraint=True, preferred=True) for entry in entries)


def optional_libraries(uv: Uv, path: str, environment: Environment) -> tuple[Entry, ...]:
    """uv locks the libraries of every extra, group and member beside the same jax, so they have a say. This locks."""
    try:
        uv.lock(environment)
        optional = uv.locked(environment, everything=True).keys() - uv.locked(environment).keys()
    except ToolFailed:  # the plan's own lock reports any real fault
        return ()
    packages = toml_at(path).tables("package")
    users = sorted({each.text("name") for each in packages if each.text("name") in optional and _uses_jax(each)})
    entries = [Entry.implying(name, remark(Topic.IS_OPTIONAL))._replace(optional=True) for name in users]
    bounds = (line for package in packages for line in _bounds_of(package, environment))
    theirs = (line for line in bounds if names.required_name(line) in (*users, "jax", "jaxlib", *names.NUMERIC))
    return (*entries, *(Entry.of(line, constraint=True) for line in dict.fromkeys(theirs)))


def _uses_jax(package: Table) -> bool:
    name, needs = package.text("name"), [each.text("name") for each in package.tables("dependencies")]
    return not names.in_stack(name) and (name in KNOWN_LIBRARIES or "jax" in needs)


def _bounds_of(package: Table, environment: Environment) -> Iterator[str]:
    """The lock has the requirements of the project's own packages, and of no others."""
    metadata, groups = package.table("metadata"), package.table("metadata", "requires-dev")
    extras, markers = metadata.texts("provides-extras"), environment.platform.markers()
    for each in (*metadata.tables("requires-dist"), *(each for group in groups for each in groups.tables(group))):
        line = each.text("name") + each.text("specifier")
        if each.text("specifier") and names.active([f"{line}; {each.text('marker')}".rstrip("; ")], markers, extras):
            yield line


def lock_for(plan: Plan, uv: Uv, environment: Environment) -> Plan:
    """uv chooses all but JAX and its libraries. The result is the plan as it was locked."""
    uv.lock(environment)
    locked, marker = uv.locked(environment), toml.marker_for(environment.platform)
    ours = (pin for pin in plan.packages if names.in_stack(pin.name) or libraries.is_library(pin.dist))
    moving = [f"{pin.name}=={pin.version}; {marker}" for pin in ours if pin.name in locked and _differs(pin, locked)]
    if moving:
        uv.lock(environment, moving)
        locked = uv.locked(environment)
    _require_the_same_build(plan, locked)
    pins = (pin for pin in plan.packages if pin.place or pin.name in locked)
    return plan._replace(packages=tuple(_as_locked(pin, locked, environment) for pin in pins))


def _require_the_same_build(plan: Plan, locked: Mapping[str, str]) -> None:
    absent = [pin.name for pin in plan.packages if names.is_jax(pin.name) and not pin.place and _differs(pin, locked)]
    surplus = [name for name in locked if names.plugin_backend(name) and name not in plan.versions]
    if plan.backend and (absent or surplus):
        problem = f"bring {listed(surplus)}" if surplus else f"keep uv from locking the planned {listed(absent)}"
        raise Refusal(
            Cause.DUAL_CUDA_PLUGINS if surplus else Cause.VERSION_SKEW,
            f"The plan is for the {plan.backend.title} build, but the project's requirements {problem}.",
            "Take the line that asks for another build of JAX out of pyproject.toml.",
        )


def _differs(pin: Pin, locked: Mapping[str, str]) -> bool:
    return names.version(locked.get(pin.name, "")) != names.version(pin.version)


def _as_locked(pin: Pin, locked: Mapping[str, str], environment: Environment) -> Pin:
    if pin.place or not _differs(pin, locked):
        return pin
    installed, version = environment.dists.get(pin.name), locked[pin.name]
    action = Action.KEEP if installed and installed.version == version else Action.INSTALL
    return pin._replace(version=version, action=action, files=())
