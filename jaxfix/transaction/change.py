"""Save what an install will replace, so that it can be undone with no network."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from typing import Iterable, Iterator, Sequence

from jaxfix.environment import dists
from jaxfix.model import names
from jaxfix.model.environment import Dist, Environment, Layout
from jaxfix.model.errors import JaxfixError
from jaxfix.system import calls
from jaxfix.system.files import list_folder
from jaxfix.transaction import journal
from jaxfix.transaction.journal import Journal

_SMALL = 2**20


class Transaction:
    """Undone on leaving, unless `commit` was called."""

    def __init__(
        self, layout: Layout, versions: dict[str, str], leaving: Sequence[Dist], arriving: Iterable[str], builds: bool
    ) -> None:
        """`builds` means that pip will build something whose files are not among those `arriving`."""
        self._site = layout.purelib
        self._journal = _describe(layout, versions, leaving, set(arriving), builds)
        self._open = self._unforeseen = False

    @contextlib.contextmanager
    def unforeseen(self) -> Iterator[None]:
        """A step that writes files nobody has listed. If it is cut short, every unowned new file counts as its own."""
        self._unforeseen = True
        yield
        self._unforeseen = False

    def __enter__(self) -> Transaction:
        journal.discard(self._site)
        self._open = True
        try:
            journal.write(self._site, self._journal)
            for number, path in enumerate(self._journal.saved):
                _save(path, journal.saved_copy(self._site, number))
        except BaseException:
            self.undo()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()

    def commit(self) -> None:
        with calls.uninterrupted():
            self._open = False
            journal.discard(self._site)

    def undo(self) -> None:
        with calls.uninterrupted():
            if self._open:
                self._open = False
                restore(self._site, sweep=self._unforeseen)


def refuse_if_superseded(environment: Environment) -> None:
    """Going back is wrong once the user has mended a killed install by hand and built on the result."""
    site = environment.layout.purelib
    record = journal.read(site)
    old = journal.versions_in(record.before)
    markers = environment.platform.markers()
    signs = []
    for dist in (dist for dist in environment.dists.values() if not dist.inherited):
        planned = record.versions.get(dist.name)
        if planned and names.version(dist.version) not in map(names.version, (planned, old.get(dist.name, planned))):
            signs.append(f"{dist} was installed")
        elif planned is None and dist.info not in record.before:
            for wanted in names.active(dist.requires, markers):
                name = names.normalise(wanted.name)
                if name in record.versions and not (name in old and names.admits(str(wanted.specifier), old[name])):
                    signs.append(f"{dist} was installed, and needs the new {name}")
    if signs:
        raise JaxfixError(
            "interrupted-install",
            f"An install was cut off here, and since then {signs[0]}. Restoring would undo that.",
            f"To keep the environment as it is now, delete {os.path.join(site, journal.FOLDER)}. "
            "To go back to how it was before that install, add --allow interrupted-install.",
        )


def restore(site: str, sweep: bool = False) -> None:
    try:
        journal.roll_back(site, sweep) if journal.pending(site) else journal.discard(site)
    except OSError as error:
        raise JaxfixError(
            "interrupted-install",
            f"The environment could not be put back yet: {error}. Its files are safe in {site}/{journal.FOLDER}.",
            "Mend that, then run `jaxfix install` again; it restores them first.",
        ) from None


def _save(path: str, copy: str) -> None:
    # Installers unlink a file before writing it, so a second link keeps the old contents. Only .pth files are edited.
    if not path.endswith(".pth") and not os.path.islink(path):
        with contextlib.suppress(OSError):
            return os.link(path, copy)
        if os.path.getsize(path) > _SMALL:
            with contextlib.suppress(OSError):
                return os.rename(path, copy)
    shutil.copy2(path, copy + ".part", follow_symlinks=False)
    os.rename(copy + ".part", copy)
    return None


def _describe(
    layout: Layout, versions: dict[str, str], leaving: Sequence[Dist], arriving: set[str], builds: bool
) -> Journal:
    roots = [*layout.sites, layout.scripts]
    if layout.purelib != layout.platlib:  # which of the two a wheel goes to is the installer's choice
        arriving |= {
            layout.purelib + path[len(layout.platlib) :] for path in arriving if path.startswith(layout.platlib)
        }
    files = arriving | {path for dist in leaving for path in (*dists.paths(dist), *journal.walk(dist.info))}
    for folder in {os.path.dirname(path) for path in files if path.endswith(".py")}:
        files.add(os.path.join(folder, "__pycache__"))
        files.update(journal.walk(os.path.join(folder, "__pycache__")))
    touched = {top for path in files for top in _tops(path, roots)}
    before = journal.watched(roots, touched)
    outside = {above for path in files if not any(_tops(path, roots)) for above in _upwards(path)}
    before |= set(filter(os.path.lexists, outside))
    if builds:  # its entry points may land on another package's script
        scripts = (name for name in list_folder(layout.scripts) if _is_script(layout, name))
        files.update(os.path.join(layout.scripts, name) for name in scripts)
    for site in layout.sites if builds or any(dist.info.endswith(".egg-info") for dist in leaving) else ():
        files.update(os.path.join(site, name) for name in list_folder(site) if journal.is_develop_file(name))
    modes = {path: os.lstat(path).st_mode for path in before | files if os.path.lexists(path)}
    folders = {path: stat.S_IMODE(mode) for path, mode in modes.items() if stat.S_ISDIR(mode)}

    return Journal(
        versions,
        roots,
        sorted(touched),
        sorted(before),
        {path: mode for path, mode in folders.items() if path in outside or touched.intersection(_tops(path, roots))},
        sorted(path for path in {*outside, *arriving, *roots} if not os.path.lexists(path)),
        sorted(path for path in files if path in modes and path not in folders),
    )


def _tops(path: str, roots: Sequence[str]) -> Iterator[str]:
    for root in roots:
        if path.startswith(root + os.sep):
            yield os.path.join(root, path[len(root) + 1 :].partition(os.sep)[0])


def _upwards(path: str) -> Iterator[str]:
    while path != os.path.dirname(path):
        yield path
        path = os.path.dirname(path)


def _is_script(layout: Layout, name: str) -> bool:
    """A small regular file in an environment's own bin; the system's bin holds too much that is not Python's."""
    path = os.path.join(layout.scripts, name)
    return (
        layout.scripts != "/usr/bin"
        and os.path.isfile(path)
        and not os.path.islink(path)
        and os.path.getsize(path) < 4096
    )
