"""Check the shape of the source: who imports whom, between packages and inside each. The lint session runs it."""

from __future__ import annotations

import ast
import pathlib
import sys
from typing import Container, Iterator, NamedTuple

PACKAGE = pathlib.Path(__file__).resolve().parent.parent / "jaxfix"

_FOUNDATION = ("base", "rules", "model")
_WITH_SYSTEM = (*_FOUNDATION, "system")
# Each package, and the others that it may import. A package is listed after all of those, which rules out a circle.
LAYERS: dict[str, tuple[str, ...]] = {
    "base": (),
    "rules": ("base",),
    "model": ("base", "rules"),
    "compat": _FOUNDATION,
    "candidates": (*_FOUNDATION, "compat"),
    "wording": _FOUNDATION,
    "system": _FOUNDATION,
    "probes": (),
    "detection": _WITH_SYSTEM,
    "environment": _WITH_SYSTEM,
    "request": _WITH_SYSTEM,
    "libraries": (*_WITH_SYSTEM, "compat", "environment"),
    "pip": (*_WITH_SYSTEM, "environment"),
    "index": (*_WITH_SYSTEM, "environment", "pip"),
    "transaction": (*_WITH_SYSTEM, "environment"),
    "verifier": (*_WITH_SYSTEM, "compat", "wording", "detection", "environment", "libraries", "probes"),
    "doctor": (*_WITH_SYSTEM, "compat", "wording", "detection", "libraries", "transaction"),
    "backends": (
        *_WITH_SYSTEM,
        "compat",
        "candidates",
        "wording",
        "detection",
        "environment",
        "probes",
        "verifier",
        "doctor",
    ),
    "planner": (*_FOUNDATION, "compat", "candidates", "backends"),
    "export": (*_WITH_SYSTEM, "compat", "wording", "environment", "request"),
    "embedded": (*_WITH_SYSTEM, "environment"),
    "workflows": (
        *_WITH_SYSTEM,
        *("compat", "candidates", "planner", "detection", "environment", "libraries", "pip", "index", "transaction"),
        *("verifier", "doctor", "backends", "export", "request"),
    ),
    "cli": (
        *_WITH_SYSTEM,
        *(
            "wording",
            "detection",
            "environment",
            "request",
            "pip",
            "index",
            "transaction",
            "verifier",
            "doctor",
            "export",
        ),
        *("compat", "backends", "workflows"),
    ),
}
TOP_MODULES = ("__init__", "__main__")
# These work on records alone.
PURE = (*_FOUNDATION, "compat", "candidates", "planner", "wording")
_OUTSIDE_WORLD = ("subprocess", "socket", "shutil", "tempfile", "glob", "pathlib", "threading", "time", "httpx")


class Module(NamedTuple):
    """One source file."""

    path: pathlib.PurePosixPath  # below the package
    tree: ast.Module

    @property
    def layer(self) -> str:
        return pathlib.PurePosixPath(self.path.parts[0]).stem

    @property
    def name(self) -> str:
        """As it is imported."""
        parts = self.path.with_suffix("").parts
        return ".".join(["jaxfix", *(part for part in parts if part != "__init__")])


def read(package: pathlib.Path) -> Iterator[Module]:
    for path in sorted(package.rglob("*.py")):
        text = path.read_text(encoding="utf-8")
        relative = pathlib.PurePosixPath(path.relative_to(package).as_posix())
        yield Module(relative, ast.parse(text))


def _imports(tree: ast.Module) -> Iterator[tuple[int, list[str]]]:
    """The line and the dotted name of each import, wherever it stands. A relative one begins with an empty part."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield node.lineno, alias.name.split(".")
        elif isinstance(node, ast.ImportFrom) and node.level:
            yield node.lineno, [""]
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield node.lineno, f"{node.module}.{alias.name}".split(".")


def order_problems(layers: dict[str, tuple[str, ...]]) -> Iterator[str]:
    earlier: set[str] = set()
    for layer, allowed in layers.items():
        for other in sorted(set(allowed) - earlier):
            yield f"{layer} may import {other}, which is not listed before it"
        earlier.add(layer)


def import_problems(module: Module) -> Iterator[str]:
    if module.layer in TOP_MODULES:
        return
    if module.layer not in LAYERS or len(module.path.parts) == 1:
        yield f"{module.path}: it is in no package that LAYERS lists"
        return
    allowed = {module.layer, *LAYERS[module.layer], "__version__"}
    for line, (top, *below) in _imports(module.tree):
        if not top:
            yield f"{module.path}:{line}: a relative import hides which package it reaches"
        elif top == "jaxfix" and (module.layer == "probes" or not allowed.issuperset(below[:1])):
            yield f"{module.path}:{line}: {module.layer} may not import {'.'.join([top, *below[:1]])}"
        elif top in _OUTSIDE_WORLD and module.layer in PURE:
            yield f"{module.path}:{line}: {module.layer} is pure, and may not import {top}"


def _imported_modules(module: Module, known: Container[str]) -> Iterator[str]:
    """`from a import b` imports a.b if that is a module, and otherwise a."""
    for _, parts in _imports(module.tree):
        while parts and ".".join(parts) not in known:
            parts.pop()
        if parts:
            yield ".".join(parts)


def circle_problems(modules: list[Module]) -> Iterator[str]:
    """An import inside a function or under TYPE_CHECKING counts: it hides a circle, and does not undo it."""
    layers = {module.name: module.layer for module in modules}
    imports = {}
    for module in modules:
        imported = set(_imported_modules(module, layers))
        imports[module.name] = sorted(name for name in imported if layers[name] == module.layer)
    visited: set[str] = set()

    def visit(name: str, trail: list[str]) -> Iterator[str]:
        if name in trail:
            yield "import circle: " + " -> ".join([*trail[trail.index(name) :], name])
        elif name not in visited:
            visited.add(name)
            for other in imports[name]:
                yield from visit(other, [*trail, name])

    for name in imports:
        yield from visit(name, [])


def problems(modules: list[Module]) -> Iterator[str]:
    yield from order_problems(LAYERS)
    for module in modules:
        yield from import_problems(module)
    yield from circle_problems(modules)


def main() -> int:
    modules = list(read(PACKAGE))
    found = list(problems(modules))
    for problem in found:
        print(problem)
    print(f"{len(modules)} modules, {len(found)} problems")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
