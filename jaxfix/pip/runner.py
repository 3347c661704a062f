"""Run pip for the target environment, with the user's settings."""

from __future__ import annotations

import contextlib
import glob
import importlib.util
import os
import re
import sys
from typing import Callable, Iterator, Sequence

from jaxfix.base.text import Numbers, dotted, numbers, printable
from jaxfix.model import names
from jaxfix.model.environment import Environment
from jaxfix.model.errors import JaxfixError
from jaxfix.request import options
from jaxfix.request.settings import Settings, as_url
from jaxfix.system import process

_WITH_REPORT = (22, 2)
# jaxfix has acted on these; a pip that read them from its own configuration would act again.
_NEUTRAL = {
    **dict.fromkeys(("PIP_CONSTRAINT", "PIP_REQUIREMENT"), os.devnull),
    **dict.fromkeys(("PIP_UPGRADE", "PIP_FORCE_REINSTALL", "PIP_IGNORE_INSTALLED", "PIP_NO_DEPS", "PIP_USER"), "0"),
    **dict.fromkeys(("PIP_REQUIRE_HASHES", "PIP_REQUIRE_VIRTUALENV", "PIP_DRY_RUN", "PIP_QUIET", "PIP_VERBOSE"), "0"),
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_ROOT_USER_ACTION": "ignore",
    "PIP_PROGRESS_BAR": "off",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONIOENCODING": "utf-8",
}


# Not `-m pip`: that would run a pip.py in the working folder, and could not find a pip that is off sys.path.
_RUN = (
    "import runpy, sys; sys.path[:] = filter(None, [sys.argv.pop(1), *sys.path]); import pip; del sys.path[0];"
    "runpy.run_module('pip', run_name='__main__', alter_sys=True)"
)


def _module(python: str, site: str | None = None) -> list[str]:
    """The command for the pip in a site folder, or for jaxfix's own."""
    own = importlib.util.find_spec("pip") if site is None else None
    return [python, "-c", _RUN, site or os.path.dirname(os.path.dirname(own.origin or "" if own else "")) or "."]


def default_index_url() -> str:
    """The index pip uses when none is configured. Asked of pip, since some distributions change it."""
    env = process.environment(PIP_CONFIG_FILE=os.devnull, PIP_INDEX_URL=None, COLUMNS="500", NO_COLOR="1")
    done = process.run([*_module(sys.executable), "download", "--help"], env=env, timeout=60)
    match = re.search(r"--index-url.*?\(default:?\s+(\S+?)\)", done.out, re.DOTALL)
    if not match:
        from jaxfix.index.web import Unreachable

        raise Unreachable("pip's default index", "pip did not name it; set --index-url")
    return match[1]


class Pip:
    def __init__(self, environment: Environment, settings: Settings, scratch: Callable[[], str]) -> None:
        self.environment = environment
        self.settings = settings
        self.scratch = scratch
        self._command = _module(sys.executable)  # to borrow with, if the target has none
        self._command, self._version = self._find()

    def _find(self, oldest: Numbers = ()) -> tuple[list[str], Numbers]:
        """The target's own pip, since a newer one may refuse its Python; else one that can be lent to it."""
        return next((found for found in self._at_hand() if found[1] >= oldest), None) or self._borrow()

    def _at_hand(self) -> Iterator[tuple[list[str], Numbers]]:
        python = self.environment.executable
        own = self.environment.dists.get("pip")
        if own and not own.damage:
            yield _module(python, os.path.dirname(own.info)), numbers(own.version)
        from importlib import metadata

        with contextlib.suppress(metadata.PackageNotFoundError):
            lent = metadata.distribution("pip")
            if names.admits(lent.metadata["Requires-Python"] or "", dotted(self.environment.platform.python)):
                yield _module(python), numbers(lent.version)
        bundled = glob.glob(os.path.join(glob.escape(self.environment.stdlib), "ensurepip/_bundled/pip-*.whl"))
        for wheel in sorted(bundled, reverse=True):
            yield _module(python, wheel), numbers(os.path.basename(wheel)[4:])

    def _borrow(self) -> tuple[list[str], Numbers]:
        """Fetch the newest pip that the target can run, and run it from its wheel without installing it."""
        folder = os.path.join(self.scratch(), "pip")
        python = self.environment.platform.python_name.rstrip("t")
        arguments = ["download", "--no-deps", "--only-binary=:all:", "--python-version", python, "-d", folder, "pip"]
        self.check(arguments, "fetch a pip recent enough for this")
        wheel = os.listdir(folder)[0]
        return _module(self.environment.executable, os.path.join(folder, wheel)), numbers(wheel[4:])

    def ensure_report(self) -> None:
        if self._version < _WITH_REPORT:
            self._command, self._version = self._find(_WITH_REPORT)

    @property
    def command(self) -> list[str]:
        return list(self._command)

    def build_flags(self, resolving: bool = False) -> list[str]:
        """The user's options for choosing and building packages. Those that add requirements go to the resolver."""
        skipped = () if resolving else ("group", "requirements-from-script", "only-deps")
        words = []
        for option in options.PIP_OPTIONS:
            if option.handling == options.BUILD and option.name not in skipped:
                for value in self.settings.every(option.name)[None if option.repeats else -1 :]:
                    words.append(f"--{option.name}={value}" if option.takes_value else f"--{option.name}")
        return words

    def install_arguments(self) -> list[str]:
        """How to install into the target exactly what is named."""
        flags = ["--user"] * self.environment.user + ["--no-compile"] * ("no-compile" in self.settings)
        return ["install", "--no-deps", "--no-warn-conflicts", "--no-warn-script-location", *flags]

    def outsiders_hidden(self) -> dict[str, str | None]:
        """pip removes the first copy of a package that it finds, be that in the user site or on PYTHONPATH."""
        return {"PYTHONPATH": None, "PYTHONNOUSERSITE": None if self.environment.user else "1"}

    def variables(self, **changes: str | None) -> dict[str, str]:
        """Settings travel as variables: they then hold for every pip command, and no password shows in `ps`."""
        env = process.environment()
        if "isolated" in self.settings:
            env = {name: value for name, value in env.items() if not name.startswith("PIP_")}
            env["PIP_CONFIG_FILE"] = os.devnull
        env.update(_NEUTRAL)
        for name in ("PIP_PYTHON", "PIP_NO_CACHE_DIR", "PIP_EDITABLE"):
            env.pop(name, None)
        for option in options.PIP_OPTIONS:
            values = self.settings.every(option.name)
            if option.handling == options.NETWORK and values:
                if option.name in ("find-links", "index-url", "extra-index-url"):
                    values = tuple(as_url(value).replace(" ", "%20") for value in values)
                env["PIP_" + option.name.upper().replace("-", "_")] = " ".join(
                    values if option.repeats else values[-1:]
                )
        if "timeout" in self.settings:
            env["PIP_DEFAULT_TIMEOUT"] = env["PIP_TIMEOUT"]
        if "index-url" in self.settings and "extra-index-url" not in self.settings:
            env["PIP_EXTRA_INDEX_URL"] = " "  # pip skips an empty value
        if "find-links" not in self.settings:
            env["PIP_FIND_LINKS"] = " "
        if "offline" in self.settings:
            env["PIP_NO_INDEX"] = "1"
        if "break-system-packages" in self.settings:
            env["PIP_BREAK_SYSTEM_PACKAGES"] = "1"
        return {name: value for name, value in {**env, **changes}.items() if value is not None}

    def run(
        self, arguments: Sequence[str], on_line: Callable[[str], None] | None = None, **changes: str | None
    ) -> process.Finished:
        louder = ["-v"] * (len(self.settings.every("verbose")) - 1)
        env = self.variables(**changes)
        return process.run([*self._command, *arguments, *louder], env=env, on_line=on_line or (lambda _: None))

    def check(
        self, arguments: Sequence[str], doing: str, on_line: Callable[[str], None] | None = None, **changes: str | None
    ) -> None:
        done = self.run(arguments, on_line, **changes)
        if done.code != 0:
            raise failure("pip", doing, done)


def failure(tool: str, doing: str, done: process.Finished) -> JaxfixError:
    """The end of a tool's output, less any traceback, as an error."""
    lines = [line for line in (done.out + done.err).splitlines() if line.strip()]
    start = next((i for i, line in enumerate(lines) if re.match(r"\s*(ERROR|error)\b", line)), max(0, len(lines) - 8))
    lines = lines[start:]
    if any(line.startswith("Traceback") for line in lines):
        lines = [
            line for line in lines if not line.startswith((" ", "Traceback", "During handling", "ERROR: Exception"))
        ]
    shown = printable("\n".join(f"  {line[:400]}" for line in lines[-25:])) or f"  It {done.ending}."
    if "No space left" in shown or "quota exceeded" in shown:
        return JaxfixError("disk-full", f"{tool} could not {doing}:\n{shown}", "Free some space and run it again.")
    if "EOFError" in shown:  # pip asked for a login; --no-input would avoid that, but it turns keyring off too
        remedy = "Put the login in the index URL, in netrc or in a keyring."
        return JaxfixError("download-failed", f"{tool} could not {doing}: the server wants a login.", remedy)
    fetching = doing.startswith("fetch")
    return JaxfixError(
        "download-failed" if fetching else "pip-failed",
        f"{tool} could not {doing}:\n{shown}",
        "Run it again; if a mirror has changed, `jaxfix refresh` first."
        if fetching
        else "Mend what the lines above name and run it again; -v shows the whole output.",
    )
