"""The ROCm builds of one jax and jaxlib, and the planner's objections to them."""

from __future__ import annotations

from typing import Iterator

from jaxfix.backends.rocm.limits import CAUSE, PluginLimits, targets_of
from jaxfix.backends.vendor import Pairing
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.option import Option
from jaxfix.compat import extras
from jaxfix.compat.demands import declared_by
from jaxfix.model import names
from jaxfix.model.accelerators import Rocm
from jaxfix.model.backend import Accelerator
from jaxfix.model.needs import Need, Objection
from jaxfix.model.plan import Target
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.stack import Libs
from jaxfix.rules import rocm


def of(pairing: Pairing, target: Target, finder: ReleaseFinder) -> list[Option]:
    forms = []
    for backend, halves in pairing.plugins:
        assert pairing.plain
        forms.append(Option(pairing.jax, pairing.plain, backend, plugin=halves))
    for jaxlib in pairing.jaxlibs:
        inside = names.backend_of(jaxlib.name, jaxlib.version)
        if inside and inside.accelerator is Accelerator.ROCM and not forms:
            forms.append(Option(pairing.jax, jaxlib, inside))
    found = [
        form._replace(libs=libs)
        for form in forms
        if target.major in (None, form.backend.major)
        for libs in _sources(form, target, finder)
    ]
    # jax[rocm] itself means the older major.
    return sorted(found, key=lambda option: (option.libs is Libs.PIP, option.backend.major))


def _sources(form: Option, target: Target, finder: ReleaseFinder) -> list[Libs]:
    if target.libs:
        return [target.libs]
    if _finds_pips_rocm(form, finder):  # it looks in pip's folders first
        return [Libs.PIP]
    with_pips = form._replace(libs=Libs.PIP)
    if rocm_from_pip(with_pips, target, finder) and not _not_on_offer(with_pips, target, finder):
        return [Libs.LOCAL, Libs.PIP]
    return [Libs.LOCAL]


def _finds_pips_rocm(option: Option, finder: ReleaseFinder) -> bool:
    """Whether pip has installed a ROCm already, and the plugin looks there."""
    limits = PluginLimits.of(option)
    return limits is not None and limits.build.looks_in_wheels and rocm.CORE_PACKAGE in finder.installed


def rocm_from_pip(option: Option, target: Target, finder: ReleaseFinder) -> list[Need]:
    """What the plugin's extras ask for."""
    if option.libs is not Libs.PIP or not option.plugin:
        return []
    lines = [line for line in option.plugin[0].requires if names.required_name(line) == rocm.METAPACKAGE]
    devices = [f"device-{gfx}" for gfx in targets_of(target.machines)]
    if not devices or not all(extras.brings_anything(lines, device) for device in devices):
        devices = ["device-all"]
    return declared_by(option.plugin[0], lines, finder.markers, ["with-rocm", *devices])


def _not_on_offer(option: Option, target: Target, finder: ReleaseFinder) -> str | None:
    """The first requirement that no release meets, in a version that the other packages can live with."""
    theirs = {need.spec for need in finder.demands.on(rocm.METAPACKAGE)}
    for need in rocm_from_pip(option, target, finder):
        if not finder.admitted(rocm.METAPACKAGE, frozenset({need.spec, *theirs})):
            return f"{need.name}[{','.join(need.extras)}]{need.spec}"
    return None


def objections(option: Option, target: Target, finder: ReleaseFinder) -> Iterator[Objection]:
    limits = PluginLimits.of(option)
    if limits is None:
        return
    is_installed = finder.is_installed(option.plugin[0])
    for objection in (*limits.to_gpus(targets_of(target.machines)), *_to_libraries(limits, option, target, finder)):
        if _yields(objection, limits, target, is_installed):
            objection = objection._replace(hard=False)
        yield objection


def _to_libraries(limits: PluginLimits, option: Option, target: Target, finder: ReleaseFinder) -> Iterator[Objection]:
    if option.libs is Libs.LOCAL:
        for machine in target.machines:
            yield from limits.to_machine(machine.amd)
    elif rocm_from_pip(option, target, finder):
        lacking = _not_on_offer(option, target, finder)
        if lacking:
            why = remark(Topic.ROCM_NOT_ON_OFFER, plugin=limits.title, requirement=lacking)
            yield Objection(CAUSE, why, waivable=False)
    elif _finds_pips_rocm(option, finder):
        yield from limits.to_rocm(Rocm(version=finder.installed[rocm.CORE_PACKAGE].version))
    else:
        yield Objection(CAUSE, remark(Topic.NO_ROCM_FROM_PIP, plugin=limits.title), waivable=False, effort=1)


def _yields(objection: Objection, limits: PluginLimits, target: Target, is_installed: bool) -> bool:
    """A module or a variable may bring ROCm within reach, and a guess is no reason to replace what the user has."""
    topic = objection.why.topic
    if is_installed:
        return topic in (Topic.NO_ROCM, Topic.ROCM_OFF_PATH) or (objection.waivable and not limits.is_audited)
    return topic is Topic.ROCM_OFF_PATH and not target.optional
