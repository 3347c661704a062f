"""XLA compiles for the first GPU of a process, so each capability is tested in a process of its own."""

from __future__ import annotations

import os
from typing import NamedTuple, Sequence

from jaxfix.base.text import listed
from jaxfix.detection import evidence
from jaxfix.model.installation import Installation
from jaxfix.model.verification import Check
from jaxfix.verifier.child import ProbeRun


class Group(NamedTuple):
    """The visible GPUs of one capability."""

    capability: str
    name: str
    entries: tuple[str, ...]  # what CUDA_VISIBLE_DEVICES calls them

    @property
    def setting(self) -> str:
        return ",".join(self.entries)


def of(installation: Installation) -> list[Group]:
    """None at all where the GPUs are alike, or the user has chosen among them through JAX."""
    if len(set(installation.host.capabilities)) < 2 or "JAX_CUDA_VISIBLE_DEVICES" in os.environ:
        return []
    devices = evidence.as_programs_see(installation.host.driver_folder)
    typed = os.environ.get("CUDA_VISIBLE_DEVICES")
    entries = typed.split(",") if typed else list(map(str, range(len(devices))))
    groups: dict[str, Group] = {}
    for device, entry in zip(devices, entries):
        capability = device.capability or ""
        group = groups.get(capability, Group(capability, device.name or "GPU", ()))
        groups[capability] = group._replace(entries=(*group.entries, entry.strip()))
    return list(groups.values())


def wanted(groups: Sequence[Group], installation: Installation) -> list[Group]:
    """--gpu may leave out a display card, which the plan then need not serve."""
    return [group for group in groups if group.capability in installation.capabilities] or list(groups)


def merged(runs: Sequence[tuple[Group, ProbeRun]]) -> ProbeRun:
    """Each check once. It passes if it did in every group."""
    by_name: dict[str, Check] = {}
    sound = [group for group, run in runs if all(check.passed for check in run.checks)]
    way_out = "".join(f" (all passed with CUDA_VISIBLE_DEVICES={_shown(group)})" for group in sound[:1])
    for group, run in runs:
        for check in run.checks:
            earlier = by_name.get(check.name)
            if not check.passed:
                where = f"on {group.name} (capability {group.capability})"
                check = check._replace(detail=f"{where}: {check.detail}{way_out}")
            elif earlier and "devices" in earlier.facts:
                check = check._replace(facts={"devices": [*earlier.facts["devices"], *check.facts["devices"]]})
            if earlier is None or earlier.passed:
                by_name[check.name] = check
    return ProbeRun(list(by_name.values()), "".join(run.log for _, run in runs))


def advice(groups: Sequence[Group], tested: Sequence[Group]) -> str:
    choices = (f"CUDA_VISIBLE_DEVICES={_shown(group)} for {group.name}" for group in tested)
    text = f"These GPUs differ, and one program can use only one kind. Pick it with {listed(choices, 'or')}."
    others = [group.name for group in groups if group not in tested]
    if others:
        text += f" Nothing was tried on {listed(others)}."
    return text


def _shown(group: Group) -> str:
    """A UUID is a serial number, and reports get pasted."""
    return ",".join(entry if entry.isdecimal() else f"{entry[:8]}..." for entry in group.entries)
