"""What every command starts from: the arguments, the environment and the machines."""

from __future__ import annotations

import os
import re
import shutil
from functools import cached_property
from typing import TYPE_CHECKING, Callable, Sequence

from jaxfix.base.text import redact
from jaxfix.commands.console import Console
from jaxfix.detect import machine_file
from jaxfix.environment import survey
from jaxfix.model.environment import Environment
from jaxfix.model.errors import BadInput, JaxfixError
from jaxfix.model.machine import Machine
from jaxfix.request import entries, model, options, settings
from jaxfix.request.model import Request
from jaxfix.request.settings import Settings
from jaxfix.system import process
from jaxfix.system.files import MAX_INPUT_BYTES, decode
from jaxfix.transaction import journal

if TYPE_CHECKING:
    from jaxfix.pip.runner import Pip

_GPU_TARGET = ("cuda", "driver", "gpu", "machine")


class Session:
    def __init__(self, command: str, words: Sequence[str], console: Console) -> None:
        self.command, self.words, self.console = command, list(words), console
        table = (*options.PIP_OPTIONS, *options.OWN_OPTIONS, *options.COMMAND_OPTIONS.get(command, ()))
        self.table = {option.name: option for option in table}
        self.typed, self.arguments = options.parse(words, table)
        self.options = Settings({**_from_variables(self.typed), **self.typed})
        self.input_files: list[str] = []
        self._scratch: str | None = None
        self._looking: process.Jobs[Callable[[], None], None] | None = None
        console.as_json = "json" in self.options
        self._set_tone(self.options)

    def _set_tone(self, chosen: Settings) -> None:
        self.console.verbosity = len(chosen.every("verbose")) - len(chosen.every("quiet"))
        self.console.colour = "no-color" not in chosen
        self.console.bar = chosen.one("progress-bar") != "off"

    def close(self) -> None:
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def scratch(self) -> str:
        """A private temporary folder that goes when the command ends."""
        if self._scratch is None:
            import tempfile

            self._scratch = tempfile.mkdtemp(prefix="jaxfix-")
        return self._scratch

    @property
    def has_scratch(self) -> bool:
        return self._scratch is not None

    def take_no_arguments(self) -> None:
        if self.arguments:
            raise BadInput(
                f"`jaxfix {self.command}` takes no argument such as {self.arguments[0]!r}.",
                f"See `jaxfix {self.command} --help`.",
            )

    def start_looking(self) -> None:
        """Probe the interpreter and this machine at the same time, while the caller goes on."""
        self._python = survey.choose_python(self.options.one("python") or os.environ.get("PIP_PYTHON"))
        jobs: list[Callable[[], None]] = [self._ask]
        elsewhere = "machine" in self.options and self.command in ("plan", "requirements", "download")
        if not elsewhere and self.command not in ("pip", "refresh"):
            jobs.append(self._detect)
        self._looking = process.Jobs(lambda job: job(), jobs)

    def look_around(self) -> None:
        if self._looking is None:
            self.start_looking()
        assert self._looking
        if hasattr(self, "environment"):
            return
        self._looking.results()
        self.configured = settings.configured(self._facts["prefix"], "isolated" in self.options)
        self.resurvey()
        if self.command != "install" or "dry-run" in self.options or "dry-run" in self.configured:
            self.mention_pending()

    def _ask(self) -> None:
        self._facts = survey.ask(self._python)

    def resurvey(self) -> Environment:
        asked = self.options if "user" in self.options or "no-user" in self.options else self.configured
        user = False if "no-user" in asked else True if "user" in asked else None
        self._stamp = self._changed_at()
        self.environment = survey.survey(self._python, self._facts, user)
        return self.environment

    def _changed_at(self) -> list[int]:
        sites = [paths["purelib"] for paths in (self._facts["paths"], self._facts["user_paths"]) if paths]
        return [os.stat(site).st_mtime_ns for site in sites if os.path.isdir(site)]

    def resurvey_if_changed(self) -> None:
        if self._stamp != self._changed_at():
            self.resurvey()

    def _detect(self) -> None:
        from jaxfix.detect.look import detect

        self.host = detect()

    def mention_pending(self) -> None:
        if journal.pending(self.environment.layout.purelib):
            self.console.warn(
                "An install in this environment is pending: it is still running, or was killed. "
                "The next `jaxfix install` restores the environment first."
            )

    @cached_property
    def machines(self) -> tuple[Machine, ...]:
        return tuple(map(machine_file.read, self.options.every("machine"))) or (self.host,)

    @cached_property
    def _read(self) -> tuple[Settings, Request]:
        merged = self.configured.plus(self.options.values)
        self._set_tone(merged)
        for option in options.PIP_OPTIONS:
            if option.handling == options.REFUSED and option.name in merged:
                origin = "" if option.name in self.typed else " (from pip's configuration)"
                raise BadInput(f"jaxfix cannot take --{option.name}{origin}.", options.INSTEAD[option.name])
        reader = entries.Reader(merged, fetch_text)
        reader.entries += (entries.parse_entry(word) for word in _rejoined(self.arguments))
        reader.entries += (entries.parse_entry(word, editable=True) for word in merged.every("editable"))
        for name in ("requirement", "constraint"):
            for location in merged.every(name):
                reader.read(location, constraint=name == "constraint")
        self.input_files = [*reader.files, *merged.every("machine")]
        return reader.settings, model.from_settings(reader.settings, tuple(reader.entries))

    @property
    def settings(self) -> Settings:
        """Every option in force: pip's configuration, the variables, the command line and the files' option lines."""
        return self._read[0]

    @property
    def request(self) -> Request:
        return self._read[1]

    def imagined(self) -> Environment | None:
        """The empty environment of --python-version."""
        typed = self.options.one("python-version")
        if typed is None:
            return None
        match = re.fullmatch(r"3\.?([0-9]{1,2})(?:\.([0-9]{1,3}))?(t?)", typed.strip())
        if not match:
            raise BadInput(f"--python-version cannot be {typed!r}.", "Give one such as 3.12, or 3.14t.")
        python = (3, int(match[1]), int(match[2] or 99))
        platform = self.environment.platform
        return Environment(platform._replace(python=python, free_threaded=bool(match[3]), implementation="cpython"))

    def pip(self, chosen: Settings) -> Pip:
        from jaxfix.pip.runner import Pip

        return Pip(self.environment, chosen, self.scratch)


def _from_variables(typed: dict[str, list[str]]) -> dict[str, list[str]]:
    """JAXFIX_<NAME> for each option. A target on the command line silences a contrary one from a variable."""
    silenced = _GPU_TARGET[:3] if "cpu" in typed else ("cpu",) if any(name in typed for name in _GPU_TARGET) else ()
    values = {}
    for option in options.OWN_OPTIONS:
        variable = "JAXFIX_" + option.name.upper().replace("-", "_")
        text = os.environ.get(variable, "").strip()
        if text and option.name not in (*silenced, "help"):
            if option.name == "machine":
                values[option.name] = text.split(os.pathsep)
            elif option.takes_value or settings.truth(variable, text):
                values[option.name] = [text]
    return values


def _rejoined(words: Sequence[str]) -> list[str]:
    """A shell splits at spaces inside curly quotes; put such a requirement together again."""
    joined: list[str] = []
    for word in words:
        if joined and joined[-1][:1] in "“‘" and joined[-1][-1:] not in "”’“‘" and joined[-1]:
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    return joined


def fetch_text(url: str, chosen: Settings) -> str:
    from jaxfix.index.web import Unreachable, Web

    if "offline" in chosen:
        raise BadInput(f"--offline rules out reading {redact(url)}.", "Save the file and name the copy.")
    try:
        with Web(chosen.sources, patience=30, budget=120) as web:
            body = web.get(url).body
    except Unreachable as error:
        raise JaxfixError("download-failed", f"Cannot read the requirements at {error}.", "Check the URL.") from None
    if len(body) > MAX_INPUT_BYTES:
        raise BadInput(f"{redact(url)} is larger than the limit of {MAX_INPUT_BYTES // 2**20} MiB.", "Check the URL.")
    return decode(body)
