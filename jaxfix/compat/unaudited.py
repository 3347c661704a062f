"""Read a release that came after the audit: what it declares holds, and what the rules do not cover is listed."""

from __future__ import annotations

from typing import Collection, Iterator, Mapping, Sequence

from jaxfix.base.text import Numbers, dotted, numbers
from jaxfix.model import names
from jaxfix.model.backend import Accelerator
from jaxfix.model.remarks import Topic, Wordable, remark
from jaxfix.model.stack import Package
from jaxfix.rules import builds, cuda, releases, rocm
from jaxfix.rules.builds import Build

_KNOWN_MAJORS = {Accelerator.CUDA: cuda.MIN_DRIVER.keys(), Accelerator.ROCM: rocm.PLUGIN_TAGS.keys()}


def plugin_build(plugin: Package, major: int, markers: Mapping[str, str]) -> Build:
    """The table's row for a CUDA plugin. Past the audit, the plugin's own floors for CUDA and cuDNN have the say."""
    build = builds.build_for(plugin.version, major)
    if builds.is_audited(plugin.version, major):
        return build
    floors = _library_floors(plugin, markers)
    cudnn, toolkit = floors.get("cudnn", ())[:3], floors.get("cudart", ())[:2]
    if cudnn > (*numbers(build.cudnn), 0)[:3]:
        build = build._replace(cudnn=dotted(cudnn))
    if toolkit > numbers(build.min_cuda):
        build = build._replace(min_cuda=dotted(toolkit))
    return build


def unknowns(
    packages: Sequence[Package],
    versions: Mapping[str, str],
    accelerators: Collection[Accelerator],
    markers: Mapping[str, str],
) -> tuple[Wordable, ...]:
    """What the unaudited ones among a jax, its jaxlib and its plugin bring that no audited release did.

    `versions` are those of the whole plan. A new major of CUDA or ROCm counts only if it is one of `accelerators`.
    """
    found: list[Wordable] = []
    for package in packages:
        major = names.plugin_major(package.name)
        if builds.is_audited(package.version, major):
            continue
        for name in map(names.required_name, package.requires):
            if _is_unknown(name, versions, accelerators):
                found.append(name)
        if package.name == "jax":
            found += _new_majors(versions)
        elif major and package.name == names.plugin_names(major)[0]:
            found += _of_cuda_plugin(package, major, markers)
    return tuple(dict.fromkeys(found))


def _is_unknown(name: str, versions: Mapping[str, str], accelerators: Collection[Accelerator]) -> bool:
    """An ordinary dependency needs no rule. A plugin or a GPU library does, since it must suit the machine."""
    backend = names.plugin_backend(name)
    if backend is None:
        return names.is_unknown_plugin(name) or (names.is_nvidia(name) and cuda.library_of(name) is None)
    if name in versions:  # its vendor warns of a new major that was chosen
        return False
    return backend.accelerator in accelerators and backend.major not in _KNOWN_MAJORS[backend.accelerator]


def _new_majors(versions: Mapping[str, str]) -> Iterator[str]:
    for name, audited in releases.AUDITED_MAJORS.items():
        major = numbers(versions.get(name, "0"))[0]
        if major > audited:
            yield f"{name} {major}"


def _of_cuda_plugin(plugin: Package, major: int, markers: Mapping[str, str]) -> Iterator[Wordable]:
    libraries = [names.normalise(wanted.name) for wanted in names.only_with(plugin.requires, markers, "with-cuda")]
    yield from (name for name in libraries if cuda.library_of(name) is None)
    if not libraries:
        yield remark(Topic.PLUGIN_WITHOUT_LIBRARIES)
    cudnn = plugin_build(plugin, major, markers).cudnn_major
    if cudnn > builds.build_for(plugin.version, major).cudnn_major:
        yield f"cuDNN {cudnn}"


def _library_floors(plugin: Package, markers: Mapping[str, str]) -> dict[str | None, Numbers]:
    return {
        cuda.library_of(names.normalise(wanted.name)): names.floor(str(wanted.specifier))
        for wanted in names.active(plugin.requires, markers, ["with-cuda"])
    }
