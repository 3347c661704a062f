"""Tell from the files of a release whether it has a name. Nothing of it is run."""

from __future__ import annotations

import ast
import os
import re
from typing import Callable, Iterable, Iterator, NamedTuple

from jaxfix.environment import dists
from jaxfix.libraries import reader
from jaxfix.model.environment import Dist
from jaxfix.model.libraries import Name

_FILE_OF_A_MODULE = re.compile(r"(\w+(?:/\w+)*?)(?:/__init__)?\.(py|pyi|(?:[\w-]+\.)?(?:so|pyd))")
_MAKES_NAMES = rb"def __getattr__|__getattr__ *[,=]|globals\(\)|locals\(\)|sys\.modules|\bexec\(|\bsetattr\("
_MAKES_MODULES = rb"sys\.modules|__path__|meta_path"
_MAX_STARS = 40  # of `import *`, followed for one name
_MAX_FILES_SEARCHED = 4000


class _Module(NamedTuple):
    """What the top level of one source file binds."""

    bound: frozenset[str] = frozenset()
    stars: tuple[str, ...] = ()  # the modules that it takes every name of
    makes_names: bool = True  # in ways that cannot be read
    exported: frozenset[str] | None = None  # its __all__, where that is one plain list


class Surface:
    """The modules of one release. Where their source leaves a doubt, the answer is None."""

    def __init__(self, paths: Iterable[str] = (), load: Callable[[str], bytes] = lambda _: b"") -> None:
        self._load = load
        self._sources: dict[str, str] = {}
        self._stubs: dict[str, str] = {}
        self._modules: set[str] = set()
        self._parsed: dict[str, _Module] = {}
        for match in filter(None, map(_FILE_OF_A_MODULE.fullmatch, paths)):
            module = match[1].replace("/", ".")
            if match[2] == "pyi":
                self._stubs[module] = match[0]
                continue
            self._modules.add(module)
            if match[2] == "py":
                self._sources[module] = match[0]
        self._folders = {parent for module in self._modules for parent in _with_parents(module)}

    @classmethod
    def of_installed(cls, dist: Dist) -> Surface:
        def load(path: str) -> bytes:
            try:
                with open(os.path.join(dist.site, path), "rb") as file:
                    return file.read()
            except OSError:
                return b""

        return cls((path.replace(os.sep, "/") for path in dists.recorded(dist)), load)

    def provides(self, dotted: str) -> bool:
        """Whether a name leads into its code. A namespace such as `google` is shared, so that alone does not count."""
        return dotted in self._folders or not self._modules.isdisjoint(_with_parents(dotted))

    def has(self, name: Name) -> bool | None:
        if not self.provides(str(name)):
            return False if self._modules else None
        if name.module not in self._folders:
            parents = (self._sources[parent] for parent in _with_parents(name.module) if parent in self._sources)
            return None if any(re.search(_MAKES_MODULES, self._load(path)) for path in parents) else False
        module = name.module
        for attribute in name.attributes:
            if f"{module}.{attribute}" not in self._folders:
                return self._has_attribute(module, attribute)
            module = f"{module}.{attribute}"
        return True

    def defines(self, word: str, anywhere: bool = False) -> bool | None:
        """Whether some file has a class, function or variable of that name at its top. `anywhere` adds methods."""
        if len(self._sources) > _MAX_FILES_SEARCHED:
            return None
        indent = r"[ \t]*" if anywhere else ""
        pattern = re.compile(rf"(?m)^(?:{indent}(?:def|class) {re.escape(word)}\b|{re.escape(word)} *[=:])".encode())
        sources = map(self._load, self._sources.values())
        return any(word.encode() in source and pattern.search(source) for source in sources)

    def _has_attribute(self, module: str, attribute: str) -> bool | None:
        if attribute.startswith("__"):
            return None
        queue, is_in_doubt = [module], False
        for each in queue:
            code, stub = self._parse(self._sources.get(each)), self._parse(self._stubs.get(each))
            if each != module and code.exported is not None and attribute not in code.exported:
                continue  # `import *` does not take it
            if attribute in code.bound or attribute in stub.bound:
                return True
            best = stub if each in self._stubs else code
            is_in_doubt = is_in_doubt or best.makes_names
            queue += (star for star in best.stars if star not in queue)
            if len(queue) > _MAX_STARS:
                is_in_doubt = True
                break
        if not is_in_doubt:
            return False
        # A lazy package of pure Python must still spell the name out here, as protobuf does, or define it somewhere.
        is_all_here = self._modules == self._sources.keys() and self._modules.issuperset(queue)
        if not is_all_here or attribute.encode() in self._load(self._sources[module]):
            return None
        return self.defines(attribute)

    def _parse(self, path: str | None) -> _Module:
        if path is None:
            return _Module()
        if path not in self._parsed:
            self._parsed[path] = _read(self._load(path), path.rpartition("/")[0].replace("/", "."))
        return self._parsed[path]


def _read(source: bytes, package: str) -> _Module:
    try:
        tree = reader.parse(source)
    except reader.UNREADABLE:
        return _Module()
    bound, stars, makes_names = set(), [], re.search(_MAKES_NAMES, source) is not None
    for node in _at_the_top(tree):
        if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
            stars.append(reader.imported_module(node, package))
        elif isinstance(node, ast.alias):
            bound.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            bound.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bound.add(node.id)
        elif makes_names and isinstance(node, ast.Constant) and isinstance(node.value, str):
            bound.add(node.value)  # as in a table of lazy or deprecated names
    return _Module(frozenset(bound), tuple(stars), makes_names, _exported(tree, source))


def _exported(tree: ast.AST, source: bytes) -> frozenset[str] | None:
    assignments = (node for node in ast.iter_child_nodes(tree) if isinstance(node, ast.Assign))
    value = next((node.value for node in assignments if getattr(node.targets[0], "id", "") == "__all__"), None)
    if source.count(b"__all__") != 1 or not isinstance(value, (ast.List, ast.Tuple)):
        return None
    listed = [each.value for each in value.elts if isinstance(each, ast.Constant)]
    return frozenset(map(str, listed)) if len(listed) == len(value.elts) else None


def _at_the_top(tree: ast.AST) -> Iterator[ast.AST]:
    """Every node outside functions and classes, whichever branch it is on."""
    queue = [tree]
    for node in queue:
        yield node
        if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)) or node.name == "__getattr__":
            queue += ast.iter_child_nodes(node)


def _with_parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts) + 1)]
