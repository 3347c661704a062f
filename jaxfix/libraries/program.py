"""Find the names that the user's own scripts, packages and notebooks take from packages. Nothing of theirs is run."""

from __future__ import annotations

import json
import os
import re
import stat
from typing import Iterator, NamedTuple, Sequence

from jaxfix.libraries import program_reader, reader
from jaxfix.model.libraries import Name
from jaxfix.system.files import decode_requirements, list_folder

MAX_SCRIPT_BYTES = 2 * 2**20
MAX_NOTEBOOK_BYTES = 64 * 2**20  # most of a notebook is its output
MAX_BYTES = 16 * 2**20  # of code that mentions jax; parsing that much takes several seconds
_MAX_OTHER_BYTES = 4 * 2**20
MAX_PATHS = 100_000
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_NEVER_SOURCE = ("site-packages", "dist-packages", "node_modules", "__pycache__")
# These hold data or build products, unless they are packages.
_SELDOM_SOURCE = (
    *("build", "dist", "data", "dataset", "datasets", "checkpoints", "ckpts", "weights"),
    *("logs", "outputs", "results", "runs", "wandb", "mlruns"),
)
# What only these need is no part of what the project needs.
_ACCESSORY = re.compile(
    r"(?i)(^|/)(tests?|testing|docs?|examples?|demos?|notebooks|tutorials|benchmarks?)/"
    r"|(^|/)(test_[^/]*|[^/]*_test|conftest)\.py$|\.ipynb$"
)
# These run in another environment, or are written by a build and would make the project seem new.
_NOT_OF_THE_PROGRAM = re.compile(r"(setup|versioneer|noxfile|docs?/(source/)?conf|(.*/)?_version)\.py")
_OF_MODULES = (".py", ".pyx", ".so")
_SHELL_OR_MAGIC = r"(?m)^([ \t]*)(?:[\w, ]+= *)?[%!](?![ =]).*$|^([ \t]*)! .*$"
_CELL_MAGIC_OVER_PYTHON = r"%%(time|timeit|capture|prun)\b"


class Place(NamedTuple):
    """A line of a file, or of one cell of a notebook."""

    path: str
    line: int
    cell: int | None = None
    on_import: bool = False  # the line runs whenever the file does

    def __str__(self) -> str:
        if self.cell is None:
            return f"{self.path}:{self.line}"
        return f"{self.path}, cell {self.cell}, line {self.line}"


class Program:
    """The code under some paths: where it uses each name, and what could not be read."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths
        self.places: dict[Name, list[Place]] = {}
        self.unparsed: list[str] = []  # Python 2, a later Python than this one, or a damaged notebook
        self.too_large: list[str] = []
        self.is_cut_short = False  # the limit on the whole was reached
        self._own_modules = modules_near(os.curdir)
        self.newest = 0.0  # when a file was last changed
        self._bytes_parsed = self._other_bytes = self._paths_seen = 0
        self._files: set[str] = set()
        self._accessories: set[str] = set()
        for path in sorted(paths, key=os.path.isdir):  # a file that is named is no accessory
            folder = path if os.path.isdir(path) else os.path.dirname(path)
            self._own_modules.update(modules_near(os.path.abspath(folder)), [os.path.basename(os.path.abspath(folder))])
            for file in self._files_at(path):
                below = os.path.relpath(file, path).replace(os.sep, "/")
                if _ACCESSORY.search(below) and os.path.realpath(file) not in self._files:
                    self._accessories.add(file)
                if not _NOT_OF_THE_PROGRAM.fullmatch(below):
                    self._add(file)

    def is_own(self, name: Name) -> bool:
        """A script in a package may also import the file beside it."""
        beside = ((os.path.dirname(place.path), place.path) for place in self.places.get(name, ()))
        files = ((os.path.join(folder, f"{name.top}.py"), path) for folder, path in beside)
        return name.top in self._own_modules or any(file != path and os.path.isfile(file) for file, path in files)

    def is_essential(self, place: Place) -> bool:
        """Whether it lies outside the tests, examples and docs, or in a file that was named."""
        return place.path not in self._accessories

    def _files_at(self, top: str) -> Iterator[str]:
        """Nearest the top first, so that a limit cuts off what matters least. Links to folders are not followed."""
        if not os.path.isdir(top):
            yield top
            return
        folders = [top]
        for folder in folders:
            for name in list_folder(folder):
                self._paths_seen += 1
                if self._paths_seen > MAX_PATHS or self._bytes_parsed > MAX_BYTES:
                    self.is_cut_short = True
                    return
                path = os.path.normpath(os.path.join(folder, name))
                if name.startswith("."):
                    continue
                if os.path.isdir(path) and not os.path.islink(path) and _holds_source(path):
                    folders.append(path)
                elif name.lower().endswith((".py", ".ipynb")):
                    yield path
                if name.endswith(_OF_MODULES):
                    self._own_modules.update(_importable_in(path, top))

    def _add(self, path: str) -> None:
        is_notebook = path.lower().endswith(".ipynb")
        text = self._text_of(path, MAX_NOTEBOOK_BYTES if is_notebook else MAX_SCRIPT_BYTES)
        if "jax" not in text:
            self._add_without_jax(path, text, is_notebook)
            return
        if is_notebook:
            self._add_notebook(path, text)
            return
        uses = self._uses_in(text)
        if uses is None:
            self.unparsed.append(path)
        for use in uses or ():
            self._note(use, Place(path, use.line))

    def _add_without_jax(self, path: str, text: str, is_notebook: bool) -> None:
        """These have a limit of their own, so that they never crowd out the files that choose the jax."""
        if not is_notebook and self._other_bytes < _MAX_OTHER_BYTES:
            self._other_bytes += len(text)
            for use in program_reader.read(_parsable(text)) or ():
                self._note(use, Place(path, use.line))

    def _text_of(self, path: str, limit: int) -> str:
        try:
            real = os.path.realpath(path)
            facts = os.stat(real)
            if real in self._files or not stat.S_ISREG(facts.st_mode):  # a pipe would never end
                return ""
            self._files.add(real)
            self.newest = max(self.newest, facts.st_mtime)
            if facts.st_size > limit:
                self.too_large.append(path)
                return ""
            with open(real, "rb") as file:
                return decode_requirements(file.read(limit))
        except OSError:
            self.unparsed.append(path)
            return ""

    def _uses_in(self, text: str) -> Sequence[reader.Use] | None:
        self._bytes_parsed += len(text)
        return program_reader.read(_parsable(text))

    def _add_notebook(self, path: str, text: str) -> None:
        """The cells are read as one file, since each sees the imports of those before it."""
        cells = _code_cells(text)
        if cells is None or sum(map(len, cells.values())) > MAX_SCRIPT_BYTES:
            (self.unparsed if cells is None else self.too_large).append(path)
            return
        lines: list[str] = []
        places: list[Place] = []
        for number, source in cells.items():
            if reader.is_python(_parsable(source)):
                own = source.split("\n")
                lines += own
                places += (Place(path, line, number) for line in range(1, len(own) + 1))
        for use in self._uses_in("\n".join(lines)) or ():
            self._note(use, places[use.line - 1])

    def _note(self, use: reader.Use, place: Place) -> None:
        self.places.setdefault(use.name, []).append(place._replace(on_import=use.on_import))


def _module_in(filename: str) -> str:
    return filename.partition(".")[0]


def _importable_in(path: str, top: str) -> Iterator[str]:
    """Scripts change sys.path, so each part of a path may be imported by its name, down to the first package."""
    folder = top
    for part in os.path.relpath(path, top).split(os.sep):
        yield _module_in(part)
        folder = os.path.join(folder, part)
        if os.path.isfile(os.path.join(folder, "__init__.py")):
            return


def modules_near(folder: str) -> set[str]:
    """Those in a folder and one below. A folder with no code, such as the logs in `wandb`, is none."""
    paths = [os.path.join(folder, name) for name in list_folder(folder) if not name.startswith(".")]
    paths += [os.path.join(path, name) for path in filter(_holds_source, paths) for name in list_folder(path)]
    return {module for path in paths if path.endswith(_OF_MODULES) for module in _importable_in(path, folder)}


def _holds_source(folder: str) -> bool:
    def has(name: str) -> bool:
        return os.path.exists(os.path.join(folder, name))

    name = os.path.basename(folder).lower()
    if name in _NEVER_SOURCE or name.endswith(".egg-info") or any(map(has, _MARKS_OF_AN_ENVIRONMENT)):
        return False
    return name not in _SELDOM_SOURCE or has("__init__.py")


def _parsable(text: str) -> str:
    """Bytes of an unknown code page can only be in comments and strings, where any letter will do."""
    return re.sub("[\ud800-\udfff]", "x", text)


def _code_cells(text: str) -> dict[int, str] | None:
    """The Python in each code cell, by its number among all the cells. None if this is no notebook."""
    try:
        cells = enumerate(json.loads(text)["cells"], 1)
        sources = {number: "".join(cell["source"]) for number, cell in cells if cell["cell_type"] == "code"}
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return {number: _without_magics(source) for number, source in sources.items()}


def _without_magics(source: str) -> str:
    source = re.sub(r"\r\n?", "\n", source)
    if reader.is_python(_parsable(source)):
        return source
    if source.lstrip().startswith("%%") and not re.match(_CELL_MAGIC_OVER_PYTHON, source.lstrip()):
        return ""
    source = re.sub(r"(?m)^([ \t]*)%time(?:it)? +(?!-)", r"\1", source)
    return re.sub(_SHELL_OR_MAGIC, r"\1\2pass", source)
