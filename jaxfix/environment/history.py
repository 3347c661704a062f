"""Remember what an environment held before jaxfix last changed it, for `jaxfix undo`.

The record is one JSON file in site-packages. `before` has every package, each with its place as in PEP 610 if it came
from one. `changed` names those that the command added, removed or replaced. `hosts` are those of the indexes that it
was given, and `records` has the earlier text of jaxfix's other files there, or null for one that was absent:

    {"format": 1, "before": {"jax": {"version": "0.5.3", "origin": null}}, "changed": ["flax", "jax"],
     "hosts": ["mirror.example"], "records": {".jaxfix-target.json": null, ".jaxfix-relaxed.json": null}}
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any, Mapping, NamedTuple, Sequence

from jaxfix.environment import dists, waivers
from jaxfix.model import declaration
from jaxfix.model.environment import Environment
from jaxfix.model.errors import BadInput
from jaxfix.model.request import Entry
from jaxfix.system.files import read_or_empty, write_atomically
from jaxfix.system.urls import as_url, local_path

FORMAT = 1
FILE_NAME = ".jaxfix-undo.json"
_OTHER_RECORDS = (declaration.FILE_NAME, waivers.FILE_NAME)


class Installed(NamedTuple):
    """What it takes to install a package again."""

    version: str
    origin: Mapping[str, Any] | None = None

    def entry(self, name: str) -> Entry:
        origin = self.origin
        if origin is None:
            return Entry.of(f"{name}==={self.version}")
        url, repository = origin["url"], origin.get("vcs_info")
        if "dir_info" in origin:
            return _of_a_folder(local_path(url) or url, bool(origin["dir_info"].get("editable")))
        if repository:
            url = f"{repository['vcs']}+{url}@{repository['commit_id']}"
        if "subdirectory" in origin:
            url += f"#subdirectory={origin['subdirectory']}"
        return Entry.of(f"{name} @ {url}")


class State(NamedTuple):
    """An environment at one moment."""

    packages: Mapping[str, Installed]
    records: Mapping[str, str | None]

    def differences(self, other: State) -> list[str]:
        """The packages of another version or place. Installers word the same place in different ways."""
        spelt = [
            {name: (each.version, each.entry(name)) for name, each in state.packages.items()} for state in (self, other)
        ]
        return sorted(name for name in {*spelt[0], *spelt[1]} if spelt[0].get(name) != spelt[1].get(name))


class Change(NamedTuple):
    """The last thing that jaxfix did to an environment."""

    before: State
    changed: Sequence[str]
    hosts: Sequence[str]


def state_of(environment: Environment) -> State:
    own = (dist for dist in environment.dists.values() if not dist.inherited)
    records = {name: read_or_empty(os.path.join(environment.layout.purelib, name)) or None for name in _OTHER_RECORDS}
    return State({dist.name: Installed(dist.version, dists.origin(dist)) for dist in own}, records)


def write(site: str, change: Change) -> None:
    before = {name: {"version": each.version, "origin": each.origin} for name, each in change.before.packages.items()}
    record = {"format": FORMAT, "before": before, "changed": change.changed, "hosts": change.hosts}
    write_atomically(os.path.join(site, FILE_NAME), json.dumps({**record, "records": change.before.records}, indent=1))


def read(site: str) -> Change | None:
    path = os.path.join(site, FILE_NAME)
    if not os.path.exists(path):
        return None
    try:
        record = json.loads(read_or_empty(path))
        if record["format"] != FORMAT:
            raise ValueError(f"format {record['format']} needs a later jaxfix")
        packages = {name: Installed(str(each["version"]), each["origin"]) for name, each in record["before"].items()}
        for name, each in packages.items():
            each.entry(name)
        records = {name: record["records"][name] and str(record["records"][name]) for name in _OTHER_RECORDS}
        return Change(State(packages, records), list(map(str, record["changed"])), list(map(str, record["hosts"])))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise BadInput(
            f"The record of the last change, {path}, cannot be read ({error}).",
            "Name the versions that you want, as in `jaxfix install jax==VERSION`.",
        ) from None


def restore_records(site: str, state: State) -> None:
    for name, text in state.records.items():
        if text:
            write_atomically(os.path.join(site, name), text)
        else:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(os.path.join(site, name))


def _of_a_folder(folder: str, editable: bool) -> Entry:
    """One below the working folder is written from there, so that a lock can move with a clone."""
    here, real = os.path.realpath(os.curdir), os.path.normpath(folder)
    if real != here and not real.startswith(os.path.join(here, "")):
        return Entry(as_url(folder), editable=editable)
    return Entry(os.curdir + real[len(here.rstrip(os.sep)) :], editable=editable)
