"""What the Python API raises. Each class stands for one exit status of the command."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from jaxfix.embedded.records import InstallResult


class JaxfixError(Exception):
    """A download, pip or the file system failed. It is also the base of the others."""

    def __init__(self, cause: str, message: str, remedy: str, suggestions: Sequence[Mapping[str, Any]] = ()) -> None:
        super().__init__(cause, message, remedy, suggestions)
        self.cause, self.message, self.remedy, self.suggestions = cause, message, remedy, suggestions

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}"


class BadInput(JaxfixError):
    """An argument or an input file is wrong. Nothing was touched."""


class Refusal(JaxfixError):
    """No working set exists for this machine and request. Nothing was touched."""


class CheckFailed(JaxfixError):
    """The smoke test or the program failed. `result.restored` says whether the install was undone."""

    result: InstallResult
