"""The source of one library, in its wheel or as installed: how it is entered, and which jax names it uses."""

from __future__ import annotations

import os
import re
import zipfile
import zlib
from typing import Callable, Iterable, Iterator, Mapping

from jaxfix.environment import dists
from jaxfix.libraries import reader
from jaxfix.libraries.reader import Reading, Use
from jaxfix.model.environment import Dist

_MAX_FILE_BYTES = 2**20
_MAX_BYTES = 6 * 2**20  # for one library; parsing that much takes about two seconds
_MAX_ENTRY_POINTS = 12
_MODULE = re.compile(r"(.+?)\.(py|(cpython-[\w-]+|abi3)\.so|cp\d+[\w-]*\.pyd)")
_IMPORT_OF_JAX = rb"(?m)^(?:from|import) jax\b"
_NOT_FOR_USERS = {
    *("benchmark", "benchmarks", "bin", "conftest", "demo", "demos", "doc", "docs", "example", "examples"),
    *("experiments", "jax_plugins", "notebooks", "scripts", "setup", "test", "testing", "tests", "tutorials"),
}
_NAMES_OF_SCRIPTS = {"cli", "eval", "evaluate", "main", "run", "train"}
_NOT_FOR_USERS_AT_THE_TOP = {"build", "jax", "tools"}


class Code:
    """A library's modules. Each is parsed when it is first needed."""

    def __init__(self, paths: Iterable[str], load: Callable[[str], bytes]) -> None:
        self._load = load
        self._paths = dict(_modules(paths))
        self._readings: dict[str, Reading] = {}
        self.bytes_read = 0

    @classmethod
    def of_wheel(cls, path: str) -> Code:
        """A wheel that cannot be read has no modules. The installer will say what is wrong with it."""
        try:
            with zipfile.ZipFile(path) as wheel:
                small = (member for member in wheel.infolist() if member.file_size <= _MAX_FILE_BYTES)
                sources = {member.filename: wheel.read(member) for member in small if member.filename.endswith(".py")}
        except (OSError, ValueError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error):
            sources = {}
        return cls(sources, sources.__getitem__)

    @classmethod
    def of_installed(cls, dist: Dist) -> Code:
        def load(path: str) -> bytes:
            if not path.endswith(".py"):
                return b""
            try:
                with open(os.path.join(dist.site, path), "rb") as file:
                    return file.read(_MAX_FILE_BYTES)
            except OSError:
                return b""

        return cls((path.replace(os.sep, "/") for path in dists.recorded(dist)), load)

    def top_modules(self) -> list[str]:
        return list(self._tops())[:_MAX_ENTRY_POINTS]

    def entry_points(self) -> list[str]:
        """The modules that a user would import. Where the top package leaves jax alone, those below it count too."""
        found = [
            *self._tops(),
            *(module for module in self._paths if module.endswith(".jax") and module.count(".") < 4),
        ]
        return list(dict.fromkeys(found))[:_MAX_ENTRY_POINTS]

    def entry_points_with_parts(self) -> list[str]:
        """The same for a library that is of no use without jax, and so must have a part that imports it."""
        found = self.entry_points()
        level = list(found)
        while level and not self.imports_jax(found):
            parts = (module for module in self._paths if module.rpartition(".")[0] in level)
            level = [module for module in parts if not module.rpartition(".")[2].startswith("_")]
            found += [module for module in level if self.imports_jax([module]) and not self._is_script(module)]
        return found[:_MAX_ENTRY_POINTS]

    def may_import_jax(self) -> bool:
        """A glance, for a package that most likely does not. Parsing a large one takes seconds."""
        sources = map(self._load, self._paths.values())
        return any(b"jax" in source and re.search(_IMPORT_OF_JAX, source) for source in sources)

    def imports_jax(self, modules: Iterable[str]) -> bool:
        return any(use.on_import for module in self._imported_by(modules) for use in self._reading(module).uses)

    def uses(self, entry_points: Iterable[str]) -> Mapping[str, tuple[Use, ...]]:
        """The uses in each module that importing these would load."""
        readings = {module: self._reading(module) for module in self._imported_by(entry_points)}
        return {module: reading.uses for module, reading in readings.items() if reading.uses}

    def _tops(self) -> Iterator[str]:
        """The outermost packages and modules. A namespace such as `orbax` has no code, so its members count."""
        outermost = [module for module in self._paths if not any(map(self._paths.__contains__, _parents(module)))]
        packages = [module for module in outermost if self._is_package(module)]
        for module in packages or outermost:
            if not module.startswith("_") and (len(outermost) == 1 or not self._is_script(module)):
                yield module

    def _is_package(self, module: str) -> bool:
        return "/__init__." in self._paths[module]

    def _is_script(self, module: str) -> bool:
        if self._is_package(module):
            return False
        return module.rpartition(".")[2].partition("_")[0] in _NAMES_OF_SCRIPTS or self._reading(module).is_script

    def _imported_by(self, modules: Iterable[str]) -> Iterator[str]:
        queue, seen = list(modules), set()
        while queue:
            module = queue.pop()
            if module not in seen:
                seen.add(module)
                queue += _parents(module)
                if module in self._paths:
                    yield module
                    queue += self._reading(module).imports

    def _reading(self, module: str) -> Reading:
        if module not in self._readings:
            source = b""
            if self.bytes_read < _MAX_BYTES:
                source = self._load(self._paths[module])
            self.bytes_read += len(source)
            package = self._paths[module].rpartition("/")[0].replace("/", ".")
            self._readings[module] = reader.read(source, package)
        return self._readings[module]


def _modules(paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    for path in sorted(paths):
        match = _MODULE.fullmatch(path)
        parts = match[1].split("/") if match else []
        if parts[-1:] == ["__init__"]:
            parts.pop()
        if parts and all(map(str.isidentifier, parts)) and _is_for_users(parts):
            yield ".".join(parts), path


def _is_for_users(parts: list[str]) -> bool:
    is_test = parts[-1].startswith("test_") or parts[-1].endswith("_test")
    return not is_test and parts[0] not in _NOT_FOR_USERS_AT_THE_TOP and _NOT_FOR_USERS.isdisjoint(parts)


def _parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts))]
