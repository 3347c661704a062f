"""Call the planner on a few made-up releases, so that a test shows everything that its answer depends on."""

import pytest
from planning import box

from jaxfix.base.text import numbers
from jaxfix.candidates.inputs import Inputs
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.errors import Refusal
from jaxfix.model.machine import Machine
from jaxfix.model.needs import Patch, on_jax
from jaxfix.model.platforms import Platform
from jaxfix.model.releases import File, Files, Index, Place, Release
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.request import Entry, Request
from jaxfix.planner import planning as planner
from jaxfix.request.entries import parse_entry

NO_GPU = box()
DRIVER_470 = box("470.82", "8.0")  # runs CUDA 11
DRIVER_530 = box("530.30", "8.0")  # runs CUDA 12, with trouble reported after jax 0.4.33
DRIVER_575 = box("575.57", "8.0")  # runs CUDA 12
DRIVER_580 = box("580.65", "8.0")  # runs CUDA 13
_PLUGIN_LIBRARIES = {11: "nvidia-cublas-cu11", 12: "nvidia-cublas-cu12", 13: "nvidia-cublas", 14: "nvidia-cublas"}


def release(pin, *requires, tags="py3-none-any", **facts):
    """`pin` is a name and a version, and there is a wheel for each word of `tags`."""
    name, version = pin.split()
    files = (File(f"{name.replace('-', '_')}-{version}-{tag}.whl") for tag in tags.split())
    return Release(name, version, requires=requires, files=Files.of(*files))._replace(**facts)


def releases(name, *versions):
    return [release(f"{name} {version}") for version in versions]


def jax(version, *builds, needs=("numpy",), oldest_jaxlib=None, tags="py3-none-any", **facts):
    """A jax, its jaxlib and its CUDA builds: a major stands for a plugin, and a local tag for a tagged jaxlib."""
    if numbers(version) >= (0, 4, 30):
        needs = (f"jaxlib>={oldest_jaxlib or version},<={version}", *needs)
    made = [release(f"jax {version}", *needs, **facts), release(f"jaxlib {version}", tags=tags)]
    for build in builds:
        if isinstance(build, str):
            made.append(release(f"jaxlib {version}+{build}", tags=tags))
        else:
            library = f'{_PLUGIN_LIBRARIES[build]}; extra == "with-cuda"'
            made.append(release(f"jax-cuda{build}-plugin {version}", library))
            made.append(release(f"jax-cuda{build}-pjrt {version}"))
    return made


def folder(pin, *requires, extras=""):
    """A project's source, to be given as a requirement."""
    return _at_place(release(pin, *requires, tags=""), extras, {"dir_info": {}})


def wheel_file(pin, *requires, extras=""):
    return _at_place(release(pin, *requires), extras, {"archive_info": {}})


def _at_place(made, extras, origin):
    entry = Entry.of(f"{made.name}{extras}==={made.version}")._replace(text=f"./{made.name}{extras}", fixed=True)
    return made._replace(place=Place(entry, f"file:///{made.name}", origin))


def patch(pin, spec, hard=True):
    """What one release of a library needs of jax without saying so."""
    name, version = pin.split()
    why = remark(Topic.RULE_BROKEN, why=f"{pin} works only with jax{spec}")
    return Patch(name, version, version, on_jax(spec, why, hard))


def dist(pin, *requires, **facts):
    return Dist(*pin.split(), requires, **facts)


def as_installed(made, **facts):
    return [Dist(each.name, each.version, each.requires, **facts) for each in made]


_TOOLKIT = ("cuda-runtime", "cublas", "cuda-cupti", "cuda-nvcc", "cufft", "cusolver", "cusparse", "nvjitlink")
# On offer in every test, except for the projects of which the test lists releases of its own.
_USUAL = [
    *releases("numpy", "1.26.4", "2.3.0"),
    *(release(f"nvidia-{library}-cu11 11.11") for library in _TOOLKIT),
    *(release(f"nvidia-{library}-cu12 12.9") for library in _TOOLKIT),
    *releases("nvidia-cudnn-cu11", "8.6.0"),
    *releases("nvidia-cudnn-cu12", "8.9.7", "9.3.0", "9.10.2", "9.20.0"),
    *releases("nvidia-cudnn-cu13", "9.20.0"),
    *releases("nvidia-cudnn-cu14", "9.20.0"),
    *releases("nvidia-cublas", "13.1", "14.0"),
    *releases("nvidia-nccl-cu11", "2.21.5"),
    *releases("nvidia-nccl-cu12", "2.27.7"),
]


class _Online(Index):
    """What it does not list does not exist."""

    def is_complete(self, name):
        return True


def _entry(text):
    if isinstance(text, Release):
        return text.place.entry
    if text.startswith("-c "):
        return parse_entry(text[3:])._replace(constraint=True)
    return parse_entry(text)


def inputs(offered, *requirements, on=NO_GPU, python=12, installed=(), online=False, **settings):
    """A requirement that starts with "-c " is a constraint. `settings` are fields of Request, Environment or Inputs.

    Unless it is `online`, a project that is not offered is unknown, and a plan goes ahead without it.
    """

    def fields_of(record):
        return {name: settings.pop(name) for name in record._fields if name in settings}

    listed = {each.name for each in offered}
    index = (_Online if online else Index).of([*offered, *(each for each in _USUAL if each.name not in listed)])
    environment = Environment(Platform((3, python, 99)), {each.name: each for each in installed})
    request = Request(tuple(map(_entry, requirements)), **fields_of(Request))
    settings["places"] = {each.name: each for each in requirements if isinstance(each, Release)}
    if isinstance(on, Machine):
        on = [on]
    return Inputs(tuple(on), environment._replace(**fields_of(Environment)), request, index, **settings)


def plan(*arguments, always_jax=True, **settings):
    return planner.plan(inputs(*arguments, **settings), always_jax)


def refusal(*arguments, **settings):
    with pytest.raises(Refusal) as raised:
        plan(*arguments, **settings)
    return raised.value


def versions(chosen, *projects):
    """Those that the plan has for some projects, with None for one that it leaves out."""
    return tuple(map(chosen.versions.get, projects))


def changes(chosen):
    return [str(pin) for pin in chosen.changes]


def topics(remarks):
    return [each.topic for each in remarks]


def facts(remarks, topic):
    """The facts of each remark on one topic."""
    return [dict(each.facts) for each in remarks if each.topic is topic]
