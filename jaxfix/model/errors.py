"""The failures a user can meet. `cli.main` turns each into a message and an exit code."""

from __future__ import annotations

from jaxfix.rules.causes import Cause


class JaxfixError(Exception):
    """A download, pip or the file system failed."""

    exit_code = 1

    def __init__(self, cause: Cause, message: str, remedy: str) -> None:
        super().__init__(message)
        self.cause = cause
        self.message = message
        self.remedy = remedy

    def to_json(self) -> dict[str, object]:
        return {"cause": self.cause, "message": self.message, "remedy": self.remedy}


class BadInput(JaxfixError):
    """An argument or an input file is wrong."""

    exit_code = 2

    def __init__(self, message: str, remedy: str, cause: Cause = Cause.BAD_INPUT) -> None:
        super().__init__(cause, message, remedy)


class Refusal(JaxfixError):
    """No working set exists for this machine and request."""

    exit_code = 3


class Interrupted(BaseException):
    """A signal asked jaxfix to stop. Not an Exception, so that no handler of failures swallows it."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number
