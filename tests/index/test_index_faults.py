"""A brief fault of the index is ridden out as pip would, and is never remembered as the truth."""

import time

import pytest
import wheels
from finding import Finder
from harness import jaxfix

from jaxfix.index import pages, web


class Clock:
    """Takes no real pauses."""

    def __init__(self):
        self.pauses = []
        self.monotonic, self.time, self.sleep = time.monotonic, time.time, self.pauses.append


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr(web, "time", Clock())
    return web.time.pauses


@pytest.fixture
def finder(index, pauses, tmp_path):
    return Finder(tmp_path, index.url, retries=None)


ALL = ["0.8.0", "0.5.3", "0.4.25"]
PAGE, WHEEL = "/simple/jaxlib/", "/files/jaxlib-0.8.0"


@pytest.mark.parametrize(
    ("path", "mishaps", "expected"),
    [
        (PAGE, [503, 500, 502, 520, 527], [0, 0.5, 1, 2, 4]),
        (PAGE, [429], [3]),
        (PAGE, ["drop"], [0]),
        (PAGE, ["cut"], []),
        (WHEEL, [503, 503], [0, 0.5]),
    ],
)
def test_a_passing_fault_is_retried(index, finder, pauses, path, mishaps, expected):
    index.mishaps[path] = list(mishaps)
    assert finder.versions("jaxlib") == ALL and pauses == expected and not finder.notes
    assert finder.cached("jaxlib") == ALL


@pytest.mark.parametrize(
    ("path", "mishap", "html"),
    [(PAGE, 503, False), (PAGE, 403, False), (PAGE, "cut", False), (PAGE, "cut", True), (WHEEL, 503, False),
     (WHEEL, 403, False), (WHEEL, 404, False)],
)  # fmt: skip
def test_a_fault_that_outlasts_the_retries_is_warned_of_and_not_remembered(index, finder, path, mishap, html):
    index.html, index.mishaps[path] = html, [mishap] * 99
    assert finder.versions("jaxlib") != ALL and "jaxlib" in finder.notes[0] and finder.cached("jaxlib") is None
    index.mishaps.clear()
    assert finder.versions("jaxlib") == ALL and not finder.notes


@pytest.mark.parametrize("mishap", [403, 503])
def test_a_failed_reading_leaves_the_cached_copy_as_it_was_and_plans_from_it(index, finder, mishap):
    finder.versions("jaxlib")
    wheels.jax(index.folder, "0.8.1")
    index.mishaps[PAGE] = [mishap] * 99
    with finder.open() as repository:
        repository.reread(trusting_the_cache=False)
        assert [release.version for release in repository.releases("jaxlib")] == ALL == finder.cached("jaxlib")
        assert repository.get("jax", "0.8.1") and "jaxlib" in finder.notes[0]


def test_an_index_that_denies_what_it_lacks_is_believed_if_it_serves_something(index, finder):
    index.missing_status = 403
    with finder.open() as repository:
        assert not repository.releases("absent") and repository.releases("jaxlib")
        repository.check_denials()
    assert not finder.notes and finder.cached("jaxlib") == ALL


def test_a_broken_wheel_costs_only_its_release(index, finder):
    (index.folder / "jaxlib-0.9.0-py3-none-any.whl").write_text("not a zip")
    assert finder.versions("jaxlib") == ALL and "jaxlib-0.9.0" in finder.notes[0]


def test_a_bare_list_of_links_is_believed_once_two_readings_agree(index, finder, monkeypatch):
    link = b'<a href="tool-%d.zip">tool</a>'
    bodies = [link % 1, link % 1, link % 1, link % 1 + link % 2]
    monkeypatch.setattr(web.Web, "get", lambda _, url, accept: web.Reply(bodies.pop(0), url, is_measured=False))
    assert finder.versions("tool") == ["1"]
    assert "cut off" in finder.failure("tool").message


def test_an_empty_page_is_forgotten_too(index, finder):
    index.mishaps[PAGE] = [b"<html><body></body></html>"]
    assert finder.versions("jaxlib") == []
    assert finder.versions("jaxlib") == ALL


@pytest.mark.parametrize("fault", ["cut", "another hash"])
def test_metadata_that_is_not_whole_is_read_from_the_wheel(index, finder, fault):
    index.metadata, path = True, "/files/jax-0.8.0-py3-none-any.whl"
    if fault == "cut":
        index.mishaps[f"{path}.metadata"] = ["cut"]
    else:
        index.details["jax-0.8.0"] = {"core-metadata": {"sha256": "0" * 64}}
    assert "opt-einsum" in finder.releases("jax")[0].requires and (path, True) in index.requests


def test_no_cut_of_a_page_looks_whole():
    for page in (b'<html><body><a href="a.whl">a</a>\n<a href="b.whl">b</a></body>', b'{"files": [{"a": {}}, {}]}'):
        assert pages.is_closed(page + b"\n")
        cuts = [page[:length] for length in range(len(page))]
        assert not any(map(pages.is_closed, cuts)) and all(map(pages.is_left_open, cuts))
    assert list(map(pages.is_left_open, (b'<a href="a">a</a>', b'<a href="a">a', b"<a hr"))) == [False, True, True]


def test_the_timeout_and_the_retries_are_the_users_and_only_silence_is_remembered(index, finder):
    index.mishaps[PAGE] = ["slow"] * 2
    assert finder.versions("jaxlib", timeout=0.1, retries=1) != ALL and len(index.requests) == 2
    assert finder.versions("jaxlib") != ALL and "no answer" in finder.notes[0] and len(index.requests) == 2
    assert finder.versions("jaxlib", no_cache=True) == ALL


def test_a_project_that_is_read_after_all_has_the_requirements_of_its_own_files(index, finder):
    wheels.build(index.folder, "opt-einsum", "3.4.0", ["extra-need"])
    finder.store().note_silence()
    with finder.open() as repository:
        assert len(repository.releases("opt-einsum")) > 1
        repository.reread(trusting_the_cache=False)
        (release,) = repository.releases("opt-einsum")
        assert repository.described(release, *release.files).requires == ("extra-need",)


def test_a_host_that_keeps_failing_is_not_waited_out_for_every_file(index, finder, pauses):
    index.mishaps["/files/"] = [503] * 999
    with finder.open() as repository:
        for _ in range(20):
            with pytest.raises(web.Unreachable):
                repository.web.get(index.root + WHEEL)
    assert len(pauses) == 5 and len(index.requests) < 15


def test_a_refusal_first_rereads_the_index_once(index):
    jaxfix("refresh")
    wheels.jax(index.folder, "0.8.1")
    assert jaxfix("plan", "--json", "--python-version", "3.12", "jax==0.8.1").json["pins"]["jax"] == "0.8.1"
    index.requests.clear()
    jaxfix("plan", "--python-version", "3.12", "jax==0.8.2", code=3)
    assert index.requests.count(("/simple/jax/", False)) == 1


def test_a_missing_wheel_leads_to_a_plan_from_what_the_mirror_has(venv, index, finder):
    finder.store().note_silence()  # so the first plan is from the bundled list
    result = venv.install()
    assert "earlier list" in result.err and result.json["pins"]["jax"] == venv.versions()["jax"] == "0.8.0"


def test_so_does_a_small_dependency_that_was_planned_from_the_bundled_list(venv, index, finder):
    jaxfix("refresh")
    finder.store().note_silence()
    assert "earlier list" in venv.install().err and "opt-einsum" in venv.versions()


def test_a_wheel_that_is_listed_and_does_not_come_is_asked_for_once(venv, index):
    jaxfix("refresh")
    index.faults["jaxlib-0.8.0"] = "404"
    assert venv.install(code=1).cause == "download-failed"
    assert index.downloads().count("jaxlib-0.8.0-py3-none-any.whl") == 1


def test_a_release_that_was_yanked_since_is_warned_of(venv, index):
    jaxfix("refresh")
    index.details["numpy-2.2.0"] = {"yanked": "broken"}
    warning = "numpy 2.2.0 was yanked by its authors."
    assert warning in venv.install().json["warnings"]
    jaxfix("refresh")
    assert warning in venv.install().json["warnings"]
