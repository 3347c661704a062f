"""Take in the URLs that the user gives: keep their logins secret, and reject those that are no URLs."""

from __future__ import annotations

import re
from typing import Mapping
from urllib.parse import urlsplit

from jaxfix.base import logins
from jaxfix.base.text import excerpt
from jaxfix.model.errors import BadInput
from jaxfix.system.urls import is_url

URL_OPTIONS = ("index-url", "extra-index-url", "find-links", "legacy-index", "proxy", "requirement", "constraint")


def accept(text: str) -> str:
    """Text that may hold a URL, with a login that would stop any program from reading it percent-encoded."""
    logins.remember(text)
    return logins.mended(text)


def accept_options(values: Mapping[str, list[str]]) -> dict[str, list[str]]:
    accepted = dict(values)
    if "proxy" in values:  # without a scheme, its login would not be seen as one
        accepted["proxy"] = [f"http://{url}" if "@" in url and "://" not in url else url for url in values["proxy"]]
    for name in accepted.keys() & URL_OPTIONS:
        accepted[name] = list(map(accept, accepted[name]))
    for url in (*accepted.get("index-url", ()), *accepted.get("extra-index-url", ())):
        logins.remember_index(url)
    return accepted


def check(location: str, where: str = "") -> None:
    """Raise BadInput if it is meant as a URL and cannot be one."""
    if re.match(r"""["'`]\w+://|\w+://\S+\s+[#;] """, location) and where.startswith("--"):
        raise BadInput(
            f"{where}{excerpt(location)} is not a valid URL.", "Take any quotes or comment off that setting."
        )
    if not is_url(location):
        return
    try:
        parts = urlsplit(location)
        if parts.scheme in ("http", "https"):
            parts.port  # noqa: B018 (reading it checks it)
    except ValueError:  # its own text may quote a password
        raise BadInput(
            f"{where}{excerpt(location)} is not a valid URL.", "Check its host, its port and any brackets."
        ) from None
