"""The CUDA builds of one jax and jaxlib, each with the sources of libraries that are worth weighing."""

from __future__ import annotations

from typing import Iterator

from jaxfix.backends.cuda import toolkits
from jaxfix.backends.vendor import Pairing
from jaxfix.base.text import numbers
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.option import Option
from jaxfix.compat import unaudited
from jaxfix.model import names
from jaxfix.model.backend import Accelerator, Backend
from jaxfix.model.environment import Environment
from jaxfix.model.needs import Origin
from jaxfix.model.plan import Target
from jaxfix.model.stack import Libs
from jaxfix.rules import builds


def of(pairing: Pairing, target: Target, finder: ReleaseFinder) -> list[Option]:
    found = []
    for form in (*_tagged_forms(pairing, finder), *_plugin_forms(pairing, finder)):
        assert form.build
        if target.major not in (None, form.build.major):
            continue
        for libs in _sources(form, pairing.keeping, target, finder):
            kit = None
            if libs is Libs.LOCAL:
                kit = toolkits.best(form.build, numbers(form.jaxlib.version), target.machines[0])
            found.append(form._replace(libs=libs, toolkit=kit))
    found.sort(key=_rank, reverse=True)
    if pairing.keeping:
        found.sort(key=lambda option: _changes_source(option, finder.inputs.environment))
    return found


def _tagged_forms(pairing: Pairing, finder: ReleaseFinder) -> Iterator[Option]:
    asked = (need for need in finder.demands.on_jax if need.origin is Origin.USER)
    if any(need.installs and names.plugin_major(need.name) for need in asked):
        return
    for jaxlib in pairing.jaxlibs:
        major = builds.tag_major(jaxlib.version)
        if major:
            yield Option(pairing.jax, jaxlib, Backend(Accelerator.CUDA, major), builds.build_for(jaxlib.version, major))


def _plugin_forms(pairing: Pairing, finder: ReleaseFinder) -> Iterator[Option]:
    for backend, halves in pairing.plugins:
        assert pairing.plain and backend.major
        build = unaudited.plugin_build(halves[0], backend.major, finder.markers)
        yield Option(pairing.jax, pairing.plain, backend, build, halves)


def _sources(form: Option, keeping: bool, target: Target, finder: ReleaseFinder) -> list[Libs]:
    if target.libs:
        return [target.libs]
    if numbers(form.jaxlib.version) < builds.FIRST_WITH_PIP_LIBRARIES:
        return [Libs.LOCAL, Libs.PIP] if target.persisted else [Libs.LOCAL]
    if _suits_local_libraries(form, keeping, target, finder):
        return [Libs.LOCAL, Libs.PIP]
    return [Libs.PIP]


def _suits_local_libraries(form: Option, keeping: bool, target: Target, finder: ReleaseFinder) -> bool:
    """Whether `--libs auto` may take the toolkit."""
    assert form.build
    build, environment = form.build, finder.inputs.environment
    # JAX looks in pip's folders first, so wheels that must stay would be used anyway.
    if any(tie.through_wheels and tie.major == build.major for tie in finder.demands.ties):
        return False
    if keeping and build.major in environment.cuda_majors and not environment.has_pip_libraries(build.major):
        return True  # it is what the installed build uses now
    return toolkits.effortless(build, numbers(form.jaxlib.version), target.machines)


def _rank(option: Option) -> tuple[object, ...]:
    """Higher is better."""
    assert option.build
    build = option.build
    is_tagged = not option.plugin
    usual_form = is_tagged == (numbers(option.jaxlib.version) <= builds.LAST_PREFERRING_LEGACY)
    return option.libs is Libs.LOCAL, build.major, usual_form, numbers(build.cudnn), numbers(build.built_cuda)


def _changes_source(option: Option, environment: Environment) -> bool:
    """Whether the installed build of this major gets its libraries from the other place."""
    assert option.build
    major = option.build.major
    return major in environment.cuda_majors and (option.libs is Libs.PIP) != environment.has_pip_libraries(major)
