"""The record of an install in progress, and the way back from it.

Standard library only, so that it works when the install was killed while replacing jaxfix's own dependencies.
"""

from __future__ import annotations

import contextlib
import csv
import json
import os
import re
import shutil
from typing import Iterable, Iterator, NamedTuple

from jaxfix.model.errors import JaxfixError
from jaxfix.system.files import list_folder, read_or_empty, write_atomically

FORMAT = 1
FOLDER = ".jaxfix-transaction"


class Journal(NamedTuple):
    """On disk, paths are relative to site-packages, so an environment can be moved with its journal."""

    versions: dict[str, str]  # the distributions that change, with the version to come where that is known
    roots: list[str]  # site-packages and the scripts folder
    touched: list[str]  # the entries of a root that the install writes under
    before: list[str]  # everything that existed in a root or under a touched entry
    folders: dict[str, int]  # the folders among those, with their modes
    creates: list[str]  # the files that the wheels bring, and new folders outside the roots
    saved: list[str]  # file number N is kept as saved/N


def location(site: str) -> str:
    return os.path.join(site, FOLDER, "journal.json")


def saved_copy(site: str, number: int) -> str:
    return os.path.join(site, FOLDER, "saved", str(number))


def pending(site: str) -> bool:
    return os.path.exists(location(site))


def write(site: str, journal: Journal) -> None:
    def relative(path: str) -> str:
        return path[len(site) + 1 :] if path.startswith(site + os.sep) else os.path.relpath(path, site)

    paths = {key: [*map(relative, getattr(journal, key))] for key in ("roots", "touched", "before", "creates", "saved")}
    folders = {relative(path): mode for path, mode in journal.folders.items()}
    os.makedirs(os.path.join(site, FOLDER, "saved"))
    write_atomically(
        location(site), json.dumps({"format": FORMAT, "versions": journal.versions, "folders": folders, **paths})
    )


def read(site: str) -> Journal:
    def absolute(path: str) -> str:
        return os.path.normpath(os.path.join(site, path))

    try:
        with open(location(site), encoding="utf-8") as file:
            data = json.load(file)
        if data["format"] != FORMAT:
            raise ValueError(f"format {data['format']} needs a later jaxfix")
        paths = {key: [*map(absolute, data[key])] for key in ("roots", "touched", "before", "creates", "saved")}
        return Journal(
            dict(data["versions"]), folders={absolute(k): mode for k, mode in data["folders"].items()}, **paths
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise JaxfixError(
            "interrupted-install",
            f"The journal of an interrupted install cannot be read ({error}).",
            f"Move {os.path.join(site, FOLDER)} elsewhere, then run `jaxfix install --force-reinstall`.",
        ) from None


def discard(site: str) -> None:
    """Make the present state final. Removing the journal is the one step that decides."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(location(site))
    shutil.rmtree(os.path.join(site, FOLDER), ignore_errors=True)


def walk(top: str) -> Iterator[str]:
    """A path and all below it, without following links."""
    if os.path.lexists(top):
        yield top
    if not os.path.islink(top):
        for folder, folders, files in os.walk(top):
            yield from (os.path.join(folder, name) for name in folders + files)


def watched(roots: Iterable[str], touched: Iterable[str]) -> set[str]:
    tops = {os.path.join(root, name) for root in roots for name in list_folder(root) if name != FOLDER}
    return tops | {path for top in touched for path in walk(top)}


def is_develop_file(name: str) -> bool:
    """What `setup.py develop` leaves, and no RECORD lists."""
    return name == "easy-install.pth" or name.endswith(".egg-link")


def versions_in(paths: Iterable[str]) -> dict[str, str]:
    infos = filter(_project, map(os.path.basename, paths))
    return {_project(info): info[: -len(".dist-info")].partition("-")[2] for info in infos}


def roll_back(site: str, sweep: bool = False) -> None:
    """Put everything back. It can be repeated if it is cut short.

    A new file is removed only if the install is known to have made it or, with `sweep`, if no package owns it.
    """
    journal = read(site)
    ours, theirs = _claims(journal)
    ours.update(journal.creates)
    new = (watched(journal.roots, journal.touched) | ours) - set(journal.before) - set(journal.saved) - theirs
    for path in sorted(new, reverse=True):
        name = os.path.basename(path)
        scrap = name.startswith(("~", ".tmp")) or name.endswith((".pyc", ".tmp")) or is_develop_file(name)
        whole = scrap or _project(name) in journal.versions or (sweep and name != ".jaxfix-lock" and path not in ours)
        if not os.path.isdir(path) or os.path.islink(path):
            if (whole or path in ours) and os.path.lexists(path):
                os.unlink(path)
        elif whole:
            shutil.rmtree(path)
        elif path in ours or path in journal.touched or os.path.dirname(path) not in journal.roots:
            with contextlib.suppress(OSError):  # it holds somebody else's files
                os.rmdir(path)
    for path, mode in sorted(journal.folders.items()):
        if not os.path.isdir(path):
            os.makedirs(path)
            os.chmod(path, mode)
    for number, path in enumerate(journal.saved):
        if os.path.lexists(saved_copy(site, number)):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            try:
                os.replace(saved_copy(site, number), path)
            except OSError:  # another file system, or a folder in the file's place
                shutil.rmtree(path, ignore_errors=True)
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(path)
                shutil.copy2(saved_copy(site, number), path, follow_symlinks=False)
    discard(site)


def _under(path: str, roots: Iterable[str]) -> bool:
    return any(path.startswith(root + os.sep) for root in roots)


def _project(info: str) -> str:
    """The project that a .dist-info folder records. pip renames one to ~… while it replaces it."""
    recorded = info.endswith(".dist-info") and not info.startswith("~")
    return re.sub(r"[_.]+", "-", info.partition("-")[0]).lower() if recorded else ""


def _claims(journal: Journal) -> tuple[set[str], set[str]]:
    """The paths that the install's new distributions record, and those that all others do."""
    ours: set[str] = set()
    theirs: set[str] = set()
    for root in journal.roots:
        for name in filter(_project, list_folder(root)):
            info = os.path.join(root, name)
            mine = _project(name) in journal.versions
            claimed = ours if mine else theirs
            claimed.update(walk(info))
            with contextlib.suppress(csv.Error):
                for row in filter(None, csv.reader(read_or_empty(os.path.join(info, "RECORD")).splitlines())):
                    path = os.path.normpath(os.path.join(root, row[0]))
                    claimed.add(path)
                    while _under(path := os.path.dirname(path), journal.roots) and path not in claimed:
                        claimed.add(path)
    return ours, theirs
