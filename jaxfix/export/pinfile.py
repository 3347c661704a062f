"""Write a plan as a requirements or constraints file."""

from __future__ import annotations

import re
from typing import Iterable, Mapping, NamedTuple, Sequence

from jaxfix.base.text import numbers, one_line
from jaxfix.model import names
from jaxfix.pip.fetch import escaped
from jaxfix.planner.records import Pin, Plan
from jaxfix.request.entries import Entry
from jaxfix.rules import builds

_LAST_TAGGED = (0, 4, 29)


class Contents(NamedTuple):
    plan: Plan
    header: Sequence[str]
    carried: Sequence[Entry] = ()  # other requirements, as the user gave them
    find_links: str | None = None
    hashes: Mapping[str, Sequence[str]] = {}


def without_login(url: str) -> str:
    """Credentials stay out of the file; a variable such as ${TOKEN} is no credential."""
    return re.sub(r"://(?![^/\s@]*\$\{)[^/\s]*@", "://", url)


def _comments(texts: Iterable[str]) -> list[str]:
    # A final backslash would join the next line to the comment, and pip reads `coding:` as an encoding.
    return ["# " + one_line(text).rstrip("\\").replace("coding", "Coding") for text in texts]


def _pin_lines(pin: Pin, hashes: Sequence[str]) -> list[str]:
    why, exactly = pin.why, "=="
    if pin.name == "jaxlib" and builds.tag_major(pin.version):
        why = "This release keeps its CUDA code in a tagged jaxlib, which only the page above has"
    elif pin.name == "jaxlib" and numbers(pin.version) <= _LAST_TAGGED:
        why, exactly = "=== keeps a +cuda build of the same version from standing in", "==="
    line = " \\\n    ".join([f"{pin.name}{exactly}{pin.version}", *(f"--hash={value}" for value in sorted(hashes))])
    return [*_comments([f"{why}."] if why else []), line]


def _carried_line(entry: Entry) -> str:
    if entry.line:
        return without_login(entry.line)
    text = without_login(" ".join(entry.text.splitlines()))
    if entry.requirement is None and "://" not in text and re.search(r"""[\s#$'"]""", text):
        from jaxfix.request.settings import as_url

        text = as_url(text)
    return f"-e {text}" if entry.editable else text


def render(contents: Contents) -> str:
    plan = contents.plan
    lines = _comments(contents.header)
    if contents.carried:
        lines += _comments(["The requirements at the end are carried along as given: they are not pinned."])
    if contents.find_links:
        lines += ["", f"--find-links {escaped(without_login(contents.find_links))}"]
    pinned = [reason for reason in plan.reasons if not names.in_stack(reason.partition(" ")[0]) or " is the " in reason]
    lines += ["", *_comments(pinned), *_comments(f"Warning: {warning}" for warning in plan.warnings)]
    for pin in plan.changes:
        lines += _pin_lines(pin, contents.hashes.get(pin.name, ()))
    rest = [*plan.unpinned, *map(_carried_line, contents.carried)]
    return "\n".join([*lines, *["", *rest] * bool(rest)]) + "\n"
