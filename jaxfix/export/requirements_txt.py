"""Write a plan as a requirements or constraints file."""

from __future__ import annotations

import re
from typing import Iterable, Iterator, Sequence

from jaxfix.base import logins
from jaxfix.base.text import numbers, one_line
from jaxfix.model import names
from jaxfix.model.errors import BadInput
from jaxfix.model.lock import Lock
from jaxfix.model.options import Sources
from jaxfix.model.plan import Pin, Plan
from jaxfix.model.releases import Place
from jaxfix.model.remarks import Topic
from jaxfix.model.request import split_extras
from jaxfix.rules import builds
from jaxfix.system.urls import as_url, escaped, is_url
from jaxfix.wording.sentences import say

_LAST_TAGGED = (0, 4, 29)
_URL = r"""[A-Za-z][\w+.-]*://[^\s'"]*[^\s'";]"""
# These reasons concern one package. A pin's own stands beside it, and the others mean nothing in a file.
_NOT_IN_THE_HEADER = (
    Topic.PIN_HELD,
    Topic.PIN_HELD_ON_REPORTS,
    Topic.REINSTALLED_FOR_DAMAGE,
    Topic.REINSTALLED_FOR_TWIN,
    Topic.JAX_FROM_PLACE,
)


def render(lock: Lock, header: Sequence[str], as_constraints: bool = False) -> str:
    refuse_ambiguous_urls(lock.urls)
    plan, options = lock.plan, list(_options(lock.sources))
    lines = _comments(header)
    if options:
        lines += ["", *options]
    lines += ["", *_comments(remarks(plan))]
    stack = [pin for pin in plan.changes if names.in_stack(pin.name) and not pin.place]
    others = [pin for pin in plan.changes if not names.in_stack(pin.name) and not pin.place]
    places = [pin for pin in plan.changes if pin.place]
    lines += (line for pin in stack for line in _pin_lines(pin, lock))
    if others:
        lines += ["", *(line for pin in others for line in _pin_lines(pin, lock))]
    if places:
        lines += ["", *(line for pin in places for line in _place_lines(pin, lock, as_constraints))]
    unresolved = [line for line in plan.unresolved if "[" in line or names.required_name(line) not in plan.versions]
    if unresolved and not as_constraints:
        lines += ["", *_comments(["These are not locked, since nothing was known of them offline."]), *unresolved]
    if not all(line.isascii() for line in lines):  # before version 25, pip would read it in the locale's encoding
        lines.insert(0, "# -*- coding: utf-8 -*-")
    return "\n".join(lines) + "\n"


def _options(sources: Sources) -> Iterator[str]:
    places = {
        "index-url": filter(None, [sources.index_url]),
        "extra-index-url": sources.extra_index_urls,
        "find-links": sources.find_links,
    }
    for option, locations in places.items():
        for location in locations:
            url = location if location.startswith("${") else as_url(location)
            yield f"--{option} {_escaped(logins.removed(url))}"
    yield from (f"--trusted-host {escaped(host)}" for host in dict.fromkeys(sources.trusted_hosts))
    if sources.no_index:
        yield "--no-index"


def _escaped(url: str) -> str:
    """A ${VARIABLE} stays one."""
    return re.sub(r"%24(?=\{[A-Z0-9_]+\})", "$", escaped(url))


def remarks(plan: Plan) -> list[str]:
    """The reasons and warnings that belong at the top of a file."""
    reasons = [say(reason) for reason in plan.reasons if reason.topic not in _NOT_IN_THE_HEADER]
    return [*reasons, *(f"Warning: {say(warning)}" for warning in plan.warnings)]


def refuse_ambiguous_urls(texts: Iterable[str]) -> None:
    """Writing one whole might give a password away, and cutting it might change its host."""
    for text in texts:
        if logins.split(text).form is logins.Form.AMBIGUOUS:
            raise BadInput(
                f"It is not clear where the login ends in {logins.hidden(text)}.",
                "Write a / in a password as %2F, and an @ in a password or a path as %40.",
            )


def _comments(texts: Iterable[str]) -> list[str]:
    # A final backslash would join the next line to the comment, and pip reads `coding:` as an encoding.
    return ["# " + one_line(text).rstrip("\\").replace("coding", "Coding") for text in texts]


def _pin_lines(pin: Pin, lock: Lock) -> list[str]:
    notes, operator = [], "=="
    if pin.name == "jaxlib" and builds.tag_major(pin.version):
        notes.append("This release keeps its CUDA code in a tagged jaxlib, which only the legacy page has.")
    elif pin.name == "jaxlib" and numbers(pin.version) <= _LAST_TAGGED:
        notes.append("=== keeps a +cuda build of the same version from standing in.")
        operator = "==="
    elif pin.held_by:
        notes.append(f"{say(pin.held_by.why or pin.held_by)}.")
    requirement = f"{pin.name}{operator}{pin.version}"
    if pin.name in lock.routed:  # by name, pip could take another index's package
        requirement = f"{pin.name} @ {escaped(logins.removed(lock.routed[pin.name].link.url))}"
    words = [requirement, *(f"--hash={value}" for value in sorted(_hashes(pin, lock)))]
    return [*_comments(notes), " \\\n    ".join(words)]


def _hashes(pin: Pin, lock: Lock) -> list[str]:
    return [f"sha256:{link.sha256}" for link in lock.links.get(pin.name, ())]


def _place_lines(pin: Pin, lock: Lock, as_constraint: bool) -> list[str]:
    """A path stays as it was given, so that the file can move with it. A repository is locked to its commit."""
    place = pin.place
    assert place
    notes, text = [], _as_given(pin.name, place)
    if as_constraint and (place.entry.editable or place.url.startswith("file:")):
        return _comments([f"{pin} is from {text}. A constraint can be neither editable nor a relative path."])
    if "vcs_info" in place.origin and _is_required_by_url(pin.name, lock.plan):
        notes.append(f"pip wants this as the package that needs it gives it. It was at {place.url.rpartition('@')[2]}.")
    elif "vcs_info" in place.origin:
        text = re.sub(_URL, lambda match: _at_commit(match[0], place), text, count=1)
    if as_constraint:  # it must have a name, and can have no extras
        text = f"{pin.name} @ {''.join(re.findall(_URL, text)[:1])}"
    if not lock.links:
        return [*_comments(notes), text]
    if not (pin.files or place.sha256):
        raise BadInput(
            f"pip wants hashes for all or none, and {logins.hidden(place.entry.text)} is source, which has none.",
            "Add --only-deps, and install it afterwards with --no-deps. Or write --format pylock, for uv.",
        )
    hashes = _hashes(pin, lock) or [f"sha256:{place.sha256}"]
    return [" \\\n    ".join([text, *(f"--hash={value}" for value in hashes)])]


def _as_given(name: str, place: Place) -> str:
    """Without its hashes: a single one would make pip want them for every line."""
    entry = place.entry
    if entry.line:
        return logins.removed(re.sub(r"\s+--hash[=\s]+\S+", "", entry.line))
    if entry.editable:
        return f"-e {_path_for_a_file(entry.text, None)}"
    if entry.requirement is None:
        return _path_for_a_file(entry.text, name)
    return logins.removed(" ".join(entry.text.splitlines()))


def _at_commit(url: str, place: Place) -> str:
    """A repository's URL as it was given, with any variables, and the commit in place of its revision."""
    address, sign, fragment = url.partition("#")
    start, slashes, rest = address.partition("://")
    host, slash, path = rest.partition("/")
    commit = place.url.partition("#")[0].rpartition("@")[2]
    return f"{start}{slashes}{host}{slash}{path.rsplit('@', 1)[0]}@{commit}{sign}{fragment}"


def _is_required_by_url(name: str, plan: Plan) -> bool:
    """Two URLs for one package are a conflict to pip, even if they lead to the same commit."""
    return any("://" in line and names.required_name(line) == name for pin in plan.packages for line in pin.requires)


def _path_for_a_file(typed: str, name: str | None) -> str:
    """Some characters would not stay part of a path in a file, and make it a URL. `name` is None after -e."""
    text = logins.removed(" ".join(typed.splitlines()))
    place, semicolon, marker = text.partition(";")
    path, extras = split_extras(place.strip())
    if is_url(text) or not re.search(r"""[\s#$'"\\]""", path):
        return text
    url, ending = as_url(path), f" ;{marker}" if semicolon else ""
    if not extras or name is None:
        return url + extras + ending
    return f"{name}{extras} @ {url}{ending}"  # without -e, extras may follow a URL only by way of the project's name
