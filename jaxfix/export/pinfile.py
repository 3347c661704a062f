"""Write a plan as a requirements or constraints file."""

from __future__ import annotations

import re
from typing import Iterable, Mapping, NamedTuple, Sequence

from jaxfix.base.text import numbers, one_line
from jaxfix.model.plan import Pin, Plan
from jaxfix.model.remarks import Topic
from jaxfix.model.request import Entry
from jaxfix.rules import builds
from jaxfix.system.urls import as_url, escaped
from jaxfix.wording.sentences import say

_LAST_TAGGED = (0, 4, 29)
# These reasons concern one package. A pin's own stands beside it, and the others mean nothing in a file.
_NOT_IN_THE_HEADER = (
    Topic.PIN_HELD,
    Topic.PIN_HELD_ON_REPORTS,
    Topic.REINSTALLED_FOR_DAMAGE,
    Topic.REINSTALLED_FOR_TWIN,
    Topic.JAX_FROM_PLACE,
)


class PinFile(NamedTuple):
    """All that goes into a requirements file, apart from the lines that introduce it."""

    plan: Plan
    carried: Sequence[Entry] = ()  # other requirements, as the user gave them
    find_links: str | None = None
    hashes: Mapping[str, Sequence[str]] = {}


def without_login(url: str) -> str:
    """Credentials stay out of the file; a variable such as ${TOKEN} is no credential."""
    return re.sub(r"://(?![^/\s@]*\$\{)[^/\s]*@", "://", url)


def render(contents: PinFile, header: Sequence[str]) -> str:
    plan = contents.plan
    lines = _comments(header)
    if contents.carried:
        lines += _comments(["The requirements at the end are carried along as given: they are not pinned."])
    if contents.find_links:
        lines += ["", f"--find-links {escaped(without_login(contents.find_links))}"]
    lines.append("")
    lines += _comments(say(reason) for reason in plan.reasons if reason.topic not in _NOT_IN_THE_HEADER)
    lines += _comments(f"Warning: {say(warning)}" for warning in plan.warnings)
    for pin in plan.changes:
        lines += _pin_lines(pin, contents.hashes.get(pin.name, ()))
    if plan.unpinned or contents.carried:
        lines += ["", *plan.unpinned, *map(_carried_line, contents.carried)]
    return "\n".join(lines) + "\n"


def _comments(texts: Iterable[str]) -> list[str]:
    # A final backslash would join the next line to the comment, and pip reads `coding:` as an encoding.
    return ["# " + one_line(text).rstrip("\\").replace("coding", "Coding") for text in texts]


def _pin_lines(pin: Pin, hashes: Sequence[str]) -> list[str]:
    notes, operator = [], "=="
    if pin.name == "jaxlib" and builds.tag_major(pin.version):
        notes.append("This release keeps its CUDA code in a tagged jaxlib, which only the page above has.")
    elif pin.name == "jaxlib" and numbers(pin.version) <= _LAST_TAGGED:
        notes.append("=== keeps a +cuda build of the same version from standing in.")
        operator = "==="
    elif pin.held_by:
        notes.append(f"{say(pin.held_by.why or pin.held_by)}.")
    words = [f"{pin.name}{operator}{pin.version}", *(f"--hash={value}" for value in sorted(hashes))]
    return [*_comments(notes), " \\\n    ".join(words)]


def _carried_line(entry: Entry) -> str:
    if entry.line:
        return without_login(entry.line)
    text = without_login(" ".join(entry.text.splitlines()))
    is_path = entry.requirement is None and "://" not in text
    if is_path and re.search(r"""[\s#$'"]""", text):  # in a file, these would not stay part of the path
        text = as_url(text)
    if entry.editable:
        return f"-e {text}"
    return text
