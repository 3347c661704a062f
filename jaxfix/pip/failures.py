"""Turn the output of a failed pip or uv into an error."""

from __future__ import annotations

import re
from typing import Sequence

from jaxfix.base.enums import StrEnum
from jaxfix.base.text import excerpt, printable
from jaxfix.model.errors import JaxfixError
from jaxfix.model.options import InstallerName
from jaxfix.model.wheels import PinnedPackage
from jaxfix.rules.causes import Cause
from jaxfix.system.process import Finished

_MAX_LINES, _MAX_LINE_LENGTH = 25, 400
_ERROR_LINE = r"\s*(ERROR|error)\b"
_TRACEBACK_LINES = (" ", "Traceback", "During handling", "ERROR: Exception")


class Operation(StrEnum):
    """What a tool was asked to do. The value is the verb for a message."""

    FETCH = "fetch"
    BUILD = "build"
    INSTALL = "install"
    LOCK = "lock"
    MAKE = "make"
    READ = "read"


class ToolFailed(JaxfixError):
    """pip or uv exited with an error."""

    def __init__(self, tool: InstallerName, operation: Operation, what: str, done: Finished) -> None:
        self.output = _last_words(done)
        failed = f"{tool} could not {operation} {what}"
        message = f"{failed}:\n{self.output}"
        if "No space left" in self.output or "quota exceeded" in self.output:
            cause, remedy = Cause.DISK_FULL, "Free some space and run it again."
        elif "EOFError" in self.output:  # pip asked for a login; --no-input would avoid that, but turns keyring off too
            message = f"{failed}: the server wants a login."
            cause, remedy = Cause.DOWNLOAD_FAILED, "Put the login in the index URL, in netrc or in a keyring."
        elif operation is Operation.FETCH:
            cause, remedy = Cause.DOWNLOAD_FAILED, "Check the connection and the index, and run it again."
        else:
            cause, remedy = (
                Cause.PIP_FAILED,
                "Mend what the lines above name and run it again; -v shows the whole output.",
            )
        super().__init__(cause, message, remedy)


class FetchFailed(JaxfixError):
    """Some wheels did not arrive whole."""

    def __init__(self, error: JaxfixError, packages: Sequence[PinnedPackage]) -> None:
        super().__init__(error.cause, error.message, error.remedy)
        self.packages = packages


def unusable_wheel(package: PinnedPackage, problem: str) -> FetchFailed:
    return FetchFailed(JaxfixError(Cause.DOWNLOAD_FAILED, problem, "Fetch it again."), [package])


def _last_words(done: Finished) -> str:
    """A tool's output from its first error on, less any traceback."""
    lines = [line for line in (done.out + done.err).splitlines() if line.strip()]
    errors = (position for position, line in enumerate(lines) if re.match(_ERROR_LINE, line))
    lines = lines[next(errors, -8) :]
    if any(line.startswith("Traceback") for line in lines):
        lines = [line for line in lines if not line.startswith(_TRACEBACK_LINES)]
    if not lines:
        return f"  It {done.ending}."
    return printable("\n".join(f"  {excerpt(line, _MAX_LINE_LENGTH)}" for line in lines[-_MAX_LINES:]))
