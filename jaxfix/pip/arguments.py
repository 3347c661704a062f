"""Say things in pip's language: requirements as arguments or lines, and another platform as flags."""

from __future__ import annotations

from typing import Iterable, Sequence

from jaxfix.base.text import dotted
from jaxfix.model.platforms import Platform
from jaxfix.model.request import Entry
from jaxfix.model.wheels import PinnedPackage
from jaxfix.system.scratch import Scratch
from jaxfix.system.urls import escaped


def requirements_file(lines: Iterable[str], scratch: Scratch) -> str:
    """Write lines to a new file. They may hold a password, so it goes in the private scratch folder."""
    import tempfile  # at the top, it would slow every plan

    descriptor, path = tempfile.mkstemp(".txt", dir=scratch.folder)
    with open(descriptor, "w", encoding="utf-8-sig", errors="replace") as file:
        file.writelines(f"{line}\n" for line in lines)
    return path


def for_entries(entries: Sequence[Entry], scratch: Scratch) -> list[str]:
    """Entries as arguments. Lines from files go back into files, where their options and variables work."""
    words: list[str] = []
    requirements: list[str] = []
    constraints: list[str] = []
    for entry in entries:
        if entry.constraint:
            constraints.append(entry.line or entry.text)
        elif entry.line:
            requirements.append(entry.line)
        elif entry.hashes:  # from a lock
            requirements.append(with_hashes(entry.text, entry.hashes))
        elif entry.editable:
            words.append(f"--editable={entry.text}")
        else:
            words.append(entry.text)
    if requirements:
        words += ["-r", requirements_file(requirements, scratch)]
    if constraints:
        words += ["-c", requirements_file(constraints, scratch)]
    return words


def requirement_line(package: PinnedPackage) -> str:
    if package.url is None:
        return with_hashes(package.requirement, package.hashes)
    if package.hashes:  # pip would take a hash in the URL as one more that the user allows
        return with_hashes(escaped(package.url), package.digests)
    if package.file.sha256:
        return f"{escaped(package.url)}#sha256={package.file.sha256}"
    return escaped(package.url)


def with_hashes(requirement: str, hashes: Iterable[str]) -> str:
    return " ".join([requirement, *(f"--hash={value}" for value in hashes)])


def foreign_flags(platform: Platform) -> list[str]:
    """Make pip choose wheels for another machine or Python."""
    python = dotted(platform.python)
    flags = ["--only-binary=:all:", "--implementation=cp", f"--python-version={python}", f"--abi={platform.abi}"]
    return flags + [f"--platform={tag}" for tag in platform.platform_tags()]
