"""Read the top-level names of every module in every jax release, from its wheel or sdist. Nothing is run."""

from __future__ import annotations

import ast
import gzip
import hashlib
import io
import json
import pathlib
import tarfile
import warnings
import zipfile
from functools import lru_cache
from typing import Iterator, Mapping, NamedTuple, Sequence

from packaging.version import Version

from jaxfix.index.web import Web
from jaxfix.libraries.jax_names import ANY_NAME, ITSELF
from jaxfix.model.progress import Progress
from tools.audit.store import digest, remembered
from tools.measure import published

FIRST = Version("0.2.0")  # the oldest jax that jaxfix plans


class Module(NamedTuple):
    """What the top level of one source file does."""

    names: set[str]
    stars: list[str]  # the modules from which it imports everything


def build(work: pathlib.Path, old: bytes | None) -> tuple[list[str], dict[str, dict[str, int]]]:
    """The releases, and a mask of them for each name of each module. Those in the `old` file are not read again."""
    releases = [release for release in published.releases("jax") if Version(release.version) >= FIRST]
    table = json.loads(gzip.decompress(old)) if old else {"releases": [], "modules": {}}
    versions = sorted({*table["releases"], *(release.version for release in releases)}, key=Version)
    masks = _renumbered(table["modules"], [versions.index(version) for version in table["releases"]])
    reader = digest([pathlib.Path(__file__)])[:8]
    for release in (release for release in releases if release.version not in table["releases"]):
        found = remembered(work, "names", f"{release.version}-{reader}", lambda r=release: names_in(_sources(r)))
        bit = 1 << versions.index(release.version)
        for module, names in found.items():
            own = masks.setdefault(module, {})
            for name in (ITSELF, *names):
                own[name] = own.get(name, 0) | bit
    return versions, masks


def _renumbered(modules: Mapping[str, Mapping[str, str]], positions: Sequence[int]) -> dict[str, dict[str, int]]:
    """A fix to an older series takes a place in the middle, and moves the bits above it."""

    @lru_cache(maxsize=None)
    def moved(mask: str) -> int:
        return sum(1 << new for old, new in enumerate(positions) if int(mask, 16) >> old & 1)

    return {module: {name: moved(mask) for name, mask in own.items()} for module, own in modules.items()}


def _sources(release: published.Published) -> dict[str, bytes]:
    with Web(published.sources(), Progress()) as web:
        data = web.get(release.file.url).body
    if hashlib.sha256(data).hexdigest() != release.file.sha256:
        raise RuntimeError(f"{release.file.filename} does not have the hash that the index gives")
    if release.file.is_wheel:
        with zipfile.ZipFile(io.BytesIO(data)) as wheel:
            return {name: wheel.read(name) for name in wheel.namelist()}
    with tarfile.open(fileobj=io.BytesIO(data)) as sdist:
        return {member.name.partition("/")[2]: sdist.extractfile(member).read() for member in sdist if member.isfile()}


def names_in(files: Mapping[str, bytes]) -> dict[str, list[str]]:
    """The names of each module of the package jax, given its files by path."""
    modules: dict[str, Module] = {}
    for path, source in files.items():
        if path.startswith("jax/") and path.endswith(".py"):
            *folders, stem = path[: -len(".py")].split("/")
            for depth in range(1, len(folders)):  # a folder with no __init__.py can be imported too
                modules.setdefault(".".join(folders[: depth + 1]), Module(set(), []))
            module = ".".join(folders if stem == "__init__" else [*folders, stem])
            modules[module] = _read(source, module, package=".".join(folders))
    return {module: sorted(_with_stars(module, modules, ())) for module in modules}


def _with_stars(module: str, modules: Mapping[str, Module], importers: Sequence[str]) -> set[str]:
    if module in importers:
        return set()
    if module not in modules:
        return {ANY_NAME}
    found = set(modules[module].names)
    for other in modules[module].stars:
        found |= {name for name in _with_stars(other, modules, (*importers, module)) if not name.startswith("_")}
    return found


def _read(source: bytes, module: str, package: str) -> Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(source)
    found, deprecated = Module(set(), []), {}
    own_parts = {}  # a variable -> the submodule that it holds
    for node in _top_level(tree.body):
        if isinstance(node, ast.Delete):
            found.names.difference_update(target.id for target in node.targets if isinstance(target, ast.Name))
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            found.names.add(node.name)
        elif isinstance(node, ast.Import):
            found.names.update(alias.asname or alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            _add_imported(node, found, module, package)
            if node.module == module:
                own_parts.update((alias.asname, alias.name) for alias in node.names)
        else:
            found.names.update(_assigned(node))
            deprecated.update(_still_served(node))
    found.names.update(name for name, variable in deprecated.items() if own_parts.get(variable) != name)
    has_own_getattr = any(isinstance(node, ast.FunctionDef) and node.name == "__getattr__" for node in tree.body)
    if has_own_getattr and b"_deprecat" not in source.lower():
        found.names.add(ANY_NAME)
    return found


def _top_level(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that may run on import. jax shows type checkers names that it no longer has."""
    for node in body:
        if isinstance(node, ast.If):
            if "TYPE_CHECKING" not in ast.dump(node.test) or isinstance(node.test, ast.UnaryOp):
                yield from _top_level(node.body)
            yield from _top_level(node.orelse)
        elif isinstance(node, ast.Try):
            handlers = [statement for handler in node.handlers for statement in handler.body]
            yield from _top_level([*node.body, *handlers, *node.orelse, *node.finalbody])
        elif isinstance(node, ast.With):
            yield from _top_level(node.body)
        else:
            yield node


def _add_imported(node: ast.ImportFrom, found: Module, module: str, package: str) -> None:
    origin = node.module or ""
    if node.level:
        origin = ".".join(filter(None, [package.rsplit(".", node.level - 1)[0], origin]))
    for alias in node.names:
        if alias.name == "*":
            found.stars.append(origin)
        elif origin != module or alias.asname not in (None, alias.name):  # a submodule has an entry of its own
            found.names.add(alias.asname or alias.name)


def _assigned(node: ast.stmt) -> Iterator[str]:
    if isinstance(node, ast.AnnAssign) and node.value is None:
        return
    for part in ast.walk(node):
        if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
            yield part.id


def _still_served(node: ast.stmt) -> Iterator[tuple[str, str]]:
    """Each name in `_deprecations`, with the variable that it stands for. Its value is None once the name has gone."""
    if "_deprecations" in _assigned(node) and isinstance(getattr(node, "value", None), ast.Dict):
        for key, entry in zip(node.value.keys, node.value.values):
            if isinstance(key, ast.Constant) and isinstance(entry, ast.Tuple):
                value = entry.elts[-1]
                if not (isinstance(value, ast.Constant) and value.value is None):
                    yield key.value, getattr(value, "id", "")
