"""Find the names of every package in a file that is run, and not only imported.

A program branches on its own flags and wraps whole loops in `try`, so far less counts as a guard than in a library.
"""

from __future__ import annotations

import ast
import re
from typing import Sequence

from jaxfix.libraries.reader import UNREADABLE, Reader, Use, parse, words_in

_GUARD_WORD = re.compile(
    r"(?i)^_*version(_info)?_*$|^(hasattr|find_spec|type_checking)$|jax\w*_(version|old|new)|(old|new|legacy)_jax"
)
_FOR_AN_ABSENT_NAME = {"ImportError", "ModuleNotFoundError", "AttributeError"}
_FOR_ANYTHING = {"Exception", "BaseException"}
_IN_EVERY_JAX = ("numpy", "lax", "random", "nn")


def read(source: str) -> tuple[Use, ...] | None:
    """None if it cannot be parsed."""
    reader = _ProgramReader()
    try:
        reader.module(parse(source))
    except UNREADABLE:
        return None
    return tuple(reader.uses)


def gives_up(handler: ast.ExceptHandler) -> bool:
    last = handler.body[-1]
    return isinstance(last, ast.Raise) or (isinstance(last, ast.Expr) and "exit" in words_in(last))


class _ProgramReader(Reader):
    """Leaves out only the code that has another way for another release."""

    def __init__(self) -> None:
        super().__init__()
        self._flags: set[str] = set()  # variables that hold the result of a guard

    def _follows(self, module: str) -> bool:
        return True

    def _is_guard(self, test: ast.AST) -> bool:
        return any(word in self._flags or _GUARD_WORD.search(word) for word in words_in(test))

    def visit_Assign(self, node: ast.Assign) -> None:
        if self._is_guard(node.value):
            self._flags.update(target.id for target in node.targets if isinstance(target, ast.Name))
        super().visit_Assign(node)

    def visit_If(self, node: ast.If) -> None:
        if not self._is_guard(node.test):
            self.generic_visit(node)

    def visit_Try(self, node: ast.Try) -> None:
        if not any(self._is_a_fallback(handler, node.body) for handler in node.handlers):
            self._block([*node.body, *node.orelse, *node.finalbody])
            return
        super().visit_Try(node)
        for part in node.body:
            if isinstance(part, ast.ImportFrom) and part.module == "jax":
                lasting = (alias for alias in part.names if alias.name in _IN_EVERY_JAX)
                self._aliases.update((alias.asname or alias.name, ("jax", alias.name)) for alias in lasting)

    def _is_a_fallback(self, handler: ast.ExceptHandler, body: Sequence[ast.stmt]) -> bool:
        """One that catches everything is a fallback only around an import, or if it tries jax again."""
        caught = set(words_in(handler.type)) if handler.type else _FOR_ANYTHING
        imports = any(isinstance(part, (ast.Import, ast.ImportFrom)) for part in (*handler.body, body[0]))
        tries_again = imports or any(self._aliases.get(word, ())[:1] == ("jax",) for word in words_in(handler))
        if gives_up(handler):
            return False
        return bool(caught & _FOR_AN_ABSENT_NAME or (caught & _FOR_ANYTHING and tries_again))
