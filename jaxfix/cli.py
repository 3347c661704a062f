"""Find the command, run it, and turn any failure into a message and an exit code."""

from __future__ import annotations

import errno
import gc
import importlib
import os
import sys
from typing import Sequence

from jaxfix import __version__
from jaxfix.commands.console import Console
from jaxfix.commands.help import PAGES
from jaxfix.model.errors import BadInput, Interrupted, JaxfixError
from jaxfix.request import options
from jaxfix.system import calls

_PIP_COMMANDS = ("uninstall", "freeze", "inspect", "list", "show", "check", "config", "search", "cache", "index",
                 "wheel", "hash", "completion", "debug", "lock")  # fmt: skip


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # Start-up makes many objects and no garbage; looking for some takes a tenth of a plan's time.
    gc.set_threshold(200_000)
    console = Console()
    by_variable = os.environ.get("JAXFIX_JSON", "").lower() in ("1", "true", "yes", "on")
    console.as_json = by_variable or "--json" in words[: (words + ["--"]).index("--")]
    calls.raise_on_stop_signals()
    try:
        return _dispatch(words, console)
    except Interrupted as stop:
        message = f"Stopped by {calls.signal_name(stop.number)}. No change was left half done."
        _report(
            console, JaxfixError("interrupted", message, "Run the same command to go on; wheels that arrived are kept.")
        )
        return 128 + stop.number
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        if os.environ.get("JAXFIX_DEBUG") and not isinstance(error, JaxfixError):
            raise
        return _report(console, _as_failure(error))
    finally:
        gc.freeze()  # spares the collection at exit


def _as_failure(error: Exception) -> JaxfixError:
    if isinstance(error, JaxfixError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return JaxfixError("disk-full", f"{error}.", "Free some space and run it again.")
    if isinstance(error, OSError):
        return JaxfixError("file-system", f"{error}.", "Check the path and its permissions, or choose another.")
    return JaxfixError(
        "internal-error",
        f"jaxfix failed unexpectedly ({type(error).__name__}: {error}).",
        "Please report it, with the traceback that JAXFIX_DEBUG=1 prints.",
    )


def _report(console: Console, error: JaxfixError) -> int:
    console.error(error.cause, error.message, error.remedy)
    console.document({"error": error.to_json()})
    return error.exit_code


def _command_position(words: list[str]) -> int | None:
    """As with pip, options may come before the command."""
    valued = {f"--{option.name}" for option in (*options.PIP_OPTIONS, *options.OWN_OPTIONS) if option.takes_value}
    for position, word in enumerate(words):
        if not word.startswith("-") and (position == 0 or words[position - 1] not in valued):
            return position
    return None


def _dispatch(words: list[str], console: Console) -> int:
    position = _command_position(words)
    if position is None or words[position] == "help":
        version = "--version" in words or "-V" in words
        console.raw(f"jaxfix {__version__}\n" if version else PAGES.get(words[-1] if words else "", PAGES[""]))
        return 0 if version or position is not None or {"-h", "--help"} & set(words) else 2
    command, rest = words[position].lower(), words[:position] + words[position + 1 :]
    if command == "run" and "--" not in rest:
        start = _command_position(rest)
        rest = rest if start is None else [*rest[:start], "--", *rest[start:]]
    if command in PAGES and {"-h", "--help"} & set(rest[: (rest + ["--"]).index("--")]):
        console.raw(PAGES[command])
        return 0
    if command not in (*filter(None, PAGES), *_PIP_COMMANDS):
        import difflib

        near = difflib.get_close_matches(command, [*PAGES, *_PIP_COMMANDS], n=1)
        raise BadInput(
            f"There is no command {command!r}.", f"Did you mean {near[0]}?" if near else "See jaxfix --help."
        )
    if command == "install":
        _rescue_own_environment(console)
    if command in _PIP_COMMANDS:
        from jaxfix.commands import passthrough

        return passthrough.main(words, console, uninstalling=command == "uninstall")
    from jaxfix.commands.session import Session

    session = Session(command, rest, console)
    try:
        if command in ("install", "plan"):
            session.start_looking()
        return int(importlib.import_module(f"jaxfix.commands.{command}").main(session))
    finally:
        session.close()


def _rescue_own_environment(console: Console) -> None:
    """A killed install may have taken away the packages that jaxfix itself imports."""
    from jaxfix.transaction import journal

    for site in filter(journal.pending, map(os.path.realpath, sys.path)):
        if {"packaging", "resolvelib", "platformdirs"} & set(journal.read(site).versions):
            from jaxfix.transaction import lock

            with lock.held(site, console.warn):
                if journal.pending(site):
                    console.warn("An earlier install was cut off. Restoring the environment first.")
                    with calls.uninterrupted():
                        journal.roll_back(site)
            importlib.invalidate_caches()
