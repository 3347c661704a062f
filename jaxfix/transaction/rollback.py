"""Put an environment back as its journal describes it. Standard library only, like `journal`."""

from __future__ import annotations

import contextlib
import csv
import os
import shutil
import stat
from typing import Collection, Sequence

from jaxfix.model.errors import JaxfixError
from jaxfix.rules.causes import Cause
from jaxfix.system.files import list_folder, read_or_empty
from jaxfix.transaction import journal, lock, tree
from jaxfix.transaction.journal import Journal


def restore(site: str, sweep: bool = False) -> None:
    """Undo the pending install, if there is one. This can be repeated if it is cut short.

    A new file is removed only if the install is known to have made it or, with `sweep`, if no package owns it.
    """
    try:
        if journal.pending(site):
            record = journal.read(site)
            _remove_what_is_new(record, sweep)
            _remake_folders(record)
            _put_back_files(record, site)
        journal.discard(site)
    except OSError as error:
        raise JaxfixError(
            Cause.INTERRUPTED_INSTALL,
            f"The environment could not be put back yet: {error}. Its files are safe in {journal.folder(site)}.",
            "Mend that, then run `jaxfix install` again; it restores them first.",
        ) from None


def _remove_what_is_new(record: Journal, sweep: bool) -> None:
    ours, theirs = _claims(record)
    ours.update(record.creates)
    present = tree.watched(record.roots, record.touched) | ours
    new = present - set(record.before) - set(record.saved) - theirs
    for path in _in_order_of_removal(new, record.roots):
        name = os.path.basename(path)
        unowned = path not in ours and name != lock.FILENAME
        goes_whole = _is_scrap(name) or tree.project_of(name) in record.versions or (sweep and unowned)
        is_folder = os.path.isdir(path) and not os.path.islink(path)
        if not is_folder:
            if (goes_whole or path in ours) and os.path.lexists(path):
                os.unlink(path)
        elif goes_whole:
            shutil.rmtree(path)
        elif path in ours or path in record.touched or os.path.dirname(path) not in record.roots:
            with contextlib.suppress(OSError):  # it holds somebody else's files
                os.rmdir(path)


def _in_order_of_removal(paths: Collection[str], roots: Sequence[str]) -> list[str]:
    """A folder comes after what is in it. The records come last, so that a repeat still knows which files are ours."""
    records = tuple(path for path in paths if os.path.dirname(path) in roots and path.endswith(".dist-info"))
    deepest_first = sorted(paths, reverse=True)
    return sorted(deepest_first, key=lambda path: path.startswith(records))


def _is_scrap(name: str) -> bool:
    """What installers and Python leave about, and no RECORD lists."""
    return name.startswith(("~", ".tmp")) or name.endswith((".pyc", ".tmp")) or tree.is_develop_file(name)


def _remake_folders(record: Journal) -> None:
    for path, mode in sorted(record.folders.items()):
        if not os.path.isdir(path):
            if os.path.lexists(path):  # the new version has a file in the folder's place
                os.unlink(path)
            os.makedirs(path)
        if stat.S_IMODE(os.stat(path).st_mode) != mode:
            os.chmod(path, mode)


def _put_back_files(record: Journal, site: str) -> None:
    for number, path in enumerate(record.saved):
        copy = journal.saved_copy(site, number)
        if not os.path.lexists(copy):  # it was never saved, or is back already
            continue
        os.makedirs(os.path.dirname(path), exist_ok=True)
        try:
            os.replace(copy, path)
        except OSError:  # another file system, or a folder in the file's place
            shutil.rmtree(path, ignore_errors=True)
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)
            shutil.copy2(copy, path, follow_symlinks=False)


def _claims(record: Journal) -> tuple[set[str], set[str]]:
    """The paths that the install's new distributions record, and those that all others do."""
    ours: set[str] = set()
    theirs: set[str] = set()
    for root in record.roots:
        for name in list_folder(root):
            project = tree.project_of(name)
            if project in record.versions:
                _claim(ours, os.path.join(root, name), record.roots)
            elif project:
                _claim(theirs, os.path.join(root, name), record.roots)
    return ours, theirs


def _claim(claimed: set[str], info: str, roots: Sequence[str]) -> None:
    """Add a .dist-info folder, the files in its RECORD, and their folders up to a root."""
    claimed.update(tree.walk(info))
    inside_a_root = tuple(root + os.sep for root in roots)
    with contextlib.suppress(csv.Error):
        for row in filter(None, csv.reader(read_or_empty(os.path.join(info, "RECORD")).splitlines())):
            path = os.path.normpath(os.path.join(os.path.dirname(info), row[0]))
            claimed.add(path)
            folder = os.path.dirname(path)
            while folder.startswith(inside_a_root) and folder not in claimed:
                claimed.add(folder)
                folder = os.path.dirname(folder)
