"""Build the stacks, machines and demands that the compatibility checks take, with no index."""

from types import SimpleNamespace

from jaxfix.base.text import numbers, public
from jaxfix.compat import demands
from jaxfix.model.backend import CPU_BACKEND, Accelerator, Backend
from jaxfix.model.environment import Dist
from jaxfix.model.machine import Driver, Gpu, Machine
from jaxfix.model.platforms import Platform
from jaxfix.model.request import Entry
from jaxfix.model.stack import Libs
from jaxfix.rules import builds

MARKERS = Platform((3, 12, 0)).markers()


def stack(jaxlib, major=None, libs=Libs.PIP, plugin_requires=()):
    """A tagged jaxlib, a plain one with the plugin of a CUDA major, or a plain one for the CPU."""
    plugin = ()
    if major:
        plugin = (Dist(f"jax-cuda{major}-plugin", jaxlib, plugin_requires), Dist(f"jax-cuda{major}-pjrt", jaxlib))
    major = major or builds.tag_major(jaxlib)
    return SimpleNamespace(
        jax=Dist("jax", public(jaxlib)),
        jaxlib=Dist("jaxlib", jaxlib),
        plugin=plugin,
        backend=Backend(Accelerator.CUDA, major) if major else CPU_BACKEND,
        build=major and builds.build_for(jaxlib, major),
        libs=major and libs,
    )


def built(jaxlib, major=12):
    """A build and its jaxlib's numbers, as most checks take them."""
    return builds.build_for(jaxlib, builds.tag_major(jaxlib) or major), numbers(jaxlib)


def machine(driver=None, *gpus, **facts):
    if isinstance(driver, str):
        driver = Driver(driver)
    return Machine(driver=driver, gpus=tuple(Gpu(None, capability) for capability in gpus), **facts)


def dist(name, version="1", *requires):
    return Dist(name, version, requires)


def demands_of(*installed, asked=(), constraints=(), **more):
    entries = [*map(Entry.of, asked), *(Entry.of(text, constraint=True) for text in constraints)]
    return demands.collect({each.name: each for each in installed}, MARKERS, entries, **more)


def topics(objections):
    return [objection.why.topic for objection in objections]


def facts(objection):
    return dict(objection.why.facts)
