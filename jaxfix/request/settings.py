"""pip's settings, gathered from its files, its variables and the command line in pip's own order."""

from __future__ import annotations

import os
import re
import sys
from typing import Mapping, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from jaxfix.model.errors import BadInput
from jaxfix.request.options import ALIASES, PIP_OPTIONS
from jaxfix.system.files import read_or_empty

BY_NAME = {option.name: option for option in PIP_OPTIONS}
_TRUE, _FALSE = ("1", "y", "yes", "t", "true", "on"), ("0", "n", "no", "f", "false", "off", "")


class Sources(NamedTuple):
    index_url: str | None = None  # None: pip's default
    extra_index_urls: tuple[str, ...] = ()
    trusted_hosts: tuple[str, ...] = ()
    proxy: str | None = None
    cert: str | None = None
    client_cert: str | None = None
    no_cache: bool = False


class Settings:
    """Option values by long name, for pip's options and jaxfix's."""

    def __init__(self, values: Mapping[str, list[str]]) -> None:
        self.values = values

    def __contains__(self, name: str) -> bool:
        return bool(self.values.get(name))

    def every(self, name: str) -> tuple[str, ...]:
        return tuple(self.values.get(name, ()))

    def one(self, name: str) -> str | None:
        return self.values[name][-1] if name in self else None

    def choice(self, name: str, *allowed: str) -> str | None:
        value = self.one(name)
        if value is not None and value.lower() not in allowed:
            raise BadInput(f"--{name} cannot be {value!r}.", f"Choose from: {', '.join(allowed)}.")
        return value and value.lower()

    def plus(self, later: Mapping[str, list[str]]) -> Settings:
        return Settings({name: [*self.every(name), *later.get(name, ())] for name in {*self.values, *later}})

    def replacing(self, changes: Mapping[str, list[str]]) -> Settings:
        return Settings({**self.values, **changes})

    @property
    def sources(self) -> Sources:
        cert, client_cert = (value and os.path.expanduser(value) for value in map(self.one, ("cert", "client-cert")))
        return Sources(
            self.one("index-url"),
            tuple(dict.fromkeys(self.every("extra-index-url"))),
            self.every("trusted-host"),
            self.one("proxy"),
            cert,
            client_cert,
            "no-cache-dir" in self,
        )


def truth(name: str, text: str) -> bool:
    if text.strip().lower() not in _TRUE + _FALSE:
        raise BadInput(f"{name} is {text!r}, which is neither true nor false.", "Set it to 1 or 0.")
    return text.strip().lower() in _TRUE


def as_url(location: str) -> str:
    if re.match(r"[A-Za-z][\w+.-]+://|file:", location):
        return location
    path = os.path.abspath(os.path.expanduser(location)).replace(os.sep, "/")
    return "file:///" + quote(path.lstrip("/"), safe="/:+", errors="surrogateescape")


def local_path(url: str) -> str | None:
    if not url.startswith("file:"):
        return None
    path = unquote(urlsplit(url).path, errors="surrogateescape")
    return path.lstrip("/") if sys.platform == "win32" else path


def _config_files(prefix: str, isolated: bool) -> list[str]:
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    home = os.path.expanduser("~")
    if sys.platform == "win32":
        base = "pip.ini"
        shared = [os.path.join(os.environ.get("PROGRAMDATA", "C:\\ProgramData"), "pip")]
        user = [os.path.join(home, "pip"), os.path.join(os.environ.get("APPDATA", home), "pip")]
    else:
        base = "pip.conf"
        shared = [f"{folder}/pip" for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")] + ["/etc"]
        user = [f"{home}/.pip", (os.environ.get("XDG_CONFIG_HOME") or f"{home}/.config") + "/pip"]
        if sys.platform == "darwin":
            shared = ["/Library/Application Support/pip"]
            user.append(f"{home}/Library/Application Support/pip")
    if isolated or (named and os.path.exists(named)):
        user = []
    return [os.path.join(folder, base) for folder in (*shared, *user, prefix) if folder] + ([named] if named else [])


def _read_config(path: str, sections: dict[str, dict[str, str]]) -> None:
    text = read_or_empty(path)
    if not text:
        return
    import configparser

    parser = configparser.RawConfigParser()
    try:
        parser.read_string(text, path)
    except configparser.Error as error:
        # The error's own text may quote a password.
        raise BadInput(
            f"pip's configuration file {path} is malformed ({type(error).__name__}).",
            "Mend it; `pip config debug` shows the line.",
        ) from None
    for name, section in sections.items():
        if parser.has_section(name):
            section.update((_key(key), value) for key, value in parser.items(name))


def _key(text: str) -> str:
    name = text.lower().replace("_", "-").lstrip("-")
    return ALIASES.get(name, name)


def configured(prefix: str, isolated: bool = False) -> Settings:
    """What `pip install` would start from in the environment at `prefix`."""
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for path in _config_files(prefix, isolated):
        _read_config(path, sections)
    variables = {} if isolated else {_key(key[4:]): value for key, value in os.environ.items() if key[:4] == "PIP_"}
    values: dict[str, list[str]] = {}
    for layer in (*sections.values(), variables):
        for name, text in layer.items():
            if name in BY_NAME and text.strip():
                values[name] = _values_of(name, text.strip())
    if values.get("user") == []:
        values["no-user"] = ["1"]
    return Settings(values)


def _values_of(name: str, text: str) -> list[str]:
    option = BY_NAME[name]
    if option.takes_value:
        return text.split() if option.repeats else [text]
    if option.repeats and text.isdecimal():
        return ["1"] * min(int(text), 3)
    on = truth(f"pip's setting {name}", text)
    # pip's quirks: any value turns its cache off, and these two store their value in the positive.
    if name in ("no-compile", "no-build-isolation"):
        on = not on
    return ["1"] if on or name == "no-cache-dir" else []
