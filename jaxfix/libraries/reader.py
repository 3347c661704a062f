"""Find the names of jax, or of any package, that a source file uses, without running it.

Code that has prepared for a name's absence is left out: `try` blocks, and branches on a version or on `hasattr`.
"""

from __future__ import annotations

import ast
import re
import warnings
from functools import lru_cache
from typing import Iterable, Iterator, NamedTuple, Sequence

from jaxfix.model.libraries import Name

_GUARD_WORD = re.compile(r"(?i)version|hasattr|getattr|find_spec|type_checking|available|installed|^_?(has|is)_|jax_")
UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


class Use(NamedTuple):
    """One place where code needs something of another package."""

    name: Name
    line: int
    on_import: bool  # the line runs when its module is imported


class Reading(NamedTuple):
    """What one source file needs."""

    uses: tuple[Use, ...] = ()
    imports: tuple[str, ...] = ()  # the modules that it may import when it is imported itself
    is_script: bool = False  # importing it would set it to work


@lru_cache(maxsize=2048)  # releases share files, and one release is read for several Pythons
def read(source: bytes, package: str = "") -> Reading:
    """`package` is the one that its relative imports start from. A file that cannot be parsed needs nothing."""
    try:
        tree, reader = parse(source), Reader(package)
        reader.module(tree)
    except UNREADABLE:
        return Reading()
    return Reading(tuple(reader.uses), tuple(reader.imports), any(map(_does_work, tree.body)))


def is_python(source: str) -> bool:
    try:
        parse(source)
    except UNREADABLE:
        return False
    return True


def parse(source: str | bytes) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source)


def _does_work(node: ast.stmt) -> bool:
    is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    return is_call or isinstance(node, (ast.For, ast.While, ast.With))


def imported_module(node: ast.ImportFrom, package: str) -> str:
    """The full name of what follows `from`."""
    if not node.level:
        return node.module or ""
    return ".".join(filter(None, [package.rsplit(".", node.level - 1)[0], node.module]))


def words_in(node: ast.AST) -> Iterator[str]:
    """Its variables and attributes."""
    return (getattr(part, "id", "") or getattr(part, "attr", "") for part in ast.walk(node))


def _bound_in(function: ast.AST) -> Iterator[str]:
    for node in ast.walk(function):
        if isinstance(node, ast.arg):
            yield node.arg
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id


class Reader(ast.NodeVisitor):
    """Walks a module, and then its functions, which see the aliases that the whole module has made."""

    def __init__(self, package: str = "") -> None:
        self.uses: list[Use] = []
        self.imports: list[str] = []
        self._package = package
        self._aliases: dict[str, tuple[str, ...]] = {}  # a variable -> its package, and the attributes that lead to it
        self._functions: list[ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda] = []
        self._on_import = True
        self._evaluates_annotations = True

    def module(self, tree: ast.Module) -> None:
        self._block(tree.body)
        self._on_import = False
        at_the_top = self._aliases
        for function in self._functions:
            self._aliases = at_the_top
            self._body_of(function)

    def _body_of(self, function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        outer, local = self._aliases, set(_bound_in(function))
        self._aliases = {alias: path for alias, path in outer.items() if alias not in local}
        if isinstance(function, ast.Lambda):
            self.visit(function.body)
        else:
            self._block(function.body)
        self._aliases = outer

    def _block(self, body: Sequence[ast.stmt]) -> None:
        for node in body:
            self.visit(node)
            if isinstance(node, ast.If) and isinstance(node.body[-1], ast.Return) and self._is_guard(node.test):
                return  # the rest is that branch's other half

    def _follows(self, module: str) -> bool:
        return module.partition(".")[0] == "jax"

    def _is_guard(self, test: ast.AST) -> bool:
        return any(map(_GUARD_WORD.search, words_in(test)))

    def _each(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in filter(None, nodes):
            self.visit(node)

    def _use(self, name: Name, node: ast.stmt | ast.expr) -> None:
        self.uses.append(Use(name, node.lineno, self._on_import))

    def _note_import(self, *modules: str) -> None:
        if self._on_import:
            self.imports += modules

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self._note_import(alias.name)
            variable = alias.asname or alias.name.partition(".")[0]
            self._aliases.pop(variable, None)
            if self._follows(alias.name):
                self._use(Name(alias.name), node)
                self._aliases[variable] = tuple(alias.name.split(".")) if alias.asname else (variable,)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = imported_module(node, self._package)
        for alias in node.names:
            self._note_import(module, f"{module}.{alias.name}")
            self._aliases.pop(alias.asname or alias.name, None)
            if (module, alias.name) == ("__future__", "annotations"):
                self._evaluates_annotations = False
            elif node.level or not self._follows(module):
                continue
            elif alias.name == "*":
                self._use(Name(module), node)
            else:
                self._use(Name(module, (alias.name,)), node)
                self._aliases[alias.asname or alias.name] = (*module.split("."), alias.name)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        chain: list[str] = []
        start: ast.expr = node
        while isinstance(start, ast.Attribute):
            if isinstance(start.ctx, ast.Load):
                chain.insert(0, start.attr)
            start = start.value
        if isinstance(start, ast.Name) and start.id in self._aliases:
            top, *attributes = self._aliases[start.id]
            self._use(Name(top, (*attributes, *chain)), node)
        else:
            self.visit(start)

    def visit_Name(self, node: ast.Name) -> None:
        if not isinstance(node.ctx, ast.Load):
            self._aliases.pop(node.id, None)
        elif node.id in self._aliases:
            top, *attributes = self._aliases[node.id]
            self._use(Name(top, tuple(attributes)), node)

    def visit_Assign(self, node: ast.Assign) -> None:
        self._each([node.value, *node.targets])

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self._each([node.value])
        if self._evaluates_annotations and self._on_import:
            self.visit(node.annotation)

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        outer = dict(self._aliases)
        self.generic_visit(node)
        self._aliases = outer

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self._each(node.decorator_list)
        if self._evaluates_annotations:
            parameters = (part for part in ast.walk(node.args) if isinstance(part, ast.arg))
            self._each([node.returns, *(parameter.annotation for parameter in parameters)])
        self.visit_Lambda(node)

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Lambda(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        self._each([*node.args.defaults, *node.args.kw_defaults])
        if self._on_import:
            self._functions.append(node)
        else:
            self._body_of(node)

    def visit_Try(self, node: ast.Try) -> None:
        if node.handlers:
            self._guarded([*node.body, *node.orelse])
        else:
            self._block(node.body)
        self._block(node.finalbody)

    def visit_With(self, node: ast.With) -> None:
        if "suppress" in ast.dump(node.items[0]):
            self._guarded(node.body)
        else:
            self.generic_visit(node)

    def visit_If(self, node: ast.If) -> None:
        # At the top of a library's module, nearly every branch is there to tell one installation from another.
        if not self._on_import and not self._is_guard(node.test):
            self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> None:
        if not self._is_guard(node.test):
            self.generic_visit(node)

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        if not self._is_guard(node):
            self.generic_visit(node)

    def _guarded(self, body: Sequence[ast.stmt]) -> None:
        """`try: import jax` is common, and the code after it still needs the names that it uses."""
        for node in body:
            if isinstance(node, ast.Import):
                uses, imports = len(self.uses), len(self.imports)
                self.visit(ast.Import([alias for alias in node.names if alias.name in ("jax", "jax.numpy")], lineno=0))
                del self.uses[uses:], self.imports[imports:]
