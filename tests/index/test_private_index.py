"""An index that fails never lets another index's package of the same name in."""

import loopback
import pytest
import wheels
from finding import Finder
from harness import jaxfix

from jaxfix.model.errors import JaxfixError

FAULTS = [503, 401, 403, "hang", "drop", "cut", "cut html", "notice"]
ON_THE_COMMAND_LINE = [
    fault if fault in (503, 403, "notice") else pytest.param(fault, marks=pytest.mark.thorough) for fault in FAULTS
]


@pytest.fixture
def private(index, tmp_path):
    """It holds the real `tool` and `numpy`. The other index has look-alikes."""
    wheels.build(index.folder, "tool", "9.0")
    for name, version in (("tool", "1.0"), ("numpy", "2.2.0")):
        wheels.build(tmp_path / "private", name, version, files={"real.py": ""})
    server = loopback.Index(tmp_path / "private")
    yield server
    server.close()


def break_down(server, fault):
    server.html = fault == "cut html"
    server.mishaps["/"] = ["cut" if server.html else fault] * 999
    return 0.3 if fault == "hang" else 15


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("is_main", [True, False])
def test_no_listing_is_believed(index, private, tmp_path, fault, is_main):
    main, extra = (private, index) if is_main else (index, private)
    finder = Finder(tmp_path, main.url, extra_index_urls=(extra.url,), timeout=break_down(private, fault))
    with finder.open() as repository, pytest.raises(JaxfixError, match=private.root):
        repository.releases("tool")
        repository.check_denials()


@pytest.mark.parametrize("fault", FAULTS)
def test_no_file_of_a_cached_listing_is_fetched(index, private, tmp_path, fault):
    finder = Finder(tmp_path, index.url, extra_index_urls=(private.url,))
    finder.releases("numpy")
    with finder.open(fetching=True, timeout=break_down(private, fault)) as repository:
        (file,) = repository.releases("numpy")[0].files
        with pytest.raises(JaxfixError, match=private.root):
            repository.link_to("numpy", file)


@pytest.mark.parametrize("fault", ON_THE_COMMAND_LINE)
def test_plan_and_install_fail(venv, index, private, fault):
    words = ("--extra-index-url", private.url, "--timeout", break_down(private, fault), "jax", "tool")
    for result in (venv.jaxfix("plan", "--json", *words, code=1), venv.install(*words, code=1)):
        assert result.cause == "download-failed" and private.root in result.json["error"]["message"]
    assert not venv.versions() and not index.downloads()


@pytest.mark.parametrize("fault", ON_THE_COMMAND_LINE)
def test_an_install_of_the_stack_fails_though_its_listing_is_cached(venv, index, private, fault):
    source = ("--extra-index-url", private.url)
    jaxfix("plan", "--python", venv.python, *source)
    assert venv.install(*source, "--timeout", break_down(private, fault), code=1).cause == "download-failed"
    assert not venv.versions() and not index.downloads()


def test_a_page_of_links_that_fails_is_an_error_and_one_that_is_absent_is_not(index, private, tmp_path):
    finder = Finder(tmp_path, index.url, find_links=(f"{private.url}/numpy/",))
    for path in ("/simple/", "/files/"):
        private.mishaps = {path: [503]}
        wheels.build(private.folder, "numpy", "2.2.0.post1")
        assert "HTTP 503" in finder.failure("numpy").message
    private.mishaps = {"/simple/": [404]}
    assert finder.versions("numpy") == ["2.2.0", "1.26.4"] and "Ignoring -f" in finder.notes[0]


def believed(index, private, tmp_path, *projects):
    """The versions of the last project."""
    with Finder(tmp_path, index.url, extra_index_urls=(private.url,)).open() as repository:
        found = [repository.releases(project) for project in projects]
        repository.check_denials()
    return [release.version for release in found[-1]]


@pytest.mark.parametrize(
    "page",
    [
        b'<html><title>Sign in</title><form action="/login?next=/simple/tool/"><input type="password"></form></html>',
        b'<html><body>Our toolchain is down. <a href="/status/">Read more</a></body></html>',
        b"The requested URL /simple/tool/ is temporarily unavailable",
    ],
)
def test_a_login_form_or_a_notice_is_no_listing(index, private, tmp_path, page):
    private.mishaps["/"] = [page] * 9
    with pytest.raises(JaxfixError, match="login form"):
        believed(index, private, tmp_path, "tool")


@pytest.mark.parametrize(
    "page",
    [
        b"",
        b"<!DOCTYPE html>\n<html><body>\n</body></html>",
        b"<html><head><title>Links for Tool</title></head><body><h1>Links for Tool</h1></body></html>",
        b'{"meta": {"api-version": "1.0"}, "files": []}',
        b'<html><body><h1>Our wheels</h1><a href="/simple/numpy/">numpy</a></body></html>',
    ],
)
def test_an_empty_listing_or_the_front_page_means_that_a_project_is_absent(index, private, tmp_path, page):
    private.mishaps["/"] = [page] * 9
    assert believed(index, private, tmp_path, "tool") == ["9.0"]


def test_another_page_means_the_same_from_an_index_that_serves_something(index, private, tmp_path):
    private.mishaps["/simple/tool/"] = [b"<html><body>Not found</body></html>"]
    assert believed(index, private, tmp_path, "numpy", "tool") == ["9.0"]
