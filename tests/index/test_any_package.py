"""pip's rules hold for the packages outside the stack too."""

import hashlib
import os

import loopback
import pytest
import wheels
from finding import Finder
from harness import jaxfix

from jaxfix.index import web
from jaxfix.model.errors import JaxfixError

IN_BOTH_FORMS = pytest.mark.parametrize("html", [False, True])


@pytest.fixture
def finder(index, tmp_path):
    return Finder(tmp_path, index.url)


def planned(*words, **options):
    return jaxfix("plan", "--json", "--python-version", "3.12", "jax", *words, **options).json


@IN_BOTH_FORMS
def test_what_a_page_says_of_each_file(index, finder, html):
    built = [wheels.build(index.folder, "tool", version) for version in "123"]
    moment = "2024-05-06T07:08:09Z"
    index.html, index.details = html, {"tool-3": {"yanked": True}, "tool-2": {"yanked": "broken"}}
    index.details["tool-1"] = {"upload-time": moment, "requires-python": ">=3.9"}
    releases = finder.releases("tool")
    assert [release.yanked for release in releases] == [True, True, False]
    (file,) = releases[-1].files
    assert (file.uploaded, releases[-1].date, releases[-1].requires_python) == (moment, "2024-05-06", ">=3.9")
    assert file.sha256 == hashlib.sha256(built[0].read_bytes()).hexdigest()


def test_a_plan_heeds_a_bare_yanked_and_upload_times_in_html(index):
    for version in "123":
        wheels.build(index.folder, "tool", version)
    index.html = True
    index.details = {"": {"upload-time": "2025-01-01T00:00:00Z"}, "tool-3": {"yanked": True}}
    index.details["tool-2"] = {"upload-time": "2025-06-01T00:00:00Z"}
    assert planned("tool")["packages"]["tool"] == "2"
    assert planned("tool", "--uploaded-prior-to", "2025-05-01")["packages"]["tool"] == "1"
    assert "tool 3 was yanked by its authors." in planned("tool==3")["warnings"]


def test_a_new_release_is_seen_at_once_and_metadata_is_read_once(index, finder):
    index.metadata = True
    wheels.build(index.folder, "tool", "1", ["first"])
    assert finder.requirements("tool") == finder.requirements("tool") == ("first",)
    assert [path for path, _ in index.requests if "/files/" in path] == ["/files/tool-1-py3-none-any.whl.metadata"]
    wheels.build(index.folder, "tool", "2", ["second"])
    assert finder.requirements("tool") == ("second",)


@pytest.mark.parametrize("has_hash", [True, False])
def test_a_file_that_was_uploaded_anew_is_read_anew(index, finder, has_hash):
    index.html, index.details = True, {} if has_hash else {"tool": {"hashes": {}}}
    for need in ("first", "other"):
        wheels.build(index.folder, "tool", "1", [need])
        assert finder.requirements("tool") == (need,)


def test_no_cache_dir_reads_no_cached_metadata(index, finder):
    finder.requirements("opt-einsum")
    index.requests.clear()
    finder.requirements("opt-einsum", no_cache=True)
    assert len(index.requests) == 2


@pytest.mark.parametrize(("ranges", "limit"), [(False, 2**20), (False, 2**17), (501, 2**20), (416, 2**20)])
@pytest.mark.parametrize("name", ["tool", "scipy"])
def test_a_server_that_sends_no_parts_of_files(index, finder, monkeypatch, name, ranges, limit):
    monkeypatch.setattr(web, "MAX_PAGE_BYTES", limit)
    index.ranges = ranges
    wheels.build(index.folder, name, "1.99", ["part"], {"big.so": os.urandom(2**18)})
    assert finder.requirements(name) == ("part",) and not finder.notes


@IN_BOTH_FORMS
@pytest.mark.parametrize("algorithm", ["sha256", "md5", "sha512"])
def test_a_download_is_held_to_the_hash_that_the_index_gives(index, finder, html, algorithm):
    data = wheels.build(index.folder, "tool", "1").read_bytes()
    index.html, index.details["tool"] = html, {"hashes": {algorithm: hashlib.new(algorithm, data).hexdigest()}}
    with finder.open() as repository:
        link = repository.link_to("tool", *repository.releases("tool")[0].files)
        index.faults["tool"] = "corrupt"
        with pytest.raises(JaxfixError, match="does not have the hash"):
            repository.download(link)
        assert not os.listdir(finder.downloads)
        index.faults.clear()
        assert os.path.getsize(repository.download(link)) == len(data)


@pytest.mark.parametrize("algorithm", ["sha256", "md5"])
def test_an_install_is_held_to_it_too(venv, index, algorithm):
    index.details["opt_einsum"] = {"hashes": {algorithm: hashlib.new(algorithm).hexdigest()}}
    assert venv.install(code=1).cause == "download-failed" and not venv.versions()


def test_the_pages_in_a_folder_of_links_count(index, finder, tmp_path):
    wheels.build(tmp_path / "links", "opt-einsum", "3.3.0")
    (tmp_path / "links/more.html").write_text(f'<a href="{index.root}/files/opt_einsum-3.4.0-py3-none-any.whl">x</a>')
    assert finder.versions("opt-einsum", no_index=True, find_links=(str(tmp_path / "links"),)) == ["3.4.0", "3.3.0"]


@pytest.mark.parametrize("kind", ["zip", pytest.param("gztar", marks=pytest.mark.thorough)])
def test_an_sdist_behind_a_login_is_built_and_its_requirements_are_met(venv, index, kind):
    loopback.sdist(index.folder, "my-tool", "1.0", ["numpy<2"], kind)
    index.login = "me:secret"
    venv.install("-i", index.url.replace("://", "://me:secret@"), "jax", "my-tool")
    assert (venv.versions()["my-tool"], venv.versions()["numpy"]) == ("1.0", "1.26.4")


def test_the_pythons_that_only_the_metadata_names_are_learnt_and_cached(index, finder):
    wheels.build(index.folder, "tool", "2", python=">=3.99")
    for _ in range(2):
        with finder.open() as repository:
            (release,) = repository.releases("tool")
            assert repository.described(release, *release.files).requires_python == ">=3.99"
    assert sum("/files/" in path for path, _ in index.requests) == 1


def test_a_plan_heeds_them(index):
    wheels.build(index.folder, "tool", "1")
    wheels.build(index.folder, "tool", "2", python=">=3.99")
    assert planned("tool")["packages"]["tool"] == "1"
