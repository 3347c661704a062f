"""Break the code one decision at a time, and list the breakages that no test notices.

    python -m tools.mutants [PART or MODULE ...]        such as: planner, or compat/bounds.py

A breakage makes one condition always true or always false, drops one operand of `and` or `or`, or moves the boundary
of one comparison. It is made in a copy of the project, and the tests of its part are run there. Needs Python 3.9.
"""

from __future__ import annotations

import ast
import copy
import os
import pathlib
import shutil
import signal
import sys
import tempfile
import time
from typing import Iterator, NamedTuple, Sequence

import pytest

ROOT = pathlib.Path(__file__).resolve().parent.parent
# One file for each part. A line names a breakage that changes nothing a user could see, and says why after " # ".
HARMLESS = ROOT / "tools" / "harmless_mutants"
_TIME_LIMIT = 60  # a breakage that makes the tests hang has been noticed
_MOVED_BOUNDARY = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}


class Part(NamedTuple):
    """Some modules, and the quick tests that must notice when one of their decisions is wrong."""

    modules: tuple[str, ...]  # patterns below jaxfix/
    tests: tuple[str, ...]  # patterns below tests/


_OF_LIBRARIES = ("test_library_blame.py", "test_library_names.py", "test_library_table.py")
_OF_COMPAT = ("test_compat_*.py", "test_local_toolkits.py", "test_verifier_compiler.py")
_OF_THE_PLANNER = ("planner/test_*.py",)
_OF_THE_VERIFIER = ("test_verifier_*.py", "test_gpu_level.py")
PARTS = {
    "compat": Part(("compat/*.py",), (*_OF_COMPAT, "test_tpu_and_foreign_plugins.py")),
    "planner": Part(("planner/*.py", "candidates/*.py"), _OF_THE_PLANNER),
    "verifier": Part(("verifier/*.py",), _OF_THE_VERIFIER),
    "cuda": Part(("backends/cuda/*.py",), (*_OF_COMPAT, *_OF_THE_VERIFIER, *_OF_THE_PLANNER)),
    "vendors": Part(
        ("backends/[rt]*/*.py", "backends/cpu/*.py"),
        (
            "test_verifier_vendors.py",
            "test_tpu_and_foreign_plugins.py",
            "test_rocm.py",
            "test_target.py",
        ),
    ),
    "libraries": Part(
        ("libraries/*.py",),
        (*_OF_LIBRARIES, "test_own_code.py"),
    ),
    "transaction": Part(("transaction/*.py",), ("test_journal*.py",)),
    "workflows": Part(("workflows/planning.py", "workflows/install.py"), ("test_workflow_*.py",)),
}


class Mutant(NamedTuple):
    """One breakage of one module."""

    module: str
    line: int
    name: str  # the function, the expression and what it became; it outlasts changes of line numbers
    source: str


def _replacements(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """The expressions directly under a node, or the node itself, each with a wrong one to take its place."""
    conditions: list[ast.expr] = []
    if isinstance(node, (ast.If, ast.IfExp)):
        conditions = [node.test]
    elif isinstance(node, ast.comprehension):
        conditions = node.ifs
    for condition in conditions:
        yield condition, ast.Constant(True)
        yield condition, ast.Constant(False)
    if isinstance(node, ast.BoolOp):
        for dropped in node.values:
            yield node, ast.BoolOp(node.op, [value for value in node.values if value is not dropped])
    if isinstance(node, ast.Compare):
        for position, operator in enumerate(node.ops):
            if type(operator) in _MOVED_BOUNDARY:
                moved = copy.deepcopy(node)
                moved.ops[position] = _MOVED_BOUNDARY[type(operator)]()
                yield node, moved


def _spliced(source: bytes, old: ast.expr, new: str) -> str:
    lines = source.splitlines(keepends=True)
    start = len(b"".join(lines[: old.lineno - 1])) + old.col_offset
    end = len(b"".join(lines[: old.end_lineno - 1])) + old.end_col_offset
    return f"{source[:start].decode()}({new}){source[end:].decode()}"


def _functions(body: Sequence[ast.stmt]) -> Iterator[ast.FunctionDef]:
    for node in body:
        if isinstance(node, ast.FunctionDef):
            yield node
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node.body)


def mutants_of(module: str) -> Iterator[Mutant]:
    source = (ROOT / "jaxfix" / module).read_bytes()
    for function in _functions(ast.parse(source).body):
        # Positions inside an f-string are unreliable before Python 3.12.
        in_text = {inner for node in ast.walk(function) if isinstance(node, ast.JoinedStr) for inner in ast.walk(node)}
        for node in ast.walk(function):
            if node in in_text:
                continue
            for old, new in _replacements(node):
                name = f"{module} {function.name}: {ast.unparse(old)} -> {ast.unparse(new)}"
                yield Mutant(module, old.lineno, name, _spliced(source, old, ast.unparse(new)))


class _Bench:
    """A copy of the project in which tests run, each time in a new fork of this process."""

    def __init__(self, folder: pathlib.Path, part: Part) -> None:
        self._folder = folder
        for name in ("jaxfix", "tests", "tools"):
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", folder)
        self._tests = [str(path) for pattern in part.tests for path in sorted(folder.glob(f"tests/**/{pattern}"))]

    def passes(self) -> bool:
        child = os.fork()
        if child == 0:
            os._exit(self._run_tests())
        return os.waitpid(child, 0)[1] == 0

    def _run_tests(self) -> int:
        signal.alarm(_TIME_LIMIT)
        os.chdir(self._folder)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        sys.dont_write_bytecode = False
        # The test that noticed the last breakage is the likeliest to notice this one.
        options = ["-x", "--failed-first", "--tb=no", "--assert=plain", f"--basetemp={self._folder / 'temporary'}"]
        options += ["-m", "not (registry or heavy or thorough)"]
        return int(pytest.main([*options, *self._tests]))

    def notices(self, mutant: Mutant) -> bool:
        path = self._folder / "jaxfix" / mutant.module
        original = path.read_bytes()
        self._write(path, mutant.source.encode())
        try:
            return not self.passes()
        finally:
            self._write(path, original)

    def _write(self, path: pathlib.Path, source: bytes) -> None:
        path.write_bytes(source)
        for bytecode in path.parent.glob(f"__pycache__/{path.stem}.*"):  # it may have the same size and second
            bytecode.unlink()


def _harmless(part: str) -> set[str]:
    path = HARMLESS / f"{part}.txt"
    if not path.exists():
        return set()
    return {line.partition(" # ")[0] for line in path.read_text(encoding="utf-8").splitlines()}


def _run(name: str, modules: Sequence[str]) -> int:
    """The number of breakages that went unnoticed and are not known to be harmless."""
    started, harmless = time.monotonic(), _harmless(name)
    mutants = [mutant for module in modules for mutant in mutants_of(module)]
    tried = [mutant for mutant in mutants if mutant.name not in harmless]
    unnoticed = 0
    with tempfile.TemporaryDirectory() as folder:
        bench = _Bench(pathlib.Path(folder), PARTS[name])
        if not bench.passes():
            raise SystemExit(f"The tests of {name} fail with nothing broken.")
        for mutant in tried:
            if not bench.notices(mutant):
                unnoticed += 1
                print(f"line {mutant.line}, {mutant.name}", flush=True)
    print(
        f"{name}: {len(mutants)} breakages, {len(tried) - unnoticed} noticed, {len(mutants) - len(tried)} harmless, "
        f"{unnoticed} unnoticed, in {time.monotonic() - started:.0f} s",
        flush=True,
    )
    return unnoticed


def _modules_of(part: Part) -> list[str]:
    package = ROOT / "jaxfix"
    return [path.relative_to(package).as_posix() for pattern in part.modules for path in sorted(package.glob(pattern))]


def main(chosen: Sequence[str]) -> int:
    modules = {name: _modules_of(part) for name, part in PARTS.items()}
    unknown = set(chosen).difference(PARTS, *modules.values())
    if unknown:
        raise SystemExit(f"{', '.join(sorted(unknown))}: name one of {', '.join(PARTS)}, or a module of one.")
    unnoticed = 0
    for name in PARTS:
        wanted = [module for module in modules[name] if not chosen or name in chosen or module in chosen]
        if wanted:
            unnoticed += _run(name, wanted)
    return int(unnoticed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
