"""A brief fault of the index is ridden out as pip would, and is never remembered as the truth."""

import os
import time

import pytest
import wheels
from harness import jaxfix
from test_install import INSTALLERS

from jaxfix.index import pages, store, web
from jaxfix.index.pages import Ending
from jaxfix.model.options import Sources
from jaxfix.model.progress import Progress


class Reader(Progress):
    """Reads an index in this process, and takes no real pauses."""

    def __init__(self, index):
        self.sources, self.notes, self.pauses = Sources(index.url, cert=os.environ["REQUESTS_CA_BUNDLE"]), [], []
        self.monotonic, self.time, self.sleep, self.note = (
            time.monotonic,
            time.time,
            self.pauses.append,
            self.notes.append,
        )

    def listing(self, **settings):
        self.notes.clear()
        sources = self.sources._replace(**settings)
        return store.current(sources, store.cached(sources), self)

    def versions(self, name="jaxlib", **settings):
        return [release.version for release in self.listing(**settings).releases.releases(name)]


@pytest.fixture
def reader(index, monkeypatch):
    monkeypatch.setattr(web, "time", Reader(index))
    # The real snapshot leads to fifty projects, each of them a request.
    known = store.snapshot()
    monkeypatch.setattr(store, "snapshot", lambda: type(known).of(known.releases("jaxlib")[:1]))
    return web.time


ALL = ["0.8.0", "0.5.3", "0.4.25"]
WHEEL = "/files/jaxlib-0.8.0"


@pytest.mark.parametrize(
    ("path", "mishaps", "pauses"),
    [
        ("/simple/jax/", [503, 500, 502, 520, 527], [0, 0.5, 1, 2, 4]),
        ("/simple/jaxlib/", [429], [3]),
        ("/simple/jaxlib/", ["drop"], [0]),
        ("/simple/jaxlib/", [403], []),
        ("/simple/jaxlib/", ["cut"], []),
        (WHEEL, [503, 503], [0, 0.5]),
    ],
)
def test_a_passing_fault_is_retried(index, reader, path, mishaps, pauses):
    index.mishaps[path] = list(mishaps)
    assert reader.versions() == ALL and reader.pauses == pauses and not reader.notes
    assert store.cached(reader.sources)


@pytest.mark.parametrize(
    ("path", "mishap", "html"),
    [("/simple/jax/", 503, False), ("/simple/jaxlib/", 403, False), ("/simple/jaxlib/", "cut", False),
     ("/simple/jaxlib/", "cut", True), (WHEEL, 503, False), (WHEEL, 403, False)],
)  # fmt: skip
def test_a_fault_that_outlasts_the_retries_is_warned_of_and_not_remembered(index, reader, path, mishap, html):
    index.html, index.mishaps[path] = html, [mishap] * 99
    assert reader.listing().may_be_stale and path in reader.notes[0] and not store.cached(reader.sources)
    index.mishaps.clear()
    assert reader.versions() == ALL and not reader.notes


def test_an_incomplete_read_leaves_the_cached_copy_as_it_was_and_fills_in_from_it(index, reader):
    reader.listing()
    wheels.jax(index.folder, "0.8.1")
    index.mishaps["/simple/jaxlib/"] = [403, 403]
    listing = store.reread(reader.sources, store.cached(reader.sources), reader).releases
    assert listing.get("jax", "0.8.1") and listing.get("jaxlib", "0.8.0")
    assert not store.cached(reader.sources).get("jax", "0.8.1")


@pytest.mark.parametrize("oddity", ["denies what it lacks", "holds a broken wheel", "closes no page"])
def test_a_lasting_oddity_is_believed_once_two_readings_agree(index, reader, monkeypatch, oddity):
    if oddity == "denies what it lacks":
        index.missing_status = 403
    elif oddity == "holds a broken wheel":
        (index.folder / "jaxlib-0.9.0-py3-none-any.whl").write_text("not a zip")
    else:
        monkeypatch.setattr(pages, "ending", lambda body: Ending.UNCLOSED)
    assert [reader.listing().may_be_stale for _ in range(2)] == [True, False] and not reader.notes
    index.requests.clear()
    assert reader.versions() == ALL and not index.requests


@pytest.mark.parametrize(("path", "mishap"), [("/simple/jaxlib/", 403), ("/simple/jaxlib/", "empty"), (WHEEL, 404)])
def test_a_fault_that_looks_like_an_oddity_is_forgotten_too(index, reader, path, mishap):
    index.missing_status, index.mishaps[path] = 403, [mishap] * 2
    assert "0.8.0" not in reader.versions()
    index.mishaps.clear()
    assert reader.versions() == ALL


def test_a_project_that_vanishes_oddly_is_warned_of_and_still_planned_with(index, reader):
    reader.listing()
    index.mishaps["/simple/jaxlib/"] = ["empty"] * 2
    assert store.reread(reader.sources, store.cached(reader.sources), reader).releases.get("jaxlib", "0.8.0")
    assert "jaxlib" in reader.notes[0]


@pytest.mark.parametrize("fault", ["cut", "another hash"])
def test_metadata_that_is_not_whole_is_read_from_the_wheel(index, reader, fault):
    index.metadata, path = True, "/files/jax-0.8.0-py3-none-any.whl"
    if fault == "cut":
        index.mishaps[f"{path}.metadata"] = ["cut"]
    else:
        index.details["jax-0.8.0"] = {"core-metadata": {"sha256": "0" * 64}}
    assert "opt-einsum" in reader.listing().releases.get("jax", "0.8.0").requires and (path, True) in index.requests


def test_no_cut_of_a_page_looks_closed():
    for page in (b'<html><body><a href="a.whl">a</a>\n<a href="b.whl">b</a></body>', b'{"files": [{"a": {}}, {}]}'):
        assert pages.ending(page) is Ending.CLOSED
        assert Ending.CLOSED not in {pages.ending(page[:length]) for length in range(len(page))}
    assert [pages.ending(page) for page in (b'<a href="a">a</a>', b'<a href="a">a', b"<a hr")] == [Ending.UNCLOSED, Ending.CUT, Ending.CUT]  # fmt: skip


def test_the_timeout_and_the_retries_are_the_users_and_only_silence_is_remembered(index, reader):
    index.mishaps["/simple/jax/"] = ["slow"] * 3
    assert not reader.listing(timeout=0.1, retries=1).may_be_stale and len(index.requests) == 2
    assert reader.listing().may_be_stale and "no answer" in reader.notes[0] and len(index.requests) == 2
    assert reader.versions(no_cache=True, timeout=60, retries=0) == ALL


def test_a_host_that_keeps_failing_is_not_waited_out_for_every_file(index, reader):
    index.mishaps["/files/"] = [503] * 999
    for minor in range(20):
        wheels.build(index.folder, "jax", f"0.7.{minor}")
    reader.listing()
    assert len(reader.pauses) == 5 and len(index.requests) < 15


def test_a_refusal_first_rereads_the_index_once(index):
    jaxfix("refresh")
    wheels.jax(index.folder, "0.8.1")
    assert jaxfix("plan", "--json", "--python-version", "3.12", "jax==0.8.1").json["pins"]["jax"] == "0.8.1"
    index.requests.clear()
    jaxfix("plan", "--python-version", "3.12", "jax==0.8.2", code=3)
    assert index.requests.count(("/simple/jax/", False)) == 1


@pytest.mark.parametrize("installer", INSTALLERS)
def test_a_missing_wheel_leads_to_a_plan_from_what_the_mirror_has(venv, index, installer):
    index.mishaps["/simple/jax/"] = [503]  # with no retries, so the first plan is from the bundled index
    result = venv.install("--installer", installer)
    assert "bundled" in result.err and result.json["pins"]["jax"] == venv.versions()["jax"] == "0.8.0"


def test_a_wheel_that_is_listed_and_does_not_come_is_asked_for_once(venv, index):
    jaxfix("refresh")
    index.faults["jaxlib-0.8.0"] = "404"
    assert venv.install(code=1).cause == "download-failed"
    assert index.downloads().count("jaxlib-0.8.0-py3-none-any.whl") == 1


@pytest.mark.parametrize("installer", INSTALLERS)
def test_a_release_that_was_yanked_since_is_warned_of(venv, index, installer):
    jaxfix("refresh")
    index.details["numpy-2.2.0"] = {"yanked": "broken"}
    warning = "numpy 2.2.0 was yanked by its authors."
    assert warning in venv.install("--installer", installer).json["warnings"]
    jaxfix("refresh")
    assert warning in venv.install().json["warnings"]
