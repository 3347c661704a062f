"""`jaxfix requirements`: the plan as a file for plain pip or uv, or a check of such a file."""

from __future__ import annotations

import os
import re
from typing import Sequence

from jaxfix.base import logins
from jaxfix.base.text import command_line, listed
from jaxfix.cli import inputs, show
from jaxfix.cli.arguments import repeated
from jaxfix.cli.console import Colour
from jaxfix.cli.invocation import Invocation
from jaxfix.export import pylock, requirements_txt, uv_project
from jaxfix.model.errors import BadInput
from jaxfix.model.lock import Lock
from jaxfix.model.plan import Plan
from jaxfix.request.options import sources_of
from jaxfix.system.files import write_atomically
from jaxfix.workflows import frozen, locking
from jaxfix.workflows.check import check
from jaxfix.workflows.locking import Detail

_STANDARD_OUTPUT = ("-", "/dev/stdout")
_NOT_OURS_TO_REPLACE = ("pyproject.toml", "uv.lock", "poetry.lock", "environment.yml", "environment.yaml")
# Options that change where the file goes or what is said, and not what is in it.
_NOT_IN_HEADER = (
    *("output", "json", "quiet", "verbose", "no-color", "check", "prove", "prove-for"),
    *("offline", "proxy", "cache-dir", "no-cache-dir", "refresh-package"),
)


def main(invocation: Invocation) -> int:
    invocation.console.stdout_taken = True
    output = invocation.arguments.given.one("output")
    if output in _STANDARD_OUTPUT:
        output = None
    if "check" in invocation.arguments.given:
        _check(invocation, output)
    else:
        _write(invocation, output)
    return 0


def _write(invocation: Invocation, output: str | None) -> None:
    console, reading = invocation.console, inputs.with_requirements(invocation)
    kind = reading.settings.choice("format", "requirements", "constraints", "uv", "pylock")
    if output:
        _check_output(output, [*reading.files, *reading.settings.every("machine")])
        _check_name(output, kind)
    with_hashes = "generate-hashes" in reading.settings
    if with_hashes and kind == "uv":
        raise BadInput("A pyproject.toml has no place for hashes.", "Leave --generate-hashes out: `uv lock` adds them.")
    detail = Detail.HASHES if with_hashes else Detail.VERSIONS
    if kind == "pylock":
        detail = Detail.FILES
    lock = frozen.lock if "installed" in reading.settings else locking.lock
    locked = lock(inputs.task(invocation, reading), sources_of(reading.named), detail, inputs.services(invocation))
    if kind not in ("pylock", "uv"):  # only in a requirements file is a variable replaced
        locked = locked.with_addresses(reading.as_written)
    plan, text = locked.plan, _rendered(locked, kind, _header(invocation, locked.plan), output)
    _refuse_tokens(text, reading)
    urls = [*locked.urls, *(link.url for links in locked.links.values() for link in links if kind == "pylock")]
    for warning in plan.warnings:
        console.warn(warning)
    if any(logins.removed(url) != url for url in urls):
        otherwise = "" if kind in ("pylock", "uv") else ", or write it as ${VARIABLE}"
        console.note(f"A login in a URL was left out of the file. Put it in netrc{otherwise}.")
    if output:
        write_atomically(output, text)
        console.say(f"Wrote {output}: {show.headline(plan)}.")
    elif not console.as_json:
        console.raw(text)
    console.document({**show.plan_json(plan, console.notes), "text": text})
    show.notice(console, plan)


def _refuse_tokens(text: str, reading: inputs.Reading) -> None:
    """One in a URL's path cannot be left out as a login can. An address that the user wrote out is written as it is."""
    typed = set(sources_of(reading.named).addresses).difference(reading.as_written)
    unseen = {*sources_of(reading.settings).addresses, *(source.url for source in reading.routes.sources)} - typed
    tokens = [token for url in unseen for token in logins.tokens_in_path(url)]
    for name, value in os.environ.items():
        if re.search(r"TOKEN|SECRET|PASSW|KEY$", name):
            tokens += logins.random_runs(value)
    if any(token in text for token in tokens):
        raise BadInput(
            "The file would hold a URL with a token in its path, from a tool's settings or from a variable.",
            "Name that URL in a requirements file with the token as ${VARIABLE}, and write the `requirements` format. "
            "If it holds no secret, give it on the command line.",
        )


def _rendered(locked: Lock, kind: str | None, header: Sequence[str], output: str | None) -> str:
    if kind == "pylock":
        return pylock.render(locked, header, os.path.dirname(os.path.abspath(output or "pylock.toml")))
    if kind == "uv":
        return uv_project.render(locked, header)
    return requirements_txt.render(locked, header, as_constraints=kind == "constraints")


def _header(invocation: Invocation, plan: Plan) -> list[str]:
    return [
        f"{show.headline(plan)}.",
        f"Target: {show.target_text(plan)}.",
        f"Made by: {command_line(*repeated(invocation.arguments, _NOT_IN_HEADER))}",
    ]


def _check_name(output: str, kind: str | None) -> None:
    name = os.path.basename(output)
    if kind == "pylock" and not re.fullmatch(pylock.FILE_NAME, name):
        raise BadInput(f"pip and uv would not read a lock named {name}.", "Name it pylock.toml or pylock.NAME.toml.")
    if name in _NOT_OURS_TO_REPLACE and os.path.exists(output):
        raise BadInput(f"Writing {output} would lose what is in it.", "Leave -o out, and copy the lines into the file.")
    if kind != "pylock" and re.fullmatch(pylock.FILE_NAME, name):
        raise BadInput(f"{name} is the name of a lock, and this would be none.", "Add --format pylock.")


def _check_output(output: str, input_files: Sequence[str]) -> None:
    exists = os.path.exists(output)
    has_folder = os.path.isdir(os.path.dirname(os.path.abspath(output)))
    if not has_folder or (exists and not os.path.isfile(output)):
        raise BadInput(f"No file can be written at {output}.", "Give -o a file name in a folder that exists.")
    if exists and any(os.path.exists(path) and os.path.samefile(path, output) for path in input_files):
        raise BadInput(f"{output} is one of this command's inputs.", "Write to another file.")


def _check(invocation: Invocation, output: str | None) -> None:
    """The file to check is the one that -o names, else the last argument, else those given with -r."""
    arguments, console = invocation.arguments, invocation.console
    path = output
    if path is None and arguments.words:
        *words, path = arguments.words
        invocation = invocation._replace(arguments=arguments._replace(words=tuple(words)))
    reading = inputs.with_requirements(invocation)
    files: Sequence[str]
    if path:
        reader = inputs.requirements_reader(invocation, reading)
        reader.read(path, constraint=False)
        files, entries = (path,), reader.entries
        reading = reading._replace(
            settings=reader.settings, routes=reader.origins.routes(reading.named).plus(reading.routes)
        )
    elif "requirement" in arguments.given:
        files, entries = (
            arguments.given.every("requirement"),
            [entry for entry in reading.entries if not entry.constraint],
        )
    else:
        raise BadInput("--check needs a file.", "For example: jaxfix requirements --check requirements.txt --cuda 12")
    plan = check(inputs.task(invocation, reading), files, entries, inputs.services(invocation))
    console.say(f"{listed(files)} suits the target: {show.headline(plan)}.", Colour.GREEN)
    for warning in plan.warnings:
        console.warn(warning)
    console.document(show.plan_json(plan, console.notes))
