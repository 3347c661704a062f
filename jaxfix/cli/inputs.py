"""Turn an invocation into the records that workflows take."""

from __future__ import annotations

from typing import Mapping, NamedTuple

from jaxfix.cli import targets
from jaxfix.cli.arguments import CHANGING
from jaxfix.cli.invocation import Invocation, set_tone
from jaxfix.environment.survey import survey
from jaxfix.model.declaration import Declaration
from jaxfix.model.environment import Destination, Environment
from jaxfix.model.errors import BadInput
from jaxfix.model.options import InstallerName, Sources
from jaxfix.model.platforms import Platform
from jaxfix.model.request import Entry
from jaxfix.model.routes import Routes
from jaxfix.pip import installers
from jaxfix.request import entries, options, settings, table
from jaxfix.request.files import RequirementsReader
from jaxfix.request.settings import Settings
from jaxfix.transaction import journal
from jaxfix.workflows.task import Services, Task

# The others do not look at what is installed, or are pip's and would not heed these options.
_WITH_A_DESTINATION = ("install", "undo", "plan", "verify", "doctor", "run")


class Reading(NamedTuple):
    """What a command has read before it starts work: its environment, its settings and its requirements."""

    environment: Environment
    settings: Settings  # pip's configuration, the variables, the command line and the files' option lines
    named: Settings  # the same without pip's configuration and variables, which belong to this machine
    entries: tuple[Entry, ...] = ()
    files: tuple[str, ...] = ()  # the requirements files that were read
    as_written: Mapping[str, str] = {}  # the indexes and -f places for which those files use a ${VARIABLE}
    routes: Routes = Routes()
    wrong_python: tuple[str, ...] = ()  # what those files say against the target's Python


def services(invocation: Invocation) -> Services:
    return Services(invocation.scratch, invocation.console)


def without_requirements(invocation: Invocation) -> Reading:
    """The environment and the options, for a command that takes no requirements."""
    given, interpreter = invocation.arguments.given, invocation.inspection.interpreter()
    configured = settings.configured(interpreter.prefix, "isolated" in given)
    if "venv" in given:  # it says where packages go, whatever pip's settings do
        configured = configured.replacing({name: [] for name in ("user", *Destination._fields)})
    merged, user = configured.plus(given.values), options.user_site_of(given, configured)
    destination = _destination(invocation, merged, user)
    environment = survey(interpreter, user)
    if destination:
        from jaxfix.pip import destinations, runner  # most runs start sooner without them

        pip = runner.Pip(environment, options.pip_options_of(merged), invocation.scratch, invocation.console)
        environment = destinations.environment_at(destination, bool(user), pip)
    will_restore = invocation.arguments.command in CHANGING and "dry-run" not in merged
    if journal.pending(environment.layout.purelib) and not will_restore:
        invocation.console.warn(
            "An install in this environment is pending: it is still running, or was killed. "
            "The next `jaxfix install` restores the environment first."
        )
    return Reading(environment, merged, given)


def _destination(invocation: Invocation, merged: Settings, user: bool | None) -> Destination:
    command = invocation.arguments.command
    if command in _WITH_A_DESTINATION:
        return options.destination_of(merged, user)
    for name in filter(invocation.arguments.typed.one, Destination._fields):
        raise BadInput(f"`jaxfix {command}` cannot take --{name}.", "Give it to `jaxfix install`.")
    return Destination()


def with_requirements(invocation: Invocation) -> Reading:
    """The same, with the requirements from the command line and from files."""
    reading = without_requirements(invocation)
    merged = reading.settings
    set_tone(invocation.console, merged)
    _refuse_unsupported_options(merged, invocation.arguments.typed)
    typed = [entries.parse_entry(word) for word in entries.rejoined(invocation.arguments.words)]
    typed += (entries.parse_entry(word, editable=True) for word in merged.every("editable"))
    reader = requirements_reader(invocation, reading)
    for_uv = installers.choose(options.installer_of(merged), reading.environment) is InstallerName.UV
    if for_uv:
        reader.read_uvs_variables()
    for entry in typed:
        reader.read_project(entry)
    for location in merged.every("requirement"):
        reader.read(location, constraint=False)
    for location in merged.every("constraint"):
        reader.read(location, constraint=True)
    for group in merged.every("group"):
        reader.read_group(group)
    for script in merged.every("requirements-from-script"):
        reader.read_script(script)
    if for_uv:
        reader.read_uvs_files()
    for note in reader.notes:
        invocation.console.note(note)
    named, found = reader.added_to(reading.named), (*typed, *reader.entries)
    routes, main = reader.origins.routes(named), reader.origins.main_index(named)
    merged = reader.settings.replacing({"index-url": [main]} if main else {})
    files, wrong_python = tuple(reader.files), tuple(reader.wrong_python)
    return Reading(reading.environment, merged, named, found, files, reader.as_written, routes, wrong_python)


def requirements_reader(invocation: Invocation, reading: Reading) -> RequirementsReader:
    def fetch(url: str, sources: Sources) -> str:
        from jaxfix.index.web import fetch_requirements  # rarely needed, and slow to import

        return fetch_requirements(url, sources, invocation.console)

    def target() -> Platform:
        platform = (_imagined(reading) or reading.environment).platform
        for machine in targets.machines_on_file(invocation)[:1]:
            platform = platform._replace(os=machine.os, arch=machine.arch)
        return platform

    return RequirementsReader(reading.settings, fetch, target, "index-url" in invocation.arguments.typed)


def _imagined(reading: Reading) -> Environment | None:
    python_version = reading.settings.one("python-version")
    if python_version is None:
        return None
    return Environment(options.with_python_version(reading.environment.platform, python_version))


def _refuse_unsupported_options(merged: Settings, typed: Settings) -> None:
    for name in (option.name for option in table.PIP_OPTIONS if option.handling is table.Handling.REFUSED):
        instead = table.INSTEAD[name]
        if name in typed:
            raise BadInput(f"jaxfix cannot take --{name}.", instead)
        if name in merged:
            raise BadInput(f"jaxfix cannot take --{name} (from pip's configuration).", instead)


def task(invocation: Invocation, reading: Reading) -> Task:
    imagined = _imagined(reading)
    declaration = targets.in_force(invocation, imagined or reading.environment, reading.entries)
    declared = declaration or Declaration()
    request = options.request_of(reading.settings.replacing(declared.options), reading.entries)
    request = request._replace(allow=request.allow | declared.allow)
    if declared.is_earlier and declared.extra:
        kind = Entry.of(f"jax[{declared.extra}]", constraint=True)._replace(implied=True)
        request = request._replace(entries=(*request.entries, kind))
    if declared.is_earlier and request.cpu:
        request = request._replace(cpu=False, cpu_before=True)
    pip_options = options.pip_options_of(reading.settings)
    sources = pip_options.sources._replace(routes=reading.routes, named_links=reading.named.every("find-links"))
    return Task(
        request,
        pip_options._replace(sources=sources),
        machines=declared.machines or (reading.environment.seen_on(invocation.host()),),
        environment=reading.environment,
        imagined=imagined,
        machines_from_files=bool(declared.machines),
        installer=options.installer_of(reading.settings),
        declaration=declaration,
    )
