"""Parse index pages (PEP 503 and 691) and pages of links."""

from __future__ import annotations

import json
import re
from typing import Any, Iterator
from urllib.parse import urljoin

from jaxfix.model import names
from jaxfix.model.links import Link, is_well_formed, link_to, other_hash, release_of, sha256_or_none
from jaxfix.model.platforms import Platform

_TAG = r"""(?is)<!--.*?(?:-->|\Z)|<(a|base)\s((?:[^<>"']|"[^"]{0,4096}"|'[^']{0,4096}'){0,4096})>"""
_ATTRIBUTE = r"""([\w-]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'>]+)))?"""


def _is_json(body: bytes) -> bool:
    return body.lstrip().startswith(b"{")


def is_closed(body: bytes) -> bool:
    """Whether the end of a page shows that all of it came."""
    if not _is_json(body):
        return re.search(rb"(?i)</(?:body|html)>", body[-4096:]) is not None
    try:
        json.loads(body)
    except (ValueError, RecursionError):
        return False
    return True


def is_left_open(body: bytes) -> bool:
    """Whether a page that is not closed is surely cut. A bare list of links has nothing to close."""
    text = body.strip().lower()
    if not text or text.startswith((b"{", b"<!doctype")) or b"<html" in text or b"<body" in text:
        return True
    return text.rfind(b"<") > text.rfind(b">") or text.rfind(b"<a ") > text.rfind(b"</a>")


def is_something_else(body: bytes, *headings: str) -> bool:
    """Whether a page with no files stands in for a listing, as a login form or a notice of maintenance does.

    A listing that is merely empty has no words, or has one of these, such as the project's name.
    """
    if _is_json(body):
        return False
    words = re.sub(r"<[^<>]*>", " ", body.decode("utf-8", "replace")).split()
    return bool(words) and set(headings).isdisjoint(map(names.normalise, words))


def lists_projects(body: bytes) -> bool:
    """Whether this is an index's front page, where each link leads to the folder that its text names."""
    if _is_json(body):
        return b'"projects"' in body
    return re.search(rb"""(?i)["'/]([\w.-]{1,200})/["'][^<>]{0,400}>\s*\1/?\s*</a>""", body) is not None


def parse(body: bytes, base: str, platform: Platform | None = None) -> list[Link]:
    """The files on a page. ValueError means that it is not such a page."""
    if not _is_json(body):
        return _from_html(body.decode("utf-8", "replace"), base)
    try:
        files = json.loads(body)["files"]
        if platform:
            files = _for_the_system_of(platform, files)
        return [link for link in (_from_json(file, base) for file in files) if link]
    except RecursionError:
        raise ValueError("the page is nested too deeply") from None
    except (KeyError, TypeError, AttributeError):
        raise ValueError("the page is not in the format of PEP 691") from None


def _for_the_system_of(platform: Platform, files: list[Any]) -> Iterator[Any]:
    """Most of a long page is wheels for other systems. One of each release is enough to show that it has some."""
    shown = set()
    for file in files:
        stem, _, tags = file["filename"].rpartition("-")
        if tags.endswith(".whl") and not platform.is_of_its_system(tags[: -len(".whl")]):
            release = stem.rsplit("-", 2)[0]
            if release in shown:
                continue
            shown.add(release)
        yield file


def _from_json(file: Any, base: str) -> Link | None:
    release = release_of(file["filename"])
    if release is None or not is_well_formed(file["url"]):
        return None
    hashes = file.get("hashes") or {}
    sha256 = sha256_or_none(hashes.get("sha256"))
    size, metadata = file.get("size"), file.get("core-metadata") or file.get("dist-info-metadata")
    return Link(
        *release,
        file["filename"],
        base,
        href=file["url"].partition("#")[0],
        sha256=sha256,
        other_hash=None if sha256 else other_hash(" ".join(f"{name}={value}" for name, value in hashes.items())),
        size=size if isinstance(size, int) else None,
        requires_python=str(file.get("requires-python") or ""),
        yanked=bool(file.get("yanked")),
        uploaded=str(file.get("upload-time") or ""),
        has_metadata=bool(metadata),
        metadata_sha256=sha256_or_none(metadata.get("sha256")) if isinstance(metadata, dict) else None,
    )


def _from_html(text: str, base: str) -> list[Link]:
    import html

    links = []
    for tag in re.finditer(_TAG, text):
        if tag[1] is None:  # a comment
            continue
        fields = {key.lower(): html.unescape(a or b or c) for key, a, b, c in re.findall(_ATTRIBUTE, tag[2])}
        if tag[1].lower() == "base":
            base = urljoin(base, fields.get("href", ""))
            continue
        link = link_to(fields.get("href", ""), base)
        metadata = fields.get("data-core-metadata", fields.get("data-dist-info-metadata"))
        if link:
            links.append(
                link._replace(
                    requires_python=fields.get("data-requires-python", ""),
                    yanked="data-yanked" in fields,
                    uploaded=fields.get("data-upload-time", ""),
                    has_metadata=metadata is not None,
                    metadata_sha256=sha256_or_none((metadata or "").partition("sha256=")[2]),
                )
            )
    return links
