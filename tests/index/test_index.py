"""The cached index: its sources, its format and its failures."""

import json
import os
import random
from pathlib import Path

import pytest
import wheels
from harness import jaxfix
from packaging import tags
from planning import SNAPSHOT

from jaxfix.index import legacy, pages, store, text_format
from jaxfix.model.platforms import Platform


def newest(*arguments, **options):
    return jaxfix("plan", "--json", "--python-version", "3.12", *arguments, **options).json


@pytest.mark.parametrize(("html", "metadata"), [(False, False), (False, True), (True, True)])
def test_requirements_are_read_without_downloading_a_wheel(index, html, metadata):
    index.html, index.metadata = html, metadata
    wheels.build(index.folder, "jaxlib", "0.8.0", ["numpy<2"], {"jaxlib/big.so": os.urandom(300_000)})
    assert newest()["pins"] == {"jax": "0.8.0", "jaxlib": "0.8.0", "numpy": "1.26.4"}
    assert not index.downloads()
    assert any(path.endswith(".metadata") for path, _ in index.requests) == metadata


def test_it_is_refreshed_daily_at_most_or_on_demand(index):
    newest()
    wheels.jax(index.folder, "0.8.1")
    index.requests.clear()
    assert newest()["pins"]["jax"] == "0.8.0" and index.requests == [("/simple/opt-einsum/", False)]
    assert jaxfix("refresh", "--json").json["newest_jax"] == "0.8.1"
    wheels.jax(index.folder, "0.8.2")
    for path in Path(os.environ["JAXFIX_CACHE_DIR"]).rglob("*"):
        os.utime(path, (0, 0))
    assert newest("--offline")["pins"]["jax"] == "0.8.1"
    assert newest()["pins"]["jax"] == "0.8.2"


@pytest.mark.parametrize("option", ["--timeout", "--cuda"])
def test_refresh_rejects_a_mistyped_option(index, option):
    assert jaxfix("refresh", option, "abc", "--json", code=2).cause == "bad-input"


def test_a_failed_refresh_costs_a_warning(index):
    index.login = "somebody:else"
    plan = newest()
    assert plan["pins"]["jax"] == SNAPSHOT.releases("jax")[0].version and "Could not refresh" in plan["warnings"][0]
    assert len(index.requests) == len(set(index.requests))
    assert jaxfix("refresh", "--json", code=1).cause == "download-failed"


def test_an_oversized_page_is_refused(tmp_path):
    (tmp_path / "jax").mkdir()
    with open(tmp_path / "jax" / "index.html", "wb") as page:
        page.truncate(33 * 2**20)
    assert "limit of 32 MiB" in jaxfix("refresh", "-i", tmp_path.as_uri(), code=1).err


def test_only_the_projects_that_a_plan_may_need_are_read(index):
    wheels.build(index.folder, "opt-einsum", "3.4.0", ['unrelated; extra == "docs"'])
    newest()
    asked = " ".join(dict(index.requests))
    assert "/simple/opt-einsum/" in asked and "unrelated" not in asked and "nvidia" not in asked


def test_the_snapshot_names_no_host_and_survives_a_round_trip():
    with open(store.SNAPSHOT, "rb") as file:
        data = file.read()
    assert b"://" not in data
    assert text_format.dump(text_format.load(data), {}).encode().partition(b"\n")[2] == data.partition(b"\n")[2]
    with pytest.raises(ValueError):
        text_format.load(data[:-9])


def test_the_legacy_table_expands_to_the_whole_page():
    files = [file.filename for release in legacy.bundled().releases("jaxlib") for file in release.files]
    assert len(set(files)) == 667
    assert "jaxlib-0.3.25+cuda11.cudnn805-cp37-cp37m-manylinux2014_x86_64.whl" in files


def test_pages_in_both_spellings_of_plus():
    page = b"""<a href="https://h.example/cuda11/jaxlib-0.4.7%2Bcuda11.cudnn82-cp38-cp38-manylinux2014_x86_64.whl">x</a><br>
    <A data-requires-python="&gt;=3.8" HREF='jaxlib-0.4.7+cuda12.cudnn88-cp38-cp38-manylinux2014_x86_64.whl' data-yanked>"""
    first, second = pages.parse(page, "http://127.0.0.1/a/page.html")
    assert (first.version, second.version) == ("0.4.7+cuda11.cudnn82", "0.4.7+cuda12.cudnn88")
    assert (second.requires_python, second.yanked, second.url[:19]) == (">=3.8", True, "http://127.0.0.1/a/")


def test_comments_and_malformed_links_are_passed_over():
    page = b"""<!-- <a href="a-1.zip"> --><a href="http://[x/a-2.zip"></a><a href="a_b-3.0-beta1.tar.bz2#md5=0F"></a>"""
    (link,) = pages.parse(page, "http://127.0.0.1/")
    assert (link.name, link.version, link.digest) == ("a-b", "3.0b1", ("md5", "0f"))


def test_a_mangled_page_parses_or_is_rejected():
    chance = random.Random(1)
    file = {"filename": "jax-1.0-py3-none-any.whl", "url": "x", "hashes": {"sha256": "0" * 64}, "size": 1}
    samples = [
        json.dumps({"files": [file]}),
        '<base href="/b/"><a href="jax-1.0-py3-none-any.whl#sha256=00">',
        '{"files":' + "[" * 9999,
    ]
    outcomes = set()
    for _ in range(1500):
        text = list(chance.choice(samples))
        text[chance.randrange(len(text))] = chance.choice(['"', "<", "[", "{", "1", "null", "\0", "-", ""])
        try:
            outcomes.add(len(pages.parse("".join(text).encode(), "http://127.0.0.1/")))
        except ValueError:
            outcomes.add("rejected")
    assert outcomes == {0, 1, "rejected"}


@pytest.mark.parametrize("minor", [8, 11, 13])
@pytest.mark.parametrize(
    "platform",
    [
        Platform((), glibc=(2, 17)),
        Platform((), arch="aarch64"),
        Platform((), "macos", "arm64"),
        Platform((), "windows"),
    ],
)
def test_wheels_are_matched_as_packaging_matches_them(platform, minor):
    platform = platform._replace(python=(3, minor, 0))
    names = list(tags.mac_platforms((14, 0), "arm64")) if platform.os == "macos" else platform.platform_tags()
    supported = {
        *tags.cpython_tags((3, minor), [platform.abi], names),
        *tags.compatible_tags((3, minor), platforms=names),
    }
    files = [
        file.filename
        for name in ("jaxlib", "ml-dtypes", "six", "nvidia-cudnn-cu12")
        for release in SNAPSHOT.releases(name)
        for file in release.files
    ]
    assert [
        name
        for name in files
        if platform.accepts(name) != bool(supported & tags.parse_tag(name[:-4].split("-", name.count("-") - 2)[-1]))
    ] == []
