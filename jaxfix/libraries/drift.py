"""Judge the failure of the user's program: can versions mend it, and whose?"""

from __future__ import annotations

import ast
import os
import re
from typing import Iterator, Sequence

from jaxfix.base.text import numbers, one_line
from jaxfix.environment import dists
from jaxfix.libraries import blame, program_reader, reader, tracebacks
from jaxfix.libraries.blame import Blamer, Raised
from jaxfix.libraries.surface import Surface
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.libraries import Name
from jaxfix.model.program import Drift
from jaxfix.rules.imports import GONE_FROM_PYTHON, STRICTER_PYTHON
from jaxfix.system.files import read_or_empty

_NO_MODULE = r"No module named '?([\w.]+)'?"
_NO_NAME = (
    r"module '([\w.]+)' has no attribute '?(\w+)",
    r"(?=cannot import name '\w+' from '([\w.]+)')cannot import name '(\w+)'",
    r"`?(np|numpy|jax[\w.]*)\.(\w+)`? (?:was|has been|is) (?:deprecated|removed)",
)
_OF_THE_FILE = r" \([^()]*\.py\)"
_NO_ATTRIBUTE = r"(?:type object )?'([\w.]+)' (?:object )?has no attribute '(\w+)'"
_OTHER_SIGNATURE = (
    r"(?:(\w+)\.)?([\w<>]+)\(\) (?:got (?:an unexpected keyword argument|multiple values for|some positional-only)"
    r"|missing \d+ required|takes (?:from |at most |exactly )?\d+)"
)
_OTHER_RESULT = r"(?:too many|not enough) values to unpack"
_BINARY = r"undefined symbol: |Descriptors cannot (?:not )?be created directly"
_SAYS_IT_IS_VERSIONS = r"(?i)\b(?:removed|deprecated|no longer)\b|\b(?:requires?|incompatible|upgrade)\b.*\d+\.\d"
_NEVER_OF_VERSIONS = ("AssertionError", "KeyboardInterrupt", "SystemExit", "MemoryError", "OSError")
_OF_FILES = ("FileNotFoundError", "PermissionError", "IsADirectoryError", "NotADirectoryError")
_ONLY_RUN_OTHERS = ("pytest", "pluggy", "absl-py", "click", "typer", "hydra-core", "fire")
_MAX_ERROR = 200


class DriftFinder:
    """Reads the output of a run that failed, in the environment in which it ran."""

    def __init__(self, environment: Environment) -> None:
        self._environment, self._blamer = environment, Blamer(environment)
        self._packages = [dist for dist in environment.dists.values() if not dists.is_users_own(dist)]
        self._surfaces: dict[str, Surface] = {}

    def find(self, output: str) -> Drift | None:
        """None for a failure of the program's own."""
        chains = (chain for chain in tracebacks.failures(output) if not self._was_caught(chain[0]))
        chains = (chain for chain in chains if chain[0].kind not in (*_NEVER_OF_VERSIONS, *_OF_FILES))
        return next(filter(None, (self._of(raised) for chain in chains for raised in chain)), None)

    def _of(self, raised: Raised) -> Drift | None:
        raised = raised._replace(
            frames=[(os.path.abspath(path), line) for path, line in raised.frames if not path.startswith("<")]
        )
        first_line = raised.message.partition("\n")[0]
        own = [f"{os.path.relpath(path)}:{line}" for path, line in raised.frames if self._is_own(path)]
        error = one_line(f"{raised.kind}: {re.sub(_OF_THE_FILE, '', first_line)}")[:_MAX_ERROR]
        drift = Drift(error, "".join(own[-1:]), raised.kind, self._callers(raised))
        if re.search(blame.NUMPY_ABI, raised.message) and "numpy" in self._environment.dists:
            numpy = self._environment.dists["numpy"]
            return _blaming(drift, [numpy])._replace(needs_numpy_1=numbers(numpy.version) >= (2,))
        if re.match(STRICTER_PYTHON, first_line):
            return drift if self._is_an_import(raised) else drift._replace(suspects=())
        name = _missing_name(raised.kind, first_line)
        if name:
            return self._of_a_name(drift._replace(subject=str(name)), name)
        for pattern in (_NO_ATTRIBUTE, _OTHER_SIGNATURE):
            match = re.match(pattern, first_line)
            if match:
                return self._of_a_definition(drift, match, raised)
        if re.match(_OTHER_RESULT, first_line) and raised.frames:
            called = re.findall(r"=.*?\.(\w+)\(", _line(*raised.frames[-1]))
            definers = self._definers(called[0], raised) if called else []
            return _blaming(drift, definers) if definers else None
        if drift.suspects and self._speaks_of_versions(raised):
            return drift
        return None

    def _of_a_name(self, drift: Drift, name: Name) -> Drift | None:
        providers = [dist for dist in self._packages if self._surface(dist).provides(str(name))]
        if providers:
            return _blaming(drift, providers[:1])._replace(name=name)
        if str(name) in GONE_FROM_PYTHON:
            return drift
        if not name.attributes and not self._is_of_the_program(name.top):
            return drift._replace(module=name.module)
        return drift if drift.suspects else None

    def _of_a_definition(self, drift: Drift, match: re.Match[str], raised: Raised) -> Drift | None:
        """A method or an argument is missing. Python names the class or the function, but not its package."""
        first, second = match.groups()
        if match.re.pattern == _NO_ATTRIBUTE:
            word, subject = first.rpartition(".")[2], second
            definers = [dist for dist in self._packages if "." in first and self._surface(dist).provides(first)]
        else:
            word, subject = first or second, "".join(re.findall(r"'(\w+)'", match.string)[:1]) or second
            definers = []
        if word in ("ArrayImpl", "DeviceArray") or word.endswith("Tracer"):  # jax's arrays, which jaxlib defines
            definers = [dist for dist in self._packages if dist.name == "jax"]
        definers = definers or self._definers(word, raised)
        is_among_packages = bool(raised.frames) and not self._is_own(raised.frames[-1][0]) and word != "NoneType"
        if definers or (is_among_packages and drift.suspects and self._is_an_import(raised)):
            return _blaming(drift._replace(subject=subject), definers)
        return None

    def _definers(self, word: str, raised: Raised) -> list[Dist]:
        """The packages that define a class or a function of this name, among those that the failing code could call."""
        own_files = {path for path, _ in raised.frames if self._is_own(path)}
        if any(re.search(rf"\b(?:def|class) {re.escape(word)}\b", read_or_empty(path)) for path in own_files):
            return []
        near = [*self._used_at(*raised.frames[-1]), *self._callers(raised)] if raised.frames else []
        return [dist for dist in dict.fromkeys(near) if self._surface(dist).defines(word, anywhere=True)][:2]

    def _used_at(self, path: str, line: int) -> Iterator[Dist]:
        """The packages that a file imports, beginning with those that it names nearest to one line."""
        uses = sorted(program_reader.read(read_or_empty(path)) or (), key=lambda use: abs(use.line - line))
        for name in dict.fromkeys(use.name for use in uses):
            yield from (dist for dist in self._packages if self._surface(dist).provides(str(name)))

    def _speaks_of_versions(self, raised: Raised) -> bool:
        """A package says so itself, or fails before the program has asked anything of it."""
        if self._is_own(raised.frames[-1][0]) and raised.kind != "ImportError":
            return False
        if re.search(_BINARY, raised.message) or re.search(_SAYS_IT_IS_VERSIONS, raised.message):
            return True
        lacks_a_file = "cannot open shared object file" in raised.message
        is_a_mismatch = raised.kind in blame.MISMATCHES or "Version" in raised.kind
        return is_a_mismatch and not lacks_a_file and self._is_an_import(raised)

    def _is_an_import(self, raised: Raised) -> bool:
        own = [frame for frame in raised.frames if self._is_own(frame[0])]
        return bool(own) and re.search(r"(^|[;:])\s*(import|from) |import_module\(", _line(*own[-1])) is not None

    def _was_caught(self, raised: Raised) -> bool:
        """A traceback that a program only logs begins at the `try` that caught it."""
        path, line = raised.frames[0]
        if not self._is_own(os.path.abspath(path)) and not self._callers(raised._replace(frames=[(path, line)])):
            return False
        try:
            tries = [node for node in ast.walk(reader.parse(read_or_empty(path))) if isinstance(node, ast.Try)]
        except reader.UNREADABLE:
            return False
        around = (node for node in tries if node.handlers and node.lineno <= line < node.handlers[0].lineno)
        return any(not any(map(program_reader.gives_up, node.handlers)) for node in around)

    def _callers(self, raised: Raised) -> tuple[Dist, ...]:
        """The packages below the user's own code in the traceback, the innermost first."""
        found = []
        for path, _ in reversed(raised.frames):
            if self._is_own(path):
                break
            found.append(self._blamer.owner_of(path))
        return tuple(dict.fromkeys(dist for dist in found if dist and dist.name not in _ONLY_RUN_OTHERS))

    def _is_own(self, path: str) -> bool:
        owner = self._blamer.owner_of(path)
        if owner:
            return owner not in self._packages
        is_of_python = os.path.realpath(path).startswith(os.path.realpath(self._environment.stdlib) + os.sep)
        return os.path.isfile(path) and not is_of_python

    def _is_of_the_program(self, module: str) -> bool:
        return os.path.isfile(f"{module}.py") or os.path.isfile(os.path.join(module, "__init__.py"))

    def _surface(self, dist: Dist) -> Surface:
        if dist.name not in self._surfaces:
            self._surfaces[dist.name] = Surface.of_installed(dist)
        return self._surfaces[dist.name]


def _blaming(drift: Drift, first: Sequence[Dist]) -> Drift:
    return drift._replace(suspects=tuple(dict.fromkeys((*first, *drift.suspects))))


def _missing_name(kind: str, message: str) -> Name | None:
    if kind not in ("AttributeError", "ImportError", "ModuleNotFoundError") or "partially initialized" in message:
        return None
    match = re.match(_NO_MODULE, message)
    if match:
        return Name(match[1])
    for match in filter(None, (re.match(pattern, message) for pattern in _NO_NAME)):
        return Name("numpy" if match[1] == "np" else match[1], (match[2],))
    return None


def _line(path: str, number: int) -> str:
    return "".join(read_or_empty(path).split("\n")[number - 1 : number])
