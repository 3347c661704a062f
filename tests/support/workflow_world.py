"""A small index, pages of +cuda wheels on disk and an empty environment, for running workflows in this process.

A test module imports the `world` fixture. The index is a folder, JAX's own legacy page is a local file, and no pip runs.
"""

import hashlib

import pytest
import wheels
from planning import box, kit

from jaxfix.index import legacy
from jaxfix.index.web import Web
from jaxfix.model.environment import Dist, Environment, Layout
from jaxfix.model.options import PipOptions, Sources
from jaxfix.model.platforms import Platform
from jaxfix.model.progress import Progress
from jaxfix.model.request import Request
from jaxfix.planner import planning as planner
from jaxfix.request.entries import parse_entry
from jaxfix.system import process
from jaxfix.system.scratch import Scratch
from jaxfix.workflows.task import Services, Task

CUDA_11 = box("520.61.05", "8.0", toolkits=(kit("11.8", "8.9.7"),))
CUDA_12 = box("550.54.14", "8.0", toolkits=(kit("12.4", "8.9.7"),))
NO_GPU = box()
TAGGED = "0.4.25+cuda11.cudnn86"
_MAX_ROUNDS = 12


def _releases():
    for version, major in [("0.4.25", 11), ("0.4.26", 12)]:
        yield "jax", version, "numpy", "opt-einsum"
        yield "jaxlib", version, "numpy"
        yield f"jax-cuda{major}-plugin", version, f"jax-cuda{major}-pjrt=={version}"
        yield f"jax-cuda{major}-pjrt", version
    yield from (("numpy", version) for version in ("1.25.2", "1.26.4"))
    yield from (("opt-einsum", version) for version in ("3.3.0", "3.4.0"))
    yield "scipy", "1.12.0"
    yield "ml-dtypes", "0.3.2"


class World(Progress):
    def __init__(self, root, scratch):
        self.root, self.site = root, root / "env/site"
        self.services = Services(scratch, self)
        self.notes = []
        self.pages_read = []  # by file name, less .html
        self._rounds = 0
        for release in _releases():
            self.publish(*release)

    def publish(self, name, version, *requires):
        wheels.build(self.root / "index" / name, name, version, requires)
        self._list(name)

    def withdraw(self, name, version):
        next((self.root / "index" / name).glob(f"*-{version}-*.whl")).unlink()
        self._list(name)

    def _list(self, name):
        folder = self.root / "index" / name
        hashes = {wheel.name: hashlib.sha256(wheel.read_bytes()).hexdigest() for wheel in folder.glob("*.whl")}
        links = (f'<a href="{(folder / file).as_uri()}#sha256={value}">{file}</a>' for file, value in hashes.items())
        (folder / "index.html").write_text(f"<html><body>{''.join(links)}</body></html>")

    def note(self, text):
        self.notes.append(text)

    @property
    def topics(self):
        return [note.topic for note in self.notes if not isinstance(note, str)]

    def page(self, name, *versions, tag="py3-none-any", requires=("numpy",)):
        """A page that links to these jaxlibs. The one named "default" stands for JAX's own."""
        built = [wheels.build(self.root / "bucket", "jaxlib", version, requires, tag=tag) for version in versions]
        path = self.root / f"{name}.html"
        path.write_text("".join(f'<a href="{wheel.as_uri()}">wheel</a>' for wheel in built))
        return path.as_uri()

    def folder(self, *versions, stack=False):
        """A folder for -f that holds these jaxlibs and, with `stack`, the rest of what jax 0.4.25 needs."""
        folder = self.root / "links"
        for version in versions:
            wheels.build(folder, "jaxlib", version, ["numpy"])
        if stack:
            wheels.build(folder, "jax", "0.4.25", ["numpy"])
            wheels.build(folder, "numpy", "1.26.4")
        return (str(folder),)

    def task(self, *requirements, machine=CUDA_11, python=11, fetching=False, **sources):
        """A requirement that begins with "-c " is a constraint. The other keywords are those of `Sources`."""
        sources = Sources((self.root / "index").as_uri(), **sources)
        entries = tuple(
            parse_entry(text.replace("-c ", ""))._replace(constraint=text.startswith("-c ")) for text in requirements
        )
        site = str(self.site)
        environment = Environment(
            Platform((3, python, 9)),
            {"pip": Dist("pip", "25.0")},
            executable="python",
            prefix=str(self.site.parent),
            layout=Layout(site, site, str(self.root / "env/bin"), str(self.site.parent)),
            virtual=True,
            search_path=(site,),
        )
        self._rounds = 0
        return Task(Request(entries), PipOptions(sources), (machine,), environment, fetching=fetching)

    def count_a_round(self):
        self._rounds += 1
        if self._rounds > _MAX_ROUNDS:
            pytest.fail("The planning does not end.")


@pytest.fixture(name="world")
def world_fixture(tmp_path, monkeypatch):
    real_plan, real_get = planner.plan, Web.get

    def plan(*arguments):
        world.count_a_round()
        return real_plan(*arguments)

    def get(web, url, *arguments, **options):
        assert url.startswith("file:")
        if url.endswith(".html"):
            world.pages_read.append(url.rpartition("/")[2][: -len(".html")])
        return real_get(web, url, *arguments, **options)

    monkeypatch.setattr(legacy, "PAGE", (tmp_path / "default.html").as_uri())
    monkeypatch.setattr(planner, "plan", plan)
    monkeypatch.setattr(Web, "get", get)
    monkeypatch.setattr(process, "run", lambda command, **_: pytest.fail(f"{command} was run."))
    with Scratch() as scratch:
        world = World(tmp_path, scratch)
        yield world
