"""Load TOML and YAML within the limits on nesting, and give each field only in the type that it should have."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from typing import Any, Iterator, Mapping

from jaxfix.base.text import excerpt, one_line
from jaxfix.model.errors import BadInput
from jaxfix.system.files import MAX_DEPTH, decode_requirements, is_too_deep, read_input


class Malformed(Exception):
    """A file is not what its format says."""

    def __init__(self, what: str, remedy: str = "Mend the file, or write it again with the tool that made it.") -> None:
        self.what, self.remedy = what, remedy


@contextlib.contextmanager
def reported(location: str) -> Iterator[None]:
    """Turn what the block finds malformed into an error that names the file."""
    try:
        yield
    except Malformed as problem:
        raise BadInput(f"{location}: {problem.what}.", problem.remedy) from None


_TOO_DEEP = Malformed(
    f"it is nested more deeply than the limit of {MAX_DEPTH} levels", "Check that it is the right file."
)


class Table:
    """A mapping from a file. A field that is absent is empty, and one of another type is an error."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self.fields = fields

    def __contains__(self, key: str) -> bool:
        return key in self.fields

    def __iter__(self) -> Iterator[str]:
        return iter(self.fields)

    def merged(self, other: Table) -> Table:
        return Table({**self.fields, **other.fields})

    def text(self, key: str) -> str:
        return str(self._typed(key, (str, int), "", "text"))

    def scalar(self, key: str) -> str:
        """For a field that may also be a date or a truth value."""
        return str(self.fields.get(key, ""))

    def flag(self, key: str) -> bool:
        return self.fields.get(key) is True

    def table(self, *keys: str) -> Table:
        found = self
        for key in keys:
            found = Table(found._typed(key, dict, {}, "a table"))
        return found

    def texts(self, key: str) -> list[str]:
        return [item for item in self.items(key, str) if isinstance(item, str)]

    def tables(self, key: str) -> list[Table]:
        return [item for item in self.items(key, dict) if isinstance(item, Table)]

    def numbers(self, key: str) -> list[int]:
        return [item for item in self._typed(key, list, [], "a list") if isinstance(item, int)]

    def items(self, key: str, *types: type) -> list[str | Table]:
        found = self._typed(key, list, [], "a list")
        if not all(isinstance(item, types) for item in found):
            raise Malformed(f"the list `{excerpt(key)}` holds something that does not belong in it")
        return [Table(item) if isinstance(item, dict) else item for item in found]

    def one_or_more(self, key: str) -> list[str | Table]:
        """For a field that may be a text, a table or a list of those."""
        value = self.fields.get(key, [])
        return Table({key: value if isinstance(value, list) else [value]}).items(key, str, dict)

    def _typed(self, key: str, types: type | tuple[type, ...], default: object, kind: str) -> Any:
        value = self.fields.get(key, "")
        if value == "":  # which is also how YAML gives an empty field
            return default
        if not isinstance(value, types):
            raise Malformed(f"`{excerpt(key)}` should be {kind}")
        return value


def load_toml(text: str) -> Table:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    # The parser takes quadratic time over a dotted key.
    if re.search(rf"""(?m)^[ \t\[]*(?:(?:[\w-]+|"[^"\n]*"|'[^'\n]*')[ \t]*\.[ \t]*){{{MAX_DEPTH}}}""", text):
        raise _TOO_DEEP
    try:
        document = tomllib.loads(_plain(text))
    except ValueError as error:
        raise Malformed(f"it is not valid TOML: {excerpt(str(error))}") from None
    except RecursionError:
        raise _TOO_DEEP from None
    if is_too_deep(document):
        raise _TOO_DEEP
    return Table(document)


def toml_at(path: str) -> Table:
    """For a file that need not exist, beside or above the one that was named."""
    if not os.path.isfile(path):
        return Table({})
    with reported(path):
        return load_toml(decode_requirements(read_input(path, "project file")))


def load_yaml(text: str) -> Table:
    """Every scalar stays text, so that 3.10 is not 3.1, and no tag is acted on."""
    import yaml

    loader, text, depth = getattr(yaml, "CBaseLoader", yaml.BaseLoader), _plain(text), 0
    try:
        for event in yaml.parse(text, loader):  # the loader in C would overflow its stack
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise _TOO_DEEP
        document = yaml.load(text, loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f"line {mark.line + 1}" if mark else "it"
        problem = ", ".join(filter(None, (getattr(error, part, None) for part in ("context", "problem", "reason"))))
        raise Malformed(f"{line} is not valid YAML: {one_line(excerpt(problem, 120))}") from None
    if not isinstance(document, dict):
        raise Malformed("it holds no `dependencies:`", "Give -r a conda environment file.")
    return Table(document)


def _plain(text: str) -> str:
    """With any line ending, and without a DOS end mark. Bytes of an unknown code page can only be in comments."""
    if re.search(r"(?<!\d)\d{1000}", text):  # Python refuses to read a long enough number
        raise Malformed("it holds a number of more than the limit of 999 digits", "Check that it is the right file.")
    return re.sub("[\ud800-\udfff]", "?", re.sub(r"\r+\n?", "\n", text)).rstrip("\x1a\0")
