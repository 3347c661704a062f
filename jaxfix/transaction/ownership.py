"""Tell the files that an install made from those that others made meanwhile. Standard library only, like `journal`."""

from __future__ import annotations

import os
import re
from typing import Iterator

from jaxfix.environment import develop
from jaxfix.system.files import csv_rows, list_folder, read_whole
from jaxfix.transaction import moves, tree
from jaxfix.transaction.journal import Journal

_UV_TEMPORARY = re.compile(r"\.tmp[A-Za-z0-9]{6}")
_PIP_STASH_MARKS = "-~.=%0123456789"


class Ownership:
    """Who has a claim on which paths, by the journal and by the records that are in site-packages now."""

    def __init__(self, record: Journal) -> None:
        self._record = record
        self._resolve = tree.Resolver()
        self.ours = set(map(self._resolve, record.creates))  # the install's
        self.theirs: set[str] = set()  # any other distribution's
        self.newcomers: set[str] = set()  # those of the others that were installed since
        self.our_sources: set[str] = set()  # the folders that the install's egg-links name
        before = set(record.before)
        for root in record.roots:
            for name in list_folder(root):
                self._add(os.path.join(root, name), is_new=os.path.join(root, name) not in before)

    def _add(self, entry: str, is_new: bool) -> None:
        project = tree.project_of(os.path.basename(entry))
        if not project:
            return
        claimed = self._claimed_by(entry)
        if project not in self._record.versions:
            self.theirs |= claimed
            if is_new:
                self.newcomers |= claimed
            return
        # An old record that is still or again in place may name files that were neither saved nor listed.
        if is_new or entry.endswith(".egg-link") or self._was_rewritten(entry):
            self.ours |= claimed
        if entry.endswith(".egg-link"):
            self.our_sources.add(develop.link_target(entry) or "")

    def _was_rewritten(self, info: str) -> bool:
        """Whether the same version was installed again: its old RECORD is with the saved files."""
        return self._record.copy_of(os.path.join(info, "RECORD")) is not None

    def _claimed_by(self, entry: str) -> set[str]:
        """A record, the files that it lists, and their folders up to a root."""
        claimed = set(tree.walk(entry))
        inside_a_root = tuple(root + os.sep for root in self._record.roots)
        for path in map(self._resolve, _listed_in(entry)):
            claimed.add(path)
            folder = os.path.dirname(path)
            while folder.startswith(inside_a_root) and folder not in claimed:
                claimed.add(folder)
                folder = os.path.dirname(folder)
        return claimed

    def is_scrap(self, path: str) -> bool:
        """Whether it is something that an installer or Python leaves about, and no record lists."""
        name = os.path.basename(path)
        if tree.is_bytecode(path) or name.endswith(moves.PARTIAL_SUFFIX) or _UV_TEMPORARY.fullmatch(name):
            return True
        return name.startswith("~") and any(_is_stash_of(path, folder) for folder in self._record.folders)


def _listed_in(entry: str) -> Iterator[str]:
    if not entry.endswith(".dist-info"):
        return
    for row in csv_rows(read_whole(os.path.join(entry, "RECORD"))):
        yield os.path.normpath(os.path.join(os.path.dirname(entry), row[0]))


def _is_stash_of(path: str, folder: str) -> bool:
    """While pip removes a folder, it keeps it under a name such as ~ax or ~-x for jax."""
    (parent, name), (their_parent, original) = os.path.split(path), os.path.split(folder)
    return parent == their_parent and len(name) == len(original) and original.endswith(name.lstrip(_PIP_STASH_MARKS))
